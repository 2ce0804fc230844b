"""What users stored with either release still opens whole."""

import hashlib
import json
from pathlib import Path

import pytest
from builders import cli, cli_json, write
from released import (
    AGENTS,
    ESCAPED,
    FIRST,
    LATEST,
    PROJECT,
    QWEN,
    RELEASES,
    SAMPLES,
    catalog_markers,
    commit,
    configured_findings,
    profile_with,
    sample,
)

from vocabaudit import Codec, load_profile

PROFILES = sorted(SAMPLES.glob("*/profile-*.json"))


def findings(report):
    return [(file["path"], finding) for file in report["files"] for finding in file["findings"]]


def assert_opens_whole(path):
    stored, profile = json.loads(Path(path).read_text(encoding="utf-8")), load_profile(path)
    for key in ("name", "source", "evidence", "partial"):
        assert getattr(profile, key) == stored[key]
    assert list(profile.notes) == stored["notes"]
    for marker, entry in zip(profile.markers, stored["markers"], strict=True):
        for key in ("text", "id", "kind", "role", "severity", "reason"):
            assert getattr(marker, key) == entry[key]


@pytest.mark.parametrize("path", PROFILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_profile_opens_whole_and_is_saved_again_with_every_field(path):
    assert_opens_whole(path)
    stored, again = json.loads(path.read_text(encoding="utf-8")), cli_json("audit", path)
    stored.pop("verdict", None)  # it is worked out anew, and may be reworded
    assert {key: again[key] for key in stored} == stored


def test_the_samples_have_every_field_that_c52f51e_added():
    profiles = [json.loads(path.read_text(encoding="utf-8")) for path in PROFILES]
    parts = [part for one in profiles for part in (one, one.get("setup", {}), *one["markers"])]
    filled = {key for part in parts for key, value in part.items() if value}
    assert filled >= {"fault_in", "problems", "checked", "unchecked", "not_after", "not_before"}
    assert filled >= {"stop_tokens", "padding", "token_types", "templates", "end_token"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_stored_files_open_in_an_editors_encoding_and_with_unknown_fields(here, encoding):
    def saved(document):
        return json.dumps(document | {"a later field": [1]}).encode(encoding)

    rules = sample(LATEST, "protect.json")["claude"]
    write(PROJECT | ESCAPED | rules)
    write({name: saved(sample(LATEST, name)) for name in ("profile-qwen3.json", "baseline.json")})
    write({".vocabaudit-protect.json": saved(json.loads(rules[".vocabaudit-protect.json"]))})
    assert load_profile("profile-qwen3.json") == load_profile(SAMPLES / LATEST / "profile-qwen3.json")
    assert cli("scan", "src", "-m", QWEN, "--baseline", "baseline.json").exit_code == 0
    assert cli("protect", "--agent", "claude", "--remove").exit_code == 0
    assert not Path(".claude").exists()


def test_a_profile_that_its_user_edited_opens_whole(here):
    """The release took any string for a role."""
    profile = sample(FIRST, "profile-qwen3.json") | {"partial": True, "notes": ["Edited."]}
    profile["markers"][0] |= {"role": "a role of the user's own", "reason": "is ours", "id": None, "kind": "delimiter"}
    write({"edited.json": profile})
    assert_opens_whole("edited.json")


def scan_with_baseline(files):
    write(files | {"baseline.json": (SAMPLES / FIRST / "baseline.json").read_bytes()})
    return cli_json("scan", "-m", QWEN, "--baseline", "baseline.json")


@pytest.mark.parametrize(("release", "files", "total"), [(FIRST, PROJECT, 8), (LATEST, PROJECT | ESCAPED, 10)])
@pytest.mark.parametrize("folder", ["", "moved/"])
def test_a_baseline_of_either_release_opens_as_it_is_and_follows_a_move(here, release, files, total, folder):
    name = "baseline.json"
    stored = (SAMPLES / release / name).read_bytes()
    write({folder + path: text for path, text in files.items()} | {name: stored})
    report = cli_json("scan", "-m", QWEN, "--decode-json", "--baseline", name)
    assert (report["summary"]["accepted"], report["summary"]["findings"], report["stale"]) == (total, total, [])
    assert Path(name).read_bytes() == stored


def test_the_hashes_of_a_baseline_still_tell_which_finding_is_new(here):
    report = scan_with_baseline(PROJECT | {"src/calls.py": 'NEW = "</tool_call>"\n' + PROJECT["src/calls.py"]})
    new = [(path, finding["line"]) for path, finding in findings(report) if not finding.get("accepted")]
    assert new == [("src/calls.py", 1)]


@pytest.mark.parametrize("name", ["vocabaudit.toml", "pyproject.toml"])
def test_every_key_of_a_config_has_its_effect(here, name):
    config = (SAMPLES / FIRST / "config.toml").read_text()
    if name == "pyproject.toml":
        config = "[tool.vocabaudit]\n" + config.replace("[[accept]]", "[[tool.vocabaudit.accept]]")
    write(PROJECT | {name: config, "saved.json": Path(QWEN).read_bytes(), "src/own.txt": "@@plain@@ @@stop@@\n"})
    report = cli_json("scan", "src", "docs")
    assert report["models"] == ["gpt-oss", "qwen3"]
    assert {(path, one["marker"], one["severity"], one.get("accepted")) for path, one in findings(report)} == {
        ("src/calls.py", "</tool_call>", "critical", "the parser"),
        ("src/notes.py", "<|fim_prefix|>", "medium", None),
        ("src/own.txt", "@@plain@@", "high", None),
        ("src/own.txt", "@@stop@@", "critical", None),
        ("src/reply.py", "<think>", "high", "only the opening tag"),
        ("src/reply.py", "</think>", "high", None),
        ("src/view.jsx", "<think>", "high", None),
        ("src/view.jsx", "</think>", "high", None),
    }
    assert cli("scan", "src/reply.py").exit_code == 0
    assert cli("scan", "src/reply.py", "--fail-on", "high").exit_code == 1


def test_configs_mean_what_they_meant_to_c52f51e(here):
    stored = sample(LATEST, "configs.json")
    commit({"README": ""})
    assert configured_findings(stored["configs"]) == stored["result"]


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("agent", AGENTS)
def test_stored_deny_rules_are_up_to_date_and_still_known_as_ours(here, agent, release):
    stored = sample(release, "protect.json")[agent]
    write(PROJECT | stored)
    command = ["protect", "-m", QWEN, *AGENTS[agent]]
    assert cli(*command, "--check").exit_code == 0

    write({"src/calls.py": "pass\n"})
    assert cli(*command, "--check").exit_code == 1
    assert cli(*command).exit_code == 0
    for name, before in stored.items():
        after = Path(name).read_text()
        assert "calls.py" in before and "calls.py" not in after
        rules = after.partition('"denied"')[0]  # a record goes on to list the model of each file
        assert rules.count("reply.py") == before.count("reply.py")


@pytest.mark.parametrize("release", RELEASES)
def test_sentinels_of_every_shape(release):
    shapes = sample(release, "sentinels.json")["shapes"]
    codec = Codec(profile_with(shapes), spelling="word")
    for marker, sentinel in shapes.items():
        assert codec.encode(marker) == sentinel
        assert codec.decode(sentinel) == marker


@pytest.mark.parametrize("release", RELEASES)
def test_the_sentinels_of_the_whole_catalog(release):
    stored = sample(release, "sentinels.json")["catalog"]
    texts = sorted(set().union(*catalog_markers(release).values()))
    encoded = Codec(profile_with(texts), spelling="word").encode("\n".join(texts))
    assert {"markers": len(texts), "sha256": hashlib.sha256(encoded.encode()).hexdigest()} == stored
    # The tags of an agent are decoded only for one who names it.
    assert Codec("cline" if release == LATEST else ()).decode(encoded).split("\n") == "\n".join(texts).split("\n")


@pytest.mark.parametrize("stored", sample(LATEST, "stored-text.json"), ids=lambda stored: stored["name"])
@pytest.mark.parametrize(("written_as", "spelling"), [("infix", "infix"), ("word", "word"), ("word", None)])
def test_stored_text_decodes(stored, written_as, spelling):
    codec = Codec(profile_with(stored["markers"]), spelling=spelling)
    assert codec.decode(stored[written_as]) == "".join(codec.decode_stream(stored[written_as])) == stored["text"]


def test_the_filter_decodes_stored_infix_text(here):
    for stored in sample(LATEST, "stored-text.json"):
        assert cli("shield", "decode", "--spelling", "infix", input=stored["infix"]).stdout == stored["text"]


def test_escaped_and_miscopied_sentinels():
    codec = Codec("qwen3")
    assert codec.encode("VSHIELD_CLOSE_THINK_TAG") == "VSHIELD_VERBATIM_CLOSE_THINK_TAG"
    assert codec.decode("VSHIELD_VERBATIM_CLOSE_THINK_TAG") == "VSHIELD_CLOSE_THINK_TAG"
    assert codec.decode("vshield_close_think_tag VSHIELD_CLOSETHINK_TAGs") == "</think> </think>s"
    assert codec.decode("VSHIELD_NO_SUCH_THING_TAG") == "VSHIELD_NO_SUCH_THING_TAG"
