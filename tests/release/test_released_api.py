"""A program written against the first release's docs/api.md still runs."""

import dataclasses
import inspect
import json
import pickle
from pathlib import Path

import pytest
from builders import write
from released import PROJECT, QWEN, catalog_markers

import vocabaudit
from vocabaudit import (
    Codec,
    FileReport,
    Finding,
    Marker,
    Profile,
    Report,
    Severity,
    Skipped,
    VocabauditError,
    load_profile,
    scan_paths,
)

REQUIRED = inspect.Parameter.empty

# Each callable's parameters, in their order, with their defaults.
SIGNATURES = {
    load_profile: {"model": REQUIRED, "max_requests": 300},
    scan_paths: {"paths": REQUIRED, "models": ()},
    Codec: {"models": ()},
    Codec.encode: {"self": REQUIRED, "text": REQUIRED},
    Codec.decode: {"self": REQUIRED, "text": REQUIRED},
    Marker: dict.fromkeys(["text", "id", "kind", "role", "severity", "reason"], REQUIRED),
    Profile: dict.fromkeys(["name", "source", "evidence", "markers"], REQUIRED) | {"partial": False, "notes": ()},
    Finding: dict.fromkeys(["marker", "line", "column", "context", "severity", "models", "before", "after"], REQUIRED)
    | {"accepted": None},
    FileReport: dict.fromkeys(["path", "severity", "unsafe_for", "findings"], REQUIRED),
    Skipped: dict.fromkeys(["path", "reason"], REQUIRED),
    Report: dict.fromkeys(["profiles", "files", "skipped", "scanned"], REQUIRED)
    | {"survey": False, "notes": (), "stale": ()},
}
KEYWORD_ONLY = {"max_requests"}

MARKER = Marker("<a>", 7, "token", "a role of the user's own", Severity.HIGH, "is structural")
PROFILE = Profile("mine", "a test", "declared", (MARKER,), True, ("a note",))
FINDING = Finding("<a>", 1, 2, "string", Severity.HIGH, ("mine",), '"', '"', "known")
FILE = FileReport("a.py", Severity.HIGH, ("mine",), (FINDING,))
SKIPPED = Skipped("a.png", "binary")
RECORDS = [MARKER, PROFILE, FINDING, FILE, SKIPPED, Report((PROFILE,), (FILE,), (SKIPPED,), 1)]


def test_every_name_is_exported():
    names = {"Codec", "FileReport", "Finding", "Marker", "Profile", "Report", "Severity", "Skipped"}
    names |= {"VocabauditError", "load_profile", "scan_paths"}
    assert names <= set(vocabaudit.__all__)
    assert names <= set(dir(vocabaudit))


@pytest.mark.parametrize("function", SIGNATURES, ids=lambda function: function.__qualname__)
def test_parameters_keep_their_names_order_and_defaults(function):
    signature, released = inspect.signature(function), SIGNATURES[function]
    kept = list(signature.parameters.values())[: len(released)]
    assert [(parameter.name, parameter.default) for parameter in kept] == list(released.items())
    # Each call raises if the released way to pass the arguments is gone, or if a new one is required.
    signature.bind(**released)
    signature.bind(*[name for name in released if name not in KEYWORD_ONLY])


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: type(record).__name__)
def test_records_are_frozen_values(record):
    fields = list(SIGNATURES[type(record)])
    assert list(dataclasses.asdict(record))[: len(fields)] == fields
    assert list(record.__match_args__[: len(fields)]) == fields
    for copy in (pickle.loads(pickle.dumps(record)), dataclasses.replace(record)):
        assert copy == record
        assert hash(copy) == hash(record)
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(record, fields[0], None)


def test_a_role_is_a_string():
    (marker,) = [marker for marker in load_profile("qwen3").markers if marker.text == "</think>"]
    assert (marker.id, marker.kind, marker.role, marker.severity) == (151668, "token", "reasoning_end", "high")
    assert f"{marker.role}" == str(marker.role) == json.loads(json.dumps(marker.role)) == "reasoning_end"
    assert marker.role in {"reasoning_end"}
    assert MARKER.role == "a role of the user's own"


def test_severities_are_strings_that_compare_by_gravity():
    levels = [Severity.NONE, Severity.MEDIUM, Severity.HIGH, Severity.CRITICAL]
    assert levels == ["none", "medium", "high", "critical"]
    assert sorted(set(levels)) == levels
    assert Severity("critical") > "high" and Severity.HIGH >= "high"
    assert Severity("medium") < "high" and Severity.MEDIUM <= "critical"


def test_every_built_in_model_keeps_its_markers():
    for name, texts in catalog_markers().items():
        profile = load_profile(name)
        assert profile.name == name
        assert set(texts) <= {marker.text for marker in profile.markers}, name
    assert load_profile("qwen3.6").markers


def test_a_path_is_never_a_built_in_name(here):
    with pytest.raises(VocabauditError, match="qwen3"):
        load_profile(Path("qwen3"))


def test_a_scan_gives_the_same_records(here):
    write(PROJECT)
    profile = load_profile(QWEN)
    report = scan_paths(["src/calls.py", Path("src/notes.py"), "logo.png"], [profile, PROFILE])
    assert (report.profiles, report.scanned, report.survey, report.stale) == ((profile, PROFILE), 2, False, ())
    assert [skipped.path for skipped in report.skipped] == ["logo.png"]
    assert [(file.path, file.verdict, file.severity, file.unsafe_for) for file in report.files] == [
        ("src/calls.py", "shield", "critical", ("qwen3",)),
        ("src/notes.py", "caution", "medium", ()),
    ]
    (finding,) = report.files[0].findings
    values = [getattr(finding, name) for name in SIGNATURES[Finding]]
    assert values == ["</tool_call>", 1, 10, "string", "critical", ("qwen3",), 'CLOSE = "', '"', None]
    assert pickle.loads(pickle.dumps(report)) == report


def test_a_scan_with_no_model_is_a_survey(here):
    write(PROJECT)
    report = scan_paths("CLAUDE.md")
    assert report.survey
    assert "qwen3" in report.files[0].unsafe_for


def test_frames_keep_their_columns():
    markers, findings = PROFILE.to_frame(), RECORDS[-1].to_frame()
    assert list(markers.columns[:6]) == list(SIGNATURES[Marker])
    assert list(markers.iloc[0, :6]) == ["<a>", 7, "token", MARKER.role, "high", "is structural"]
    columns = ["path", "verdict", "marker", "line", "column", "context", "severity", "models"]
    assert list(findings.columns[:8]) == columns
    assert list(findings.iloc[0, :8]) == ["a.py", "shield", "<a>", 1, 2, "string", "high", ("mine",)]


@pytest.mark.parametrize("models", ["qwen3", ["qwen3", PROFILE], Path(QWEN)], ids=["name", "several", "path"])
def test_a_codec_takes_one_model_or_several(models):
    assert Codec(models, spelling="word").encode("a</think>") == "aVSHIELD_CLOSE_THINK_TAG"


def test_a_codec_with_no_model_only_decodes():
    codec = Codec()
    assert codec.encode("</think>") == codec.decode("VSHIELD_CLOSE_THINK_TAG") == "</think>"
