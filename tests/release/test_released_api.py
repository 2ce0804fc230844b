"""A program written against the docs/api.md of c52f51e still runs."""

import inspect
import json
from pathlib import Path

import pytest
from builders import write
from released import LATEST, PROJECT, QWEN, sample

import vocabaudit
from vocabaudit import Codec, Severity, VocabauditError, load_profile, scan_paths

REQUIRED = inspect.Parameter.empty

# Each callable's parameters, in their order, with their defaults.
SIGNATURES = {
    load_profile: {"model": REQUIRED, "max_requests": 300, "weights": False},
    scan_paths: {"paths": REQUIRED, "models": (), "exclude": (), "since": None, "decode_json": False},
    Codec: {"models": ()},
    Codec.encode: {"self": REQUIRED, "text": REQUIRED},
    Codec.decode: {"self": REQUIRED, "text": REQUIRED},
}
KEYWORD_ONLY = {"max_requests", "weights", "exclude", "since", "decode_json"}

# The docs show how to read a record, and not how to make one.
FIELDS = {
    "Profile": "name source evidence markers partial notes problems checked unchecked",
    "Problem": "id level message files",
    "Marker": "text id kind role severity reason",
    "Report": "profiles files skipped scanned survey notes stale since",
    "FileReport": "path verdict severity unsafe_for findings",
    "Finding": "marker line column context severity models severities accepted before after cell end",
    "Skipped": "path reason",
}


def test_every_name_is_exported():
    names = {*FIELDS, "Codec", "Severity", "VocabauditError", "load_profile", "scan_paths"}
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


def test_records_have_their_fields_and_are_frozen(here):
    write(PROJECT)
    profile = load_profile("qwen3")
    report = scan_paths(".", profile)
    file = report.files[0]
    records = [profile, profile.problems[0], profile.markers[0], report, file, file.findings[0], report.skipped[0]]
    for (name, fields), record in zip(FIELDS.items(), records, strict=True):
        assert isinstance(record, getattr(vocabaudit, name))
        for field in fields.split():
            value = getattr(record, field)
            with pytest.raises((AttributeError, TypeError)):  # TypeError is for a property of a class with slots
                setattr(record, field, value)


def test_a_role_is_a_string():
    (marker,) = [marker for marker in load_profile("qwen3").markers if marker.text == "</think>"]
    assert (marker.id, marker.kind, marker.role, marker.severity) == (151668, "token", "reasoning_end", "high")
    assert f"{marker.role}" == str(marker.role) == json.loads(json.dumps(marker.role)) == "reasoning_end"
    assert marker.role in {"reasoning_end"}


def test_severities_are_strings_that_compare_by_gravity():
    levels = [Severity.NONE, Severity.MEDIUM, Severity.HIGH, Severity.CRITICAL]
    assert levels == ["none", "medium", "high", "critical"]
    assert sorted(set(levels)) == levels
    assert Severity("critical") > "high" and Severity.HIGH >= "high"
    assert Severity("medium") < "high" and Severity.MEDIUM <= "critical"


def test_every_built_in_name_still_loads():
    for name in [*sample(LATEST, "catalog.json"), "qwen3.6"]:
        assert load_profile(name).name == name


def test_a_path_is_never_a_built_in_name(here):
    with pytest.raises(VocabauditError, match="qwen3"):
        load_profile(Path("qwen3"))


def test_a_scan_gives_the_same_records(here):
    write(PROJECT)
    profile = load_profile(QWEN)
    report = scan_paths(["src/calls.py", Path("src/notes.py"), "logo.png"], [profile, "cline"])
    assert (report.profiles[0], report.scanned, report.survey, report.stale) == (profile, 2, False, ())
    assert [skipped.path for skipped in report.skipped] == ["logo.png"]
    assert [(file.path, file.verdict, file.severity, file.unsafe_for) for file in report.files] == [
        ("src/calls.py", "shield", "critical", ("qwen3",)),
        ("src/notes.py", "caution", "medium", ()),
    ]
    (finding,) = report.files[0].findings
    values = [getattr(finding, name) for name in FIELDS["Finding"].split()]
    assert values[:7] == ["</tool_call>", 1, 10, "string", "critical", ("qwen3",), {"qwen3": "critical"}]
    assert values[7:] == [None, 'CLOSE = "', '"', None, None]


def test_each_model_has_its_own_severity(here):
    write(PROJECT)
    report = scan_paths("src/notes.py", ["qwen3", "tiktoken"])
    (finding,) = report.files[0].findings
    assert (finding.severities, finding.severity) == ({"qwen3": "medium", "tiktoken": "high"}, "high")
    assert report.for_model("qwen3") == scan_paths("src/notes.py", "qwen3")


def test_a_scan_with_no_model_is_a_survey(here):
    write(PROJECT)
    report = scan_paths("CLAUDE.md")
    assert report.survey
    assert "qwen3" in report.files[0].unsafe_for


def test_a_frame_has_a_row_for_each_item_and_compares_severities_by_gravity(here):
    write(PROJECT)
    profile = load_profile(QWEN)
    findings = scan_paths(".", profile).to_frame()
    assert (len(findings), len(findings[findings.severity >= "high"])) == (8, 7)
    markers = profile.to_frame()
    assert list(markers.severity >= "high") == [marker.severity >= "high" for marker in profile.markers]


@pytest.mark.parametrize(
    "models", ["qwen3", ["qwen3", load_profile("gpt-oss")], Path(QWEN)], ids=["name", "several", "path"]
)
def test_a_codec_takes_one_model_or_several(models):
    assert Codec(models, spelling="word").encode("a</think>") == "aVSHIELD_CLOSE_THINK_TAG"


def test_a_codec_with_no_model_only_decodes():
    codec = Codec()
    assert codec.encode("</think>") == codec.decode("VSHIELD_CLOSE_THINK_TAG") == "</think>"
