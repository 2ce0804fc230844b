"""A command line that the reference of c52f51e shows still means the same."""

import pytest
from builders import cli
from released import LATEST, commands, describe, sample

from vocabaudit.cli import main

RELEASED = sample(LATEST, "flags.json")


def assert_takes_the_same(now, then, what):
    assert then["required"] or not now["required"], f"{what} has become required"
    assert "default" not in then or now.get("default") == then["default"], f"{what} has another default"
    assert now["nargs"] in (then["nargs"], -1), f"{what} takes another number of values"
    assert set(then.get("choices", ())) <= set(now.get("choices", ())), f"{what} has lost a choice"
    if "min" in now:
        assert now["min"] <= then["min"], f"{what} has a higher minimum"
    if "max" in now:
        assert "max" in then and now["max"] >= then["max"], f"{what} has a lower maximum"


@pytest.mark.parametrize("name", RELEASED)
def test_every_option_is_still_there(name):
    options = describe(commands(main)[name])["options"]
    by_spelling = {spelling: option for option in options.values() for spelling in option["names"]}
    for flag, then in RELEASED[name]["options"].items():
        now = by_spelling[flag]
        assert set(then["names"]) <= set(now["names"]), flag
        assert now["is_flag"] == then["is_flag"], flag
        assert now["multiple"] or not then["multiple"], flag
        if flag == "--spelling":  # CHANGELOG.md has the upgrade step for its new default, and for `infix`
            assert "word" in now["choices"]
        else:
            assert_takes_the_same(now, then, flag)


@pytest.mark.parametrize("name", RELEASED)
def test_every_argument_keeps_its_place(name):
    arguments, released = describe(commands(main)[name])["arguments"], RELEASED[name]["arguments"]
    for place, then in enumerate(released):
        assert_takes_the_same(arguments[place], then, f"argument {place + 1}")
    assert not any(added["required"] for added in arguments[len(released) :])


@pytest.mark.parametrize("name", RELEASED)
def test_no_new_option_is_required(name):
    for option in describe(commands(main)[name])["options"].values():
        assert not option["required"] or set(option["names"]) & set(RELEASED[name]["options"])


@pytest.mark.parametrize("name", RELEASED)
def test_every_command_has_help(name):
    for flag in ("-h", "--help"):
        result = cli(*name.split()[1:], flag)
        assert result.exit_code == 0
        assert f"Usage: {name}" in result.stdout
