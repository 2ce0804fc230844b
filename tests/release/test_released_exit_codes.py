"""Exit codes, on which users' CI depends: 0 for nothing to report, 1 for findings or faults, 2 for could not run."""

import shlex
from pathlib import Path

import pytest
from builders import cli, serving, write
from released import LATEST, PROJECT, commit, dropping, sample
from scripted import Scripted


def exit_code(line):
    result = cli(*shlex.split(line), input="</think>")
    # A crash exits with 1 or 2 as well, and must not pass for either.
    assert result.exception is None or isinstance(result.exception, SystemExit)
    assert "Unexpected" not in result.stderr
    return result.exit_code


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("--version", 0),
        ("", 2),
        ("no-such-command", 2),
        ("scan src/clean.py -m qwen3", 0),
        ("scan src/notes.py -m qwen3", 0),
        ("scan src/notes.py -m qwen3 --fail-on medium", 1),
        ("scan src/reply.py -m qwen3", 1),
        ("scan src/reply.py -m qwen3 --fail-on critical", 0),
        ("scan src/calls.py -m qwen3 --fail-on critical", 1),
        ("scan src/reply.py -m qwen3 --context comment", 1),
        ("scan -m qwen3", 1),
        ("scan -m qwen3 --fail-on never", 0),
        ("scan -m qwen3 --baseline new.json --update-baseline", 0),
        ("scan - -m qwen3", 1),
        ("scan src/reply.py", 0),
        ("scan src/reply.py --fail-on high", 1),
        ("scan missing -m qwen3", 2),
        ("scan -m no-such-model", 2),
        ("scan -m qwen3 --baseline missing.json", 2),
        ("scan -m qwen3 --no-such-flag", 2),
        ("audit qwen3", 0),
        ("audit qwen3 gpt-oss", 0),
        ("audit no-such-model", 2),
        ("audit", 2),
        ("query qwen3 </think>", 0),
        ("query qwen3 -", 0),
        ("query no-such-model text", 2),
        ("models", 0),
        ("models --format no-such-format", 2),
        ("protect --agent claude -m qwen3", 0),
        ("protect --agent claude -m qwen3 --dry-run", 0),
        ("protect --agent claude -m qwen3 --check", 1),
        ("protect --agent claude", 2),
        ("protect --agent no-such-agent -m qwen3", 2),
        ("shield encode -m qwen3", 0),
        ("shield encode", 2),
        ("shield decode", 0),
        ("shield decode -m no-such-model", 2),
        ("shield serve", 2),
        ("shield serve --upstream ftp://127.0.0.1", 2),
        ("verify -m qwen3", 2),
        ("probe not-a-url", 2),
        ("completion bash", 0),
        ("completion no-such-shell", 2),
    ],
)
def test_outside_a_repository(here, line, code):
    write(PROJECT)
    assert exit_code(line) == code


def test_verify(here):
    commit({"a.py": 'end = reply.index("</think>")\n'})
    assert exit_code("verify -m qwen3") == 0
    assert exit_code("verify -m qwen3 --expect-change") == 1
    assert exit_code("verify -m qwen3 --base no-such-revision") == 2
    write({"a.py": 'end = reply.index("VSHIELD_CLOSE_THINK_TAG")\n'})
    assert exit_code("verify") == 1
    assert exit_code("verify -m qwen3 --fix") == 0
    assert Path("a.py").read_text() == 'end = reply.index("</think>")\n'


@pytest.mark.parametrize(
    ("damage", "options", "code"),
    [(None, "-m qwen3 --marker </think>", 0), (dropping, "-m qwen3 --marker </think>", 1), (None, "", 2)],
    ids=["pass", "fault", "no marker is known"],
)
def test_probe(damage, options, code):
    with serving(Scripted(damage=damage)) as url:
        assert exit_code(f"probe {url} --check marker-echo {options}") == code


def test_the_filters_write_the_text_and_nothing_else():
    sentinel = sample(LATEST, "sentinels.json")["shapes"]["</think>"]
    assert (
        cli("shield", "encode", "-m", "qwen3", "--spelling", "word", input="a </think>\n").stdout == f"a {sentinel}\n"
    )
    assert cli("shield", "decode", input=f"a {sentinel}\n").stdout == "a </think>\n"
