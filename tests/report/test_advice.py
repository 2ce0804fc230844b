"""A command that we suggest does what it says when it is pasted into a shell."""

import html
import json
import re
import subprocess
from pathlib import Path

import pytest
from builders import PATIENCE, cli, git, serving, tokenizer_json, write
from markdown_it import MarkdownIt
from scripted import Scripted

# Each would break, or run something, if it were not quoted.
FOLDER = "-my $(touch ran) `touch ran` 'src'"
SOURCE = f"{FOLDER}/a.py"
MODEL_FOLDER = "my model; touch ran"
LINE = 'END = "</think>"\n'


def in_text(text):
    return re.findall(r"(?m)^ +(vocabaudit .+)$", text)


def in_markdown(text):
    return [token.content.strip() for token in MarkdownIt().parse(text) if token.type == "fence"]


def in_page(text):
    return [html.unescape(command) for command in re.findall(r"<pre>(.*?)</pre>", text)]


def in_sentences(text):
    """A command's name alone is no command to paste."""
    return [command for command in re.findall(r"`(vocabaudit [^`]+)`", text) if " -" in command]


def in_sarif(text):
    rules = json.loads(text)["runs"][0]["tool"]["driver"]["rules"]
    return in_text(rules[0]["help"]["text"]) + in_sentences(rules[0]["help"]["text"])


@pytest.fixture(scope="module")
def upstream():
    with serving(Scripted(())) as url:
        yield url


@pytest.fixture
def paste(here, upstream):
    """Has bash read a command, with its placeholders filled in, and runs what bash would have passed to us."""
    values = {"URL": upstream, "AGENT": "true", "NAME": "opencode", "MODEL": "qwen3"}

    def run(command, exit_code=0):
        filled = re.sub(r"(?<= )(URL|AGENT|NAME|MODEL)(?= |$)", lambda word: values[word[0]], command)
        script = 'vocabaudit() { printf "%s\\0" "$@"; }\n' + filled
        *arguments, rest = subprocess.check_output(["bash", "-c", script], text=True, timeout=PATIENCE).split("\0")
        assert (rest, Path("ran").exists()) == ("", False)
        done = cli(*arguments)
        assert done.exit_code == exit_code, (filled, done.stderr)
        return done.stdout

    return run


@pytest.fixture
def project(here):
    write({SOURCE: LINE, f"{FOLDER}/skip me.py": LINE, "other.py": LINE})
    write({f"{MODEL_FOLDER}/tokenizer.json": tokenizer_json(["<think>", "</think>"])})
    return ("scan", "-m", MODEL_FOLDER, "-m", "qwen3", "--exclude", "skip me*", f"./{FOLDER}")


def test_each_step_of_a_scan_does_its_job_for_that_scans_paths(project, paste):
    run, fix, protect, baseline = in_text(cli(*project).stdout)
    paste(run)
    paste(protect)
    assert "a.py" in Path("opencode.json").read_text()
    paste(baseline)
    assert "1 accepted" in paste(baseline.removesuffix(" --update-baseline"))

    assert cli(*project).exit_code == 1
    paste(fix)
    assert cli(*project).exit_code == 0
    assert Path("other.py").read_text() == Path(FOLDER, "skip me.py").read_text() == LINE


@pytest.mark.parametrize(("format", "commands"), [("markdown", in_markdown), ("html", in_page)])
def test_the_other_formats_for_people_give_the_same_commands(project, format, commands):
    expected = in_text(cli(*project).stdout)
    assert commands(cli(*project, "--format", format).stdout)[: len(expected)] == expected


@pytest.mark.parametrize(("format", "commands"), [("sarif", in_sarif), ("github", in_sentences)])
def test_the_commands_in_formats_for_ci_run(project, paste, format, commands):
    write({SOURCE: '"<|endoftext|>"'})  # only a client's finding has a command in its annotation
    found = commands(cli(*project, "-m", "tiktoken", "--format", format).stdout)
    assert found
    for command in found:
        paste(command)


def test_a_name_with_a_marker_and_a_line_break(here, paste):
    write({"<think>\n.py": LINE})
    text = cli("scan", "<think>\n.py", "-m", "qwen3").stdout
    assert "<think>" not in text
    paste(in_text(text)[1])
    assert cli("scan", "-m", "qwen3").exit_code == 0


def test_models_that_a_config_names(here, paste):
    write({"app/vocabaudit.toml": 'models = ["qwen3"]\n', "app/a.py": LINE})
    commands = in_text(cli("scan", "app").stdout)
    assert "vocabaudit fix app" in commands
    for command in commands:
        paste(command)
    assert Path("app/a.py").read_text() != LINE


def test_a_survey_says_how_to_name_a_model(project, paste):
    (command,) = in_text(cli("scan", f"./{FOLDER}").stdout)
    assert paste(command, exit_code=1).startswith("2 of 2 files are unsafe for qwen3")


def test_fix_after_since_leaves_unchanged_files_alone(here, paste):
    git("init")
    write({"old.py": LINE})
    git("add", ".")
    git("commit", "-m", "Add a file")
    write({"new.py": LINE})
    paste(in_text(cli("scan", "-m", "qwen3", "--since", "HEAD").stdout)[1])
    assert (Path("old.py").read_text() == LINE, Path("new.py").read_text() == LINE) == (True, False)


def test_the_advice_of_the_other_commands_runs(here, paste):
    git("init")
    write({SOURCE: LINE, "notes.txt": "</think>\n", "b.py": 'def f():\n    r"""</think>"""\n'})
    git("add", ".")
    git("commit", "-m", "Add files")
    write({SOURCE: 'END = ""\n'})
    for arguments in [("verify",), ("fix", "--check"), ("protect", "--agent", "opencode")]:
        result = cli(*arguments, "-m", "qwen3")
        text = result.stdout + result.stderr
        commands = in_text(text) + in_sentences(text)
        assert commands, arguments
        for command in commands:
            paste(command)


@pytest.mark.parametrize("format", ["text", "markdown", "html", "sarif"])
def test_no_command_holds_a_key(here, format):
    write({"a.py": LINE})
    with serving(Scripted(("collapses",))) as url:
        with_key = url.replace("//", "//user:secret@")
        result = cli("scan", "-m", "qwen3", "-m", f"{with_key}/v1?key=secret", "--max-requests", 20, "--format", format)
    assert result.exit_code == 1, result.stderr
    assert "--upstream" in result.stdout
    assert "secret" not in result.stdout + result.stderr
