import json
import os
import tempfile
from pathlib import Path

import pytest
from builders import cli, cli_json, git, refusal, write
from hypothesis import given, settings
from hypothesis import strategies as st

from vocabaudit.agents import PROTECTABLE
from vocabaudit.agents.jsonc import Container, JsoncDocument
from vocabaudit.agents.protect import carry_out, plan, plan_removal, rules_in_place
from vocabaudit.agents.settings import AgentSettings
from vocabaudit.support.harmless import Harmless

RECORD = ".vocabaudit-protect.json"
CLAUDE = ".claude/settings.json"
RELEASED = json.loads((Path(__file__).parents[1] / "release/samples/39e309f/protect.json").read_text())
EVERY_AGENT = [word for name in PROTECTABLE for word in ("--agent", name)]


def state(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def protect(folder, agent, paths=("a.py",), version=None):
    project = AgentSettings(folder, Harmless(), version)
    carry_out(project, plan(project, {PROTECTABLE[agent]: paths}))


def remove(folder, agent):
    project = AgentSettings(folder, Harmless())
    return carry_out(project, plan_removal(project, [PROTECTABLE[agent]]))


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    write({name: text.replace(old, new, 1)})


def test_the_command_checks_shows_removes_and_is_idempotent(here):
    before = state(write({"a.py": "'</think>'"}, here))
    cli("protect", "-m", "qwen3", *EVERY_AGENT)
    protected = state(here)
    assert rules_in_place(here) == {here: list(PROTECTABLE)}
    command = ["protect", "--remove", *EVERY_AGENT]
    assert cli(*command, "--check").exit_code == 1
    dry = cli(*command, "--dry-run", "-m", "a-model-that-is-gone")
    assert (dry.exit_code, "-/a.py" in dry.stdout, state(here)) == (0, True, protected)
    report = cli_json(*command)
    assert (report["written"], report["files"][-1]) == (True, {"path": RECORD, "changed": True, "deleted": True})
    assert (state(here), rules_in_place(here)) == (before, {})
    assert "No deny rules" in cli(*command).stdout
    assert (cli(*command, "--check").exit_code, state(here)) == (0, before)


def test_other_agents_keep_their_rules(here):
    protect(here, "claude")
    before = state(here)
    protect(here, "opencode")
    remove(here, "opencode")
    assert state(here) == before


def test_rules_above_the_folder_are_in_place(here):
    git("init")
    write({"sub/x": "", ".cursorignore": "mine\n"})
    protect(here, "aider")
    protect(here, "claude")
    protect(here, "claude", [])
    assert rules_in_place(here / "sub") == {here: ["aider"]}


@pytest.mark.parametrize("sample", RELEASED)
@pytest.mark.parametrize("is_updated", [False, True])
def test_what_the_release_wrote_is_removed(here, sample, is_updated):
    agent = "opencode" if sample.startswith("opencode") else sample
    write(RELEASED[sample])
    if is_updated:
        protect(here, agent)
    remove(here, agent)
    assert state(here) == {}


@pytest.mark.parametrize(
    "text", ['{"permission": "ask"}', '{\n  "permission": { "edit": "ask", "read": {"x": "deny"} } // c\n}\n']
)
def test_usual_layouts_come_back_with_a_record_that_lists_only_rules(here, text):
    before = state(write({"opencode.json": text}, here))
    protect(here, "opencode")
    write({RECORD: {key: value for key, value in json.loads(Path(RECORD).read_text()).items() if key != "before"}})
    remove(here, "opencode")
    assert state(here) == before


def test_an_empty_folder_and_a_link_stay(here):
    os.mkdir(".claude")
    write({"CLAUDE.md": ""})
    os.symlink("CLAUDE.md", "AGENTS.md")
    before = state(here)
    for step in (protect, remove):
        step(here, "claude")
        step(here, "agents-md")
    assert (state(here), os.path.islink("AGENTS.md")) == (before, True)


def test_what_the_user_added_stays(here):
    write({"opencode.json": '{"permission": "ask"}', ".aiderignore": "mine"})
    for agent in ("claude", "opencode", "aider"):
        protect(here, agent)
    edit(CLAUDE, '"Edit(/a.py)"', '"Edit(/a.py)",\n      "Read(/a.py)"')
    edit("opencode.json", '"deny"', '"allow" // mine')
    edit(".aiderignore", "end\n", "end\nmore\n")
    for agent in ("claude", "opencode", "aider"):
        remove(here, agent)
    assert json.loads(Path(CLAUDE).read_text()) == {"permissions": {"deny": ["Read(/a.py)"]}}
    text = Path("opencode.json").read_text()
    assert JsoncDocument(text).root.value == {"permission": {"*": "ask", "read": {"*/a.py": "allow"}}}
    assert ("// mine" in text, Path(".aiderignore").read_text(), Path(RECORD).exists()) == (True, "mine\nmore\n", False)


def test_a_file_that_was_formatted_meanwhile_keeps_its_new_layout(here):
    own = {"permissions": {"deny": ["mine"]}}
    write({CLAUDE: own})
    protect(here, "claude")
    write({CLAUDE: json.dumps(json.loads(Path(CLAUDE).read_text()), indent=4)})
    remove(here, "claude")
    assert Path(CLAUDE).read_text() == json.dumps(own, indent=4)


def test_opencodes_config_may_be_renamed_or_get_a_sibling(here):
    protect(here, "opencode")
    os.rename("opencode.json", "opencode.jsonc")
    remove(here, "opencode")
    assert state(here) == {}
    protect(here, "opencode")
    own = b'{"permission": {"read": {"*/a.py": "deny"}}}'
    write({"opencode.jsonc": own})
    remove(here, "opencode")
    assert state(here) == {"opencode.jsonc": own}


def test_rules_with_no_record_stay_and_that_is_said(here):
    protect(here, "claude")
    os.remove(RECORD)
    before = state(here)
    assert ("count as yours" in remove(here, "claude").notes[0], state(here)) == (True, before)


@pytest.mark.parametrize(
    ("name", "old", "new"), [(CLAUDE, "]", ""), (RECORD, '"closing": ""', '"closing": ", \\"hooks\\": {}"')]
)
def test_nothing_is_written_if_one_file_is_damaged(here, name, old, new):
    write({CLAUDE: "{}"})
    protect(here, "aider")
    protect(here, "claude")
    edit(name, old, new)
    before = state(here)
    assert name in refusal(cli("protect", "--remove", "--agent", "aider", "--agent", "claude"))
    assert state(here) == before


GAPS = st.sampled_from(["", "", " ", "\n", "\n  ", "\r\n\t", "\n\n", " // a, ] \n", " // b\r\n ", "/* } */"])
WORDS = st.sampled_from(["ask", "allow", "deny"])
EFFECTS = WORDS | st.dictionaries(st.sampled_from(["*", "*/a.py", "x"]), WORDS)
DENIAL = st.fixed_dictionaries({"action": st.just("read"), "resource": st.sampled_from(["a.py", "x"]), "effect": WORDS})


def some_of(**fields):
    return st.fixed_dictionaries({}, optional=fields)


SETTINGS = {
    "claude": some_of(permissions=some_of(deny=st.lists(st.sampled_from(["Read(/a.py)", "x"]))), model=WORDS),
    "opencode": some_of(
        permission=WORDS | some_of(read=EFFECTS, bash=WORDS, edit=EFFECTS),
        permissions=st.lists(DENIAL, max_size=2),
        model=WORDS,
    ),
}
RUNS = st.lists(st.lists(st.sampled_from(["a.py", "b c.py", "[d].py"]), unique=True), min_size=1, max_size=3)


def spell(draw, value):
    """The value as JSONC, in any layout."""
    if isinstance(value, str):
        return json.dumps(value)
    if isinstance(value, dict):
        brackets, entries = "{}", [f"{json.dumps(key)}:{draw(GAPS)}{spell(draw, one)}" for key, one in value.items()]
    else:
        brackets, entries = "[]", [spell(draw, one) for one in value]
    inside = ",".join(draw(GAPS) + entry + draw(GAPS) for entry in entries)
    if entries and draw(st.booleans()):
        inside += ","
    return brackets[0] + inside + draw(GAPS) + brackets[1]


@st.composite
def json_settings(draw):
    agent = draw(st.sampled_from(list(SETTINGS)))
    body = spell(draw, draw(SETTINGS[agent])) if draw(st.integers(0, 5)) else draw(st.sampled_from(["", "// last"]))
    text = draw(st.sampled_from(["", "\ufeff"])) + draw(GAPS) + body + draw(GAPS)
    return agent, CLAUDE if agent == "claude" else "opencode.jsonc", text


@pytest.fixture(autouse=True, scope="module")
def no_waiting_for_the_disk():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda file: None)
        yield


