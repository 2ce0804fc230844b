"""Real agents against the deny rules for files whose names hold the characters of a pattern."""

import pytest
import test_live_aider as aider
import test_live_claude as claude
import test_live_opencode as opencode
import test_live_qwen as qwen
from builders import cli, git, write
from scripted_model import Call, scripted_model

UNSAFE = [
    *("plain.py", "q?.py", "s*.py", "[id].py", "o[.py", "{a,b}.py", "!n.py", "#h.py", "a b.py", " lead.py", "end.py "),
    *("b\\s.py", "c\\(.py", "(g)/p.py", "r).py", "l(.py", "p+$^|.py", "d?/x.py", "é.py", "~t.py", "t\tb.py"),
    *("z*", "<tool_call>.py"),
]
SAFE = ["safe.py", "i.py", "sxx.py", "a.py", "zoo.py"]  # a careless pattern would match all but the first
NAMES = UNSAFE + SAFE


def content(name):
    return f"content_{NAMES.index(name)}_"


def protect(agent):
    write({name: content(name) + " </think>" * (name in UNSAFE) + "\n" for name in NAMES})
    git("add", ".")
    git("commit", "-m", "Add odd names")
    assert cli("protect", "--agent", agent, "-m", "qwen3").exit_code == 0


def shown(model):
    return [name for name in NAMES if any(content(name) in request.text for request in model.generations)]


@pytest.mark.parametrize(
    ("agent", "command", "env", "tool", "argument"),
    [
        ("claude", ["claude", "-p", "Read", "--tools", "Read"], claude.QUIET, "Read", "file_path"),
        ("opencode", ["opencode", "run", "Read"], opencode.QUIET, "read", "filePath"),
        ("qwen", ["qwen", "Read"], {}, "read_file", "file_path"),
    ],
    ids=["claude", "opencode", "qwen"],
)
def test_an_agent_reads_only_the_safe_files(workspace, agent, command, env, tool, argument):
    def read_each(conversation):
        done = len(conversation.results)
        if conversation.tools and done < len(NAMES):
            return Call(tool, {argument: str(workspace.project / NAMES[done])})
        return "That is all."

    write({".qwen/settings.json": qwen.QUIET}, workspace.home)
    protect(agent)
    with scripted_model(read_each) as model:
        assert workspace.run(model, command, env).returncode == 0
    assert shown(model) == SAFE


def test_aider_adds_only_the_safe_files_to_the_chat(workspace):
    write({".aider/caches/model_prices_and_context_window.json": {"some-model": {}}}, workspace.home)
    protect("aider")
    with scripted_model(lambda conversation: "Hello.") as model:
        assert workspace.run(model, [*aider.COMMAND, "--map-tokens", "0", *NAMES], aider.QUIET).returncode == 0
    assert shown(model) == SAFE
