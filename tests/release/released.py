"""What the releases were asked to do. Their answers are in samples/COMMIT/, written by record.py.

The files that either release stored must open whole. What the docs of c52f51e show must keep working, and nothing
else is pinned. So a failure in this folder is mended in the code, never by recording again. Only the public API and the
command line are used, so these tests hold however the source is arranged.
"""

import json
from pathlib import Path

import click
from builders import TEMPLATE, cli, git, serving, token_config, tokenizer_json, write

from vocabaudit import Marker, Profile, Severity

SAMPLES = Path(__file__).with_name("samples")
RELEASES = FIRST, LATEST = "39e309f", "c52f51e"

# A project with a finding in each context, a file of each verdict, a clean file and one that is skipped.
PROJECT = {
    "src/reply.py": 'START = "<think>"\nEND = "</think>"\n',
    "src/calls.py": 'CLOSE = "</tool_call>"\n',
    "src/notes.py": "# The server adds <|fim_prefix|>.\n",
    "src/view.jsx": "const view = <think>hello</think>;\n",
    "src/clean.py": "print(1)\n",
    "CLAUDE.md": "Never show <think>.\n",
    "docs/a [draft].txt": "[INST] and </think>\n",
    "logo.png": b"\x89PNG\0\0",
}

# Markers that only a release from c52f51e on finds, since it decodes JSON.
ESCAPED = {
    "chat.jsonl": '{"text": "done\\u003c/think>"}\n',
    "book.ipynb": {"nbformat": 4, "cells": [{"cell_type": "code", "source": ["a = 1\n", 'b = "</think>"']}]},
}

# Saved profiles, so that a better catalog changes no result here.
QWEN = str(SAMPLES / FIRST / "profile-qwen3.json")
MADE_UP = str(SAMPLES / FIRST / "profile-made-up.json")

AGENTS = {
    "opencode-1": ["--agent", "opencode", "--opencode-version", "1"],
    "opencode-2": ["--agent", "opencode", "--opencode-version", "2"],
    "claude": ["--agent", "claude"],
    "aider": ["--agent", "aider"],
    "cursor": ["--agent", "cursor"],
    "qwen": ["--agent", "qwen"],
    "agents-md": ["--agent", "agents-md"],
}


def sample(release, name):
    return json.loads((SAMPLES / release / name).read_text(encoding="utf-8"))


def commit(files):
    write(files)
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")


def write_model():
    """A model's folder, with a real tokenizer and a chat template."""
    files = {"tokenizer.json": tokenizer_json(), "tokenizer_config.json": token_config([], chat_template=TEMPLATE)}
    return write(files, Path("made-up"))


def profile_with(texts):
    markers = tuple(Marker(text, None, "token", "other", Severity.HIGH, "is structural") for text in texts)
    return Profile("made-up", "a test", "declared", markers)


def catalog_markers(release):
    """The marker texts of each released model. The sample folds runs such as <unused0> to <unused6241>."""
    models = {}
    for name, stored in sample(release, "catalog.json").items():
        models[name] = list(stored["texts"])
        for run in stored["runs"]:
            models[name] += [f"{run['before']}{n}{run['after']}" for n in range(run["first"], run["last"] + 1)]
    return models


def commands(command, name="vocabaudit"):
    """The command and all those below it, by their full names."""
    found = {name: command}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            found |= commands(command.get_command(context, child), f"{name} {child}")
    return found


def describe(command):
    """A command's options and arguments, as far as its page in the reference shows them."""
    options, arguments = {}, []
    for parameter in command.params:
        info = parameter.to_info_dict()
        facts = {"required": parameter.required, "nargs": parameter.nargs}
        if isinstance(parameter, click.Argument):
            arguments.append(facts)
        elif not parameter.hidden:
            facts |= {"names": parameter.opts + parameter.secondary_opts}
            facts |= {"is_flag": parameter.is_flag, "multiple": parameter.multiple}
            facts |= {key: info["type"][key] for key in ("choices", "min", "max") if info["type"].get(key) is not None}
            if parameter.show_default is True:
                facts["default"] = info["default"]
            options[max(parameter.opts, key=len)] = facts
    return json.loads(json.dumps({"options": options, "arguments": arguments}, default=str))


