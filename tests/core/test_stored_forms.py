"""What the commands say about a stored file that is wrong, and what they let pass."""

import json
import os
from pathlib import Path

import pytest
from builders import cli, cli_json, process, refusal, write

from vocabaudit import VocabauditError, load_profile
from vocabaudit.core.roles import Role
from vocabaudit.tokenizer import catalog

MARKER = {"text": "<a>", "id": 1, "kind": "token", "role": "stop", "severity": "high", "reason": "stops"}
PROFILE = {"schema_version": 1, "name": "mine", "source": "a test", "evidence": "declared", "markers": [MARKER]}
RECORD = ".vocabaudit-protect.json"


def opened(**changes):
    write({"mine.json": json.dumps(PROFILE | changes)})
    return load_profile("mine.json")


@pytest.mark.parametrize(
    ("role", "reason", "effect"),
    [
        ("stop", "stops generation (stop id)", "stops generation"),
        ("stop", "another spelling; stops generation (stop id)", "stops generation"),
        ("stop", "breaks our parser (see (a) and (b))", "breaks our parser"),
        ("our own role", "is ours", "is ours"),
    ],
)
def test_a_stored_marker_keeps_its_wording(here, role, reason, effect):
    (marker,) = opened(markers=[MARKER | {"role": role, "reason": reason}]).markers
    assert (marker.role, marker.reason, marker.effect) == (role, reason, effect)
    assert isinstance(marker.role, Role) == (role == "stop")


def test_a_profile_may_have_nulls_unknown_fields_and_half_surrogates(here):
    problem = {"id": "a", "level": "error", "message": "b", "files": None, "later": 1}
    markers = [MARKER | {"later": {}}, MARKER | {"text": "<b>", "severity": "none"}]
    profile = opened(source="caf\udce9", partial="yes", checked=None, problems=[problem], markers=markers)
    assert (profile.source, profile.partial, profile.checked, profile.problems[0].files) == ("caf\udce9", True, (), ())
    assert [marker.text for marker in profile.markers] == ["<a>"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"name": ""}, "in name, "),
        ({"evidence": "heard"}, "in evidence, the value must be one of declared, inferred, measured"),
        ({"evidence": "\udce9"}, "is no known key or word"),
        ({"notes": [1]}, "in notes[0], expected `str`, got `int`"),
        ({"problems": [{"id": "a", "level": "error"}]}, "in problems[0], object missing required field `message`"),
        ({"setup": {"token_types": {"<a>": "odd"}}}, "in setup.token_types[...], the value must be one of"),
        ({"markers": [MARKER, MARKER | {"severity": "grave"}]}, "in markers[1].severity, the value must be one of"),
        ({"markers": [MARKER | {"id": True}]}, "in markers[0].id, "),
        ({"markers": [MARKER | {"id": 2**63}]}, "in markers[0].id, "),
        ({"markers": [MARKER | {"text": "\udce9"}]}, "in markers[0], text must have 1 to 256 characters"),
        ({"markers": [MARKER | {"not_after": [""]}]}, "in markers[0], not_after and not_before must"),
        ({"markers": [MARKER | {"severity": "none"}]}, "lists no marker"),
        ({"profiles": []}, "compares several models"),
        ({"schema_version": 2, "markers": {}}, "has schema_version 2"),
        ({"schema_version": True}, "has schema_version True"),
    ],
)
def test_an_error_names_the_profile_and_the_field(here, changes, said):
    with pytest.raises(VocabauditError) as raised:
        opened(**changes)
    assert "mine.json" in str(raised.value)
    assert said in str(raised.value)


@pytest.mark.parametrize(("path", "said"), [("", "in baseline[0].path, "), ("a\0", "in baseline[0], path holds")])
def test_an_error_names_the_baseline_and_the_field(here, path, said):
    write({"a.txt": "", "b.json": {"schema_version": 1, "baseline": [{"path": path, "marker": "<a>", "lines": []}]}})
    assert f"b.json is not a valid baseline: {said}" in refusal(cli("scan", "-m", "qwen3", "--baseline", "b.json"))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"rules": [{"rule": "a"}]}, "in rules[0], object missing required field `in`"),
        ({"before": [{"in": "a", "was": "container", "opening": '"b": 1,', "closing": ""}]}, "must be white space"),
        ({"denied": [{"agent": "aider", "path": "a", "model": None, "markers": []}]}, "markers need a model"),
    ],
)
def test_an_error_names_the_protect_record_and_the_field(here, changes, said):
    write({RECORD: {"schema_version": 1, "rules": []} | changes})
    message = refusal(cli("protect", "--agent=aider", "--remove"))
    assert f"{RECORD} is not a valid protect record" in message
    assert said in message


def test_a_file_name_that_is_not_utf_8_is_stored_and_read_again(here):
    try:
        Path(os.fsdecode(b"caf\xe9.txt")).write_text("</think>")
    except OSError:
        pytest.skip("This file system takes only UTF-8 names.")
    scan, protect = ("scan", "-m", "qwen3", "--baseline", "b.json"), ("protect", "-m", "qwen3", "--agent=claude")
    assert (cli(*scan, "--update-baseline").exit_code, cli(*protect).exit_code) == (0, 0)
    assert "caf\\udce9" in Path("b.json").read_text() and "caf\\udce9" in Path(RECORD).read_text()
    assert cli_json(*scan)["summary"]["accepted"] == 1
    assert cli(*protect, "--check").exit_code == 0


def test_the_built_in_profiles_fit_the_schema():
    """They are loaded without it."""
    for name in catalog.names():
        assert load_profile(catalog.FOLDER / f"{name}.json") == load_profile(name)


def test_a_scan_that_reads_no_stored_file_does_not_import_msgspec(here):
    write({"a.txt": "</think>"})
    imported = process("scan", "-m", "qwen3", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert b"vocabaudit.core.profile" in imported
    assert b"msgspec" not in imported
