"""The checks before a write, against a language that makes mistakes."""

import pytest
from literals import rewritten

from vocabaudit.support.text import Edit
from vocabaudit.syntax import language_for

BREAKS_SYNTAX = "the new spelling would not parse as the same code"
CHANGES_VALUE = "the new spelling could not be shown to keep every value"
MARKER_REMAINS = "the new spelling would still hold a marker, or would change one that has to stay"


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        ("\\x3d", CHANGES_VALUE),
        ('")', BREAKS_SYNTAX),
        ("<", MARKER_REMAINS),
        ("\\074", MARKER_REMAINS),  # the right value, but it forms the marker "4b>"
        ('\\x3c" + "', CHANGES_VALUE),  # the same strings, but Python's own parser sees another program
    ],
)
def test_a_wrong_edit_is_dropped_and_the_others_are_kept(monkeypatch, mistake, reason):
    def respell(self, literal, offsets, source):
        return [Edit(offsets[0], offsets[0] + 1, mistake if literal.value == "<b>" else "\\x3c")]

    monkeypatch.setattr(type(language_for(".py")), "respell", respell)
    text, left = rewritten('x = "<a>", "<b>".upper(), "<a>"\n', ["<a>", "<b>", "4b>"])
    assert (text, left) == ('x = "\\x3ca>", "<b>".upper(), "\\x3ca>"\n', [reason])


def test_a_marker_that_another_hid_is_fixed_in_the_same_run():
    assert rewritten('x = "<a><b>"\n', ["<a><b>", "<b>"]) == ('x = "\\x3ca>\\x3cb>"\n', [])


def test_a_marker_that_starts_within_another_is_fixed_in_the_same_run():
    assert rewritten('x = "<a>b>"\n', ["<a>", ">b>"]) == ('x = "\\x3ca\\x3eb>"\n', [])


@pytest.mark.parametrize("text", ["//nothink\n", "a = 1 //nothink\n", "/* a */nothink;\n"])
def test_the_delimiter_of_a_comment_is_never_escaped(text):
    assert rewritten(text, ["/nothink"], ".js") == (text, [BREAKS_SYNTAX])
