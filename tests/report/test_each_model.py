"""With several models, a report is true for each of them."""

import copy
import csv
import html
import io
import json
import pickle
from dataclasses import asdict
from pathlib import Path

import gguf
import pytest
import tokenizers
from builders import cli, cli_json, profile_of, write

from vocabaudit import Severity, VocabauditError, scan_paths
from vocabaudit.report.words import Explainer
from vocabaudit.tokenizer import catalog

ROOT = Path(__file__).parents[2]
# Two libraries that handle tokens, and this project's own lists, which hold markers of every family.
REAL_CODE = [Path(gguf.__file__).parent, Path(tokenizers.__file__).parent, ROOT / "tools", ROOT / "tests/tokenizer"]
BOTH = ("-m", "qwen3", "-m", "tiktoken")
SEVERITIES = {"qwen3": "medium", "tiktoken": "high"}


@pytest.fixture(scope="module")
def all_models():
    return scan_paths(REAL_CODE, catalog.names())


@pytest.fixture
def prefix(here):
    write({"a.py": 'x = "<|fim_prefix|>"\n'})


@pytest.mark.parametrize("name", catalog.names())
def test_narrowed_to_a_model_a_report_is_that_models_own(all_models, name):
    own = scan_paths(REAL_CODE, name)
    narrowed = all_models.for_model(name)
    assert narrowed == own

    together, alone = Explainer(all_models), Explainer(own)
    for severity in Severity:
        said = sorted(
            (file.path, finding.line, finding.column, reading.effect)
            for file in all_models.files
            for finding in file.findings
            for reading in together.readings(finding)
            if name in reading.models and reading.severity == severity
        )
        assert said == sorted(
            (file.path, finding.line, finding.column, alone.readings(finding)[0].effect)
            for file in own.files
            for finding in file.findings
            if finding.severity == severity
        )


def test_the_real_code_has_findings_on_which_models_disagree(all_models):
    findings = [finding for file in all_models.files for finding in file.findings]
    assert sum(len(set(finding.severities.values())) > 1 for finding in findings) > 50
    assert all(finding.severity == max(finding.severities.values()) for finding in findings)
    assert all(finding.models == tuple(finding.severities) for finding in findings)


def test_markers_of_two_models_that_overlap(here):
    write({"a.txt": "<a><b>"})
    long, short = profile_of("long", high=["<a><b>"]), profile_of("short", medium=["<a>", "<b>"])
    report = scan_paths(".", [long, short])
    assert report.for_model("long") == scan_paths(".", long)
    assert report.for_model("short") == scan_paths(".", short)


def test_a_model_that_was_not_scanned_for_is_not_called_clean(prefix):
    with pytest.raises(VocabauditError, match=r"no model named 'llama3'\. It has qwen3"):
        scan_paths(".", "qwen3").for_model("llama3")


def test_machine_formats_give_each_severity(prefix):
    finding = cli_json("scan", *BOTH)["files"][0]["findings"][0]
    assert (finding["severity"], finding["severities"]) == ("high", SEVERITIES)

    result = json.loads(cli("scan", *BOTH, "--format", "sarif").stdout)["runs"][0]["results"][0]
    assert result["properties"]["severities"] == SEVERITIES

    [row] = csv.DictReader(io.StringIO(cli("scan", *BOTH, "--format", "csv").stdout))
    assert (row["severity"], row["severities"]) == ("high", "qwen3: medium, tiktoken: high")


@pytest.mark.parametrize("format", ["text", "markdown", "github", "sarif"])
def test_each_model_gets_its_own_effect(prefix, format):
    text = html.unescape(cli("scan", *BOTH, "--format", format).stdout).replace("\\", "")
    assert "makes the library raise an error for tiktoken (high); " in text
    assert "for qwen3 (medium)" in text
    assert "error for qwen3" not in text


def test_an_annotation_gives_each_model_its_own_consequence(prefix):
    annotation = cli("scan", *BOTH, "--format", "github").stdout
    assert "the text that the model sees (tiktoken); the literal is probably miscopied (qwen3)." in annotation


def test_a_marker_that_a_subfolder_raises_keeps_its_severity_elsewhere(here):
    config = 'extra-markers = ["<|fim_prefix|>"]\n'
    write({"a.txt": "<|fim_prefix|>", "sub/b.txt": "<|fim_prefix|>", "sub/vocabaudit.toml": config})
    text = cli("scan", "-m", "qwen3", "--all").stdout
    assert "a.txt:1:1: medium:" in text
    assert "sub/b.txt:1:1: high:" in text


def test_findings_stay_plain_values(prefix):
    report = scan_paths(".", ["qwen3", "tiktoken"])
    finding = report.files[0].findings[0]
    assert len({finding, copy.deepcopy(finding), pickle.loads(pickle.dumps(finding))}) == 1
    assert json.loads(json.dumps(asdict(finding)))["severities"] == SEVERITIES
    assert list(report.to_frame().drop_duplicates().severities) == [SEVERITIES]
    with pytest.raises(TypeError, match="cannot be changed"):
        finding.severities["qwen3"] = Severity.HIGH


def test_a_finding_stays_on_one_line_of_json(prefix):
    (line,) = [line for line in cli("scan", *BOTH, "--format", "json").stdout.splitlines() if '"marker"' in line]
    assert json.loads(line)["severities"] == SEVERITIES
