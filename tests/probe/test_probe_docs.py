"""docs/probe.md keeps up with the checks."""

import re
from pathlib import Path

import pytest

from vocabaudit.probe import CHECKS
from vocabaudit.probe.copying import CopyDamage, Group, name_damage

PAGE = (Path(__file__).parents[2] / "docs" / "probe.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("id", CHECKS)
def test_each_check_has_a_section_that_says_what_it_is_and_what_to_do(id):
    section = re.search(rf"(?ms)^### {id}\n(.*?)^#", PAGE)[1]
    description, advice = section.split("**What to do.**")
    assert description.strip()
    assert advice.strip()


def test_the_examples_of_groups_are_judged_as_the_page_says():
    rows = re.findall(r"(?m)^\| (\d+) \| (\d+) \| (\d+) \| (.*) \|$", PAGE)
    assert rows
    for size, counting, damaged, verdict in rows:
        group = Group("streamed", int(size), int(counting), int(damaged))
        assert group.is_at_fault(runs=int(size)) == (verdict == "is at fault")
        assert group.can_be_judged == ("too few" not in verdict)


def test_each_kind_of_damage_is_listed_and_the_examples_get_their_names():
    for damage in CopyDamage:
        assert f"\n| {damage} |" in PAGE
    examples = re.findall(r"(?m)^\| ([a-z ]+) \| `(.*)` \|$", PAGE)
    assert examples
    for name, got in examples:
        assert name_damage('x = "', "</think>", '";', got, known=["</tool_call>"]) == name
