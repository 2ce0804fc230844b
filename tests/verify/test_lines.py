"""Losses and leaks, found in hunks that are made without git."""

import pytest

from vocabaudit.codec import SPELLINGS, Encoder
from vocabaudit.support.matching import MARGIN
from vocabaudit.verify import Damage
from vocabaudit.verify.diff import FileLine, Hunk
from vocabaudit.verify.leaks import find_leaks
from vocabaudit.verify.lines import find_losses

MARKERS = {"<think>", "</think>", "[END]", "[END]!", "<｜User｜>"}
ENCODER = Encoder(MARKERS, SPELLINGS["word"](MARKERS))
STAND_IN = "VSHIELD_CLOSE_THINK_TAG"


def hunk(old, new, path="a"):
    def lines(texts):
        return [FileLine(path, number, text) for number, text in enumerate(texts, start=1)]

    return Hunk(lines(old), lines(new))


def losses(*hunks):
    damage = [loss.damage for loss in find_losses(ENCODER, hunks)]
    return [(one.line, one.column, one.kind, one.found) for one in damage]


def leaks(*hunks):
    return [(one.line, one.column, one.marker, one.found) for one in find_leaks(ENCODER, hunks)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("f('</think>')", "   f('x')", [(7, "swapped", "x")]),
        ("f('</think>')", "f('" + "x" * 48 + "')", [(4, "swapped", "x" * 48)]),
        ("f('</think>')", "f('" + "x" * 49 + "')", []),
        ("f(<think>, </think>)", "f(" + "x" * 47 + ", </think>)", [(3, "swapped", "x" * 47)]),
        ("f(<think>, </think>)", "f(" + "x" * 48 + ", </think>)", []),
        ("f(<think>i</think>)", "f(<think>ix)", [(11, "swapped", "x")]),
        ("end: </think>", "end:", [(5, "dropped", "")]),
        ("end: </think>.", "end:", [(5, "cut", "")]),
        ("end: <think></think>", "end:", [(5, "cut", "")]),
        ("a <think> b </think> c", "a x b", []),
        ("a(<think>)(</think>) c", "a(x)(", [(3, "swapped", "x"), (6, "cut", "")]),
        ("</think> more", "", []),
        ("</think>", "", [(1, "dropped", "")]),
        ("</think>", "think", [(1, "swapped", "think")]),
        ("</think>", "<other>", [(1, "swapped", "<other>")]),
        ("</think>", "a [END]", [(1, "swapped", "a [END]")]),
        ("</think>", "return", []),
        ("f('[END]!')", "f('')", [(4, "dropped", "")]),
        ("f('</think>')", "f('{name}')", [(4, "swapped", "{name}")]),
        ("first = text.find('</think>')", "start = text.find(' ')", [(20, "dropped", " ")]),
        ("first = text.find('</think>')", "start = text.find('comma')", []),
        ("first = text.find('</think>')", "quite_another_name = find('')", []),
        ("a = some_text + </think>", "b = some_text + <x>", [(17, "swapped", "<x>")]),
        ("a = join('</think>', '</think>')", "b = join('', '</think>')", [(11, "dropped", "")]),
        ("a = f(1, '</think>', '</think>')", "b = f(1, '', '')", [(11, "dropped", ""), (15, "dropped", "")]),
    ],
)
def test_what_became_of_the_markers_of_one_line(old, new, expected):
    assert losses(hunk([old], [new])) == [(1, *loss) for loss in expected]


@pytest.mark.parametrize("use", ["{end}", "${end}", "#{end}", "$end", "%s", "\\(end)", "' + end + '", "' . $end . '"])
def test_a_marker_may_move_into_a_constant(use):
    assert losses(hunk(["f('</think>')"], ["end = '</think>'", f"f('{use}')"])) == []


@pytest.mark.parametrize(
    ("old", "new", "is_found"),
    [
        ("abcd</think>efgh", "abcdefgh", True),
        ("abcd</think>e fg", "abcde fg", False),
        ("</think>abcdefgh", "<x>abcdefgh", True),
        ("abcdefgh</think>", "abcdefgh<x>", True),
        ("abcdefgh</think>", "abcdefgh, too", False),
        ("abcdefgh</think>ij", "abcdefgh", False),
    ],
)
def test_a_line_in_another_file_needs_more_proof(old, new, is_found):
    others = [f"{letter} = {letter}" for letter in "!~" * 40]
    assert bool(losses(hunk([old], []), hunk([], [*others, new], path="b"))) == is_found