def configured_findings(configs):
    """What a scan of PROJECT finds under these configs, and its exit code."""
    own = {"src/own.txt": "@@plain@@ @@stop@@ <task> <|end|>\n", "lib/own.txt": "@@inner@@ <task> [INST] </think>\n"}
    write(PROJECT | own | configs | {"saved.json": Path(QWEN).read_bytes()})
    result = cli("scan", "--exclude", "saved.json", "--exclude", "*.toml", "--format", "json")
    findings = [
        [file["path"], one["marker"], one["severity"], one.get("accepted") or ""]
        for file in json.loads(result.stdout)["files"]
        for one in file["findings"]
    ]
    return {"exit_code": result.exit_code, "findings": sorted(findings)}


# Each function below runs in an empty folder and gives a command's output.


def report(*arguments, format="json"):
    result = cli(*arguments, "--format", format)
    assert result.exit_code in (0, 1), result.stderr
    return result.stdout


def audit():
    return report("audit", write_model())


def audit_of_two():
    return report("audit", QWEN, MADE_UP)


def scan(format="json", *flags):
    """Against the stored baseline, with one of its findings gone and one new."""
    write(PROJECT | {"src/calls.py": "", "src/new.py": 'STOP = "<|im_end|>"\n'})
    write({"baseline.json": (SAMPLES / FIRST / "baseline.json").read_bytes()})
    return report("scan", "-m", QWEN, "--baseline", "baseline.json", *flags, format=format)


def scan_as_sarif():
    return scan("sarif", "--all")  # the upgrade step that keeps the accepted findings


def verify(*options):
    """After an edit that does each kind of damage."""
    kinds = ("dropped", "swapped", "cut", "broken", "sentinel")
    line = 'end = reply.index("</think>", start)\n'
    commit({f"{kind}.py": line for kind in kinds})
    write(
        {
            "dropped.py": line.replace("</think>", ""),
            "swapped.py": line.replace("</think>", "</thought>"),
            "cut.py": 'end = reply.index("\n',
            "broken.py": line.replace("</think>", "</\u200bthink>"),
            "sentinel.py": line.replace("</think>", "VSHIELD_CLOSE_THINK_TAG"),
            "logo.png": PROJECT["logo.png"],
        }
    )
    return report("verify", "-m", QWEN, *options)


def verify_with_fix():
    return verify("--fix")


def protect():
    write(PROJECT)
    return report("protect", "-m", QWEN, "--agent", "claude")


def dropping(text, body):
    return text.replace("</think>", "")


def probe():
    """Of a server that passes one check and fails another."""
    from scripted import Scripted  # it cannot be imported beside the first release

    checks = ["--check", "marker-echo", "--check", "chat-truncation"]
    with serving(Scripted(damage=dropping)) as url:
        return report("probe", url, "-m", QWEN, "--marker", "</think>", "--shield", *checks).replace(url, "URL")


# The fields that the docs show of each output. A * stands for all fields from there on.
PROFILE_FIELDS = "schema_version name source evidence partial notes markers.*"
VERIFY_FIELDS = (
    "base changed fixed skipped notes damage.path damage.line damage.column damage.kind damage.marker damage.found"
)
JSON_OUTPUTS = {
    audit: f"{PROFILE_FIELDS} verdict.status verdict.summary",
    audit_of_two: "verdict.status verdict.summary problems.model models differences.* comparison.agree "
    "comparison.summary comparison.differences.* comparison.not_compared.* "
    + " ".join(f"profiles.{field}" for field in PROFILE_FIELDS.split()),
    scan: "schema_version models summary.scanned summary.shield summary.unsafe_files.* notes skipped.* stale "
    "files.path files.verdict files.unsafe_for files.findings.*",
    scan_as_sarif: "version runs.results.ruleId runs.results.level runs.results.locations.* "
    "runs.results.partialFingerprints.* runs.results.suppressions.kind runs.results.properties.severities.*",
    verify: VERIFY_FIELDS,
    verify_with_fix: VERIFY_FIELDS,
    protect: "written notes files.path files.changed files.deleted",
    probe: "servers interrupted notes checks.id checks.url checks.verdict checks.detail checks.workaround checks.cause "
    "checks.cases checks.expected checks.received checks.curl",
}
