"""The parsers that we wrote, as fuzz targets. They may raise VocabauditError, and nothing else."""

import io
import json
import re
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from builders import TOKENS, profile_of, write_gguf
from in_process import rigged
from proxying import STREAMS

from vocabaudit import Codec, VocabauditError
from vocabaudit.agents import PROTECTABLE
from vocabaudit.agents.protect import carry_out, plan
from vocabaudit.agents.settings import RECORD, AgentSettings
from vocabaudit.core.profile import profile_document
from vocabaudit.core.stored import parse_profile
from vocabaudit.project import list_files, load_project
from vocabaudit.project.baseline import Baseline
from vocabaudit.project.config import Config, find_config
from vocabaudit.project.walk import FileList
from vocabaudit.report import registry
from vocabaudit.report.view import View
from vocabaudit.scan import run_scan
from vocabaudit.support.files import decode, parse_object
from vocabaudit.support.harmless import Harmless
from vocabaudit.tokenizer.audit import audit
from vocabaudit.tokenizer.sources import gguf
from vocabaudit.tokenizer.sources.gguf import read_header

PROFILE = profile_of(high=["<think>", "</think>"], critical=['<|"|>'])
_ODD_VALUES = [
    *rb"""null true -1 1e999 NaN 18446744073709551616 "" """.split(),
    b'" "',
    *rb""" "\n" "\u0000" "\ud800" ".." "/" "\\" "[" "!" "<think>" [] {} [null] [[]] [{}] {"a":[]}""".split(),
]
_SHARE_OF_SWAPS = 0.7
_VALUE = re.compile(rb'(?=("(?:[^"\\]|\\.)*"|\d+|null|\[[^\[\]]*\]|\{[^{}]*\}))')


def mutate(data, random):
    """Random bytes seldom leave JSON valid, so most changes swap one value for an odd one."""
    values = [match.span(1) for match in _VALUE.finditer(data)]
    if values and random.random() < _SHARE_OF_SWAPS:
        start, end = random.choice(values)
        new = random.choice(_ODD_VALUES)
    else:
        start = random.randrange(len(data) + 1)
        size = random.randrange(3)
        end = start + size
        new = random.randbytes(random.choice([size, 1]))
    return data[:start] + new + data[end:]


def scanned(profile, text):
    return run_scan(
        load_project(Config(), [profile], list_files([], stdin_name="a.txt")), stdin=io.BytesIO(text.encode())
    )


def shown(formats, result, profiles):
    for format in ("text", "json"):
        "".join(formats.render(format, result, View(Harmless(profiles), False, False, True))).encode()


def use(profile):
    shown(registry.AUDIT, (profile,), [profile])
    text = profile.markers[0].text
    with suppress(VocabauditError):  # some markers cannot be shielded, and a NUL makes a file binary
        codec = Codec(profile)
        assert codec.decode(codec.encode(text)) == text
    if not re.search("[\0\r\ufeff]", text):
        report = scanned(profile, text)
        assert report.files
        shown(registry.SCAN, report, [profile])


def gguf_header(data):
    vocabulary = gguf.from_metadata(read_header(io.BytesIO(data), "m"), "m", "m")
    use(audit(replace(vocabulary, templates=())))  # a template is Jinja's to parse


def profile(data):
    use(parse_profile(parse_object(decode(data, "replace"), Path("p")), "p"))


_SERVERS = ExitStack()  # these serve until the process ends


@cache
def _rig():
    return _SERVERS.enter_context(rigged(spelling="word"))


def stream(data):
    """No reply breaks the proxy, and where the network cuts one makes no difference."""
    request = {"messages": [{"role": "user", "content": "</think>"}], "stream": True, "max_tokens": 1, "store": False}

    def passed(path, size):
        answer = _rig().post(path, request, (200, [data[at : at + size] for at in range(0, len(data), size)]))
        assert (answer.status, answer.is_broken_off) == (200, False), answer.log
        return answer.content, answer.repairs, answer.warnings

    for path in STREAMS:
        assert passed(path, 7) == passed(path, len(data) + 1)


def baseline(data):
    Path("b.json").write_bytes(data)
    report = scanned(PROFILE, "<think>")
    project = load_project(Config(), [PROFILE], FileList((".",), ()))
    known = Baseline(Path("b.json"), project, False)
    shown(registry.SCAN, known.apply(report), [PROFILE])
    known.update(report)
    assert Baseline(Path("b.json"), project, False).apply(report).files[0].findings[0].accepted


def config(data):
    Path("vocabaudit.toml").write_bytes(data)
    found = find_config(Path.cwd())
    for patterns in [*found.excludes, *(acceptance.paths for acceptance in found.accepted)]:
        patterns.match("src/é.py")
    extended = found.extend(PROFILE)
    shown(registry.AUDIT, (extended,), [extended])
    found.local_models()


def settings(data):
    Path(RECORD).unlink(missing_ok=True)
    Path(".claude").mkdir(exist_ok=True)
    for name in ("opencode.json", ".claude/settings.json", ".aiderignore", "AGENTS.md"):
        Path(name).write_bytes(data)
    for agent in ("opencode", "claude", "aider", "agents-md"):
        with suppress(VocabauditError):
            project = AgentSettings(Path.cwd(), Harmless([PROFILE]))
            carry_out(project, plan(project, {PROTECTABLE[agent]: ["a.py"]}))
            assert (
                not plan(AgentSettings(Path.cwd(), Harmless([PROFILE])), {PROTECTABLE[agent]: ["a.py"]})
                .changes[0]
                .is_needed
            )


TARGETS = {target.__name__: target for target in (gguf_header, profile, stream, baseline, config, settings)}


def seeds():
    """Valid inputs for each target. Targets and seeds write in the working directory."""
    pieces = ["a VSHIELD_CLOSE_", "THINK_TAG v"]
    rows = [{"path": path, "marker": "<think>", "lines": ["0"]} for path in ("a.txt", "src/b.py")]
    return {
        gguf_header: [write_gguf("m.gguf", ["a", *TOKENS[:3]], [1, 3, 3, 4], eos=1).read_bytes()],
        profile: [json.dumps(profile_document(PROFILE)).encode()],
        stream: [b"".join(make(pieces, pieces, [['{"a": "', *pieces, '"}']])) for make in STREAMS.values()],
        baseline: [json.dumps({"schema_version": 1, "baseline": rows}).encode()],
        config: [
            b'models = ["qwen3"]\nexclude = ["a/**", "*.js"]\nfail-on = "high"\n'
            b'extra-markers = ["<t>", {text = "<u>", severity = "medium", reason = "r"}]\n'
            b'[[accept]]\npath = "src/"\nmarker = "<t>"\nreason = "r"\n'
        ],
        settings: [
            b'{\n  // mine\n  "permission": {"edit": "ask", "read": {"*.env": "deny",},},\n}\n',
            b'{"permissions": {"deny": ["Read(/b)"]}, "agent": {"a": {"permission": "allow"}}}',
        ],
    }