def test_the_least_damaged_line_is_the_successor():
    assert losses(hunk(["f(<think>, </think>)"], ["f(a, b)", "f(<think>, c)"])) == [(2, 12, "swapped", "c")]


def test_an_added_line_succeeds_only_one_removed_line():
    assert losses(hunk(["f('<think>')", "f('</think>')"], ["f('x')"])) == [(1, 4, "swapped", "x")]


@pytest.mark.parametrize(("above", "below", "is_found"), [(29, 99, True), (99, 29, True), (30, 30, False)])
def test_a_successor_is_sought_within_thirty_lines_of_either_end(above, below, is_found):
    new = ["pass"] * above + ["f('x')"] + ["pass"] * below
    assert bool(losses(hunk(["f('</think>')"], new))) == is_found


@pytest.mark.parametrize(
    "disguise",
    [
        *"\xad\u034f\u061c\u180e\u200b\u200f\u202a\u202e\u2060\u2069\ufe00\ufe0f\ufeff\U000e0001",
        *r"\u200b \\u200b \u{200b} \xad &#x200B; &#8203; &zwj; %E2%80%8B \xe2\x80\x8b \342\200\213".split(),
        r"\N{ZERO WIDTH SPACE}",
    ],
)
def test_a_disguise_inside_a_marker_is_a_leak_and_one_beside_it_is_no_part_of_it(disguise):
    line = f"x{disguise}</{disguise}think>{disguise} {disguise}<think>{disguise}"
    assert leaks(hunk([], [line])) == [(1, 2 + len(disguise), "</think>", f"</{disguise}think>")]


@pytest.mark.parametrize("other", "\u200a\u2010\u2029\u202f\u205f\u206a\ufdff\ufe10")
def test_the_characters_next_to_the_listed_ranges_are_no_disguise(other):
    assert leaks(hunk([], [f"</{other}think>"])) == []


def test_a_marker_may_have_full_width_characters_of_its_own():
    assert leaks(hunk([], ["<｜User｜>", "<｜Us\u200ber｜>"])) == [(2, 1, "<｜User｜>", "<｜Us\u200ber｜>")]


def test_one_more_stand_in_than_before_is_blamed_on_the_edited_line():
    old = f"old = '{STAND_IN}'"
    assert leaks(hunk([old], [f"x{STAND_IN}", old])) == [(1, 2, "</think>", STAND_IN)]


@pytest.mark.parametrize("length", [3, MARGIN + 5])
def test_damage_holds_the_nearest_characters_of_its_line(length):
    line = FileLine("a", 7, "(" * length + STAND_IN + ")" * length)
    shown = min(length, MARGIN)
    expected = Damage("a", 7, length + 1, "sentinel", "</think>", STAND_IN, "(" * shown, ")" * shown)
    assert list(find_leaks(ENCODER, [Hunk([], [line])])) == [expected]


@pytest.mark.parametrize(("length", "is_found"), [(400, True), (401, False)])
def test_a_long_line_with_other_edits_is_not_compared(length, is_found):
    rest = "".join(chr(0x4E00 + number) for number in range(length - len("a = f('')")))
    assert bool(losses(hunk([f"a = f('</think>'){rest}"], [f"b = f(''){rest}"]))) == is_found


@pytest.mark.parametrize(("new", "is_found"), [("result = callXf('')", True), ("result = call_X('')", False)])
def test_in_an_edited_line_the_three_characters_before_a_marker_must_be_the_same(new, is_found):
    assert bool(losses(hunk(["result = call_f('</think>')"], [new]))) == is_found


@pytest.mark.parametrize(
    ("old_above", "old_below", "new_above", "new_below"),
    [(40, 0, 35, 99), (40, 0, 45, 99), (0, 40, 99, 35), (0, 40, 99, 45)],
)
def test_a_successor_may_stand_above_or_below_the_old_place(old_above, old_below, new_above, new_below):
    old = ["old"] * old_above + ["f('</think>')"] + ["old"] * old_below
    new = ["new"] * new_above + ["f('x')"] + ["new"] * new_below
    assert losses(hunk(old, new)) == [(new_above + 1, 4, "swapped", "x")]


def test_as_many_stand_ins_as_before_are_no_leak():
    assert leaks(hunk([f"a {STAND_IN} {STAND_IN}"], [f"b {STAND_IN}", f"c {STAND_IN}"])) == []