def assert_round_trip(agent, files, runs):
    with tempfile.TemporaryDirectory() as name:
        folder = write(files, Path(name))
        before = state(folder)
        for paths in runs:
            protect(folder, agent, paths)
        remove(folder, agent)
        assert state(folder) == before


@settings(max_examples=60)
@given(json_settings(), RUNS)
def test_json_settings_come_back_byte_for_byte(case, runs):
    agent, name, text = case
    assert_round_trip(agent, {name: text}, runs)


@settings(max_examples=60)
@given(
    st.sampled_from([("aider", ".aiderignore"), ("agents-md", "AGENTS.md")]),
    st.none() | st.lists(st.sampled_from([b"a", b"/a.py", b"!b", b"\n", b"\r\n", b"\r", b"\xef\xbb\xbf", b"\xff"])),
    RUNS,
)
def test_text_files_come_back_byte_for_byte(target, pieces, runs):
    agent, name = target
    assert_round_trip(agent, {} if pieces is None else {name: b"".join(pieces)}, runs)


@settings(max_examples=60)
@given(json_settings())
def test_a_setting_that_was_added_meanwhile_stays(case):
    agent, name, text = case
    with tempfile.TemporaryDirectory() as temporary:
        folder = write({name: text}, Path(temporary))
        protect(folder, agent)
        document = JsoncDocument((folder / name).read_bytes().decode())
        document.append(document.container([], Container.OBJECT), ['// mine\n"added": 1'])
        write({name: document.text}, folder)
        remove(folder, agent)
        left = (folder / name).read_bytes().decode()
    assert (JsoncDocument(left).root.value, "// mine" in left) == (JsoncDocument(text).root.value | {"added": 1}, True)
