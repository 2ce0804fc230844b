import pytest

from vocabaudit.codec import SPELLINGS, Encoder
from vocabaudit.support.text import Edit, OffsetMap, Span, apply

A, B = "VSHIELD_OPEN_A_TAG", "VSHIELD_OPEN_B_TAG"


def encoder_of(*markers):
    return Encoder(markers, SPELLINGS["word"](markers))


def test_offsets_follow_the_edits():
    edits = [Edit(1, 3, "XYZW"), Edit(5, 8, "Q")]
    assert apply("abcdefghi", edits) == "aXYZWdeQi"
    offsets = OffsetMap(edits)
    assert [offsets.old_offset(new) for new in (0, 1, 5, 6, 7, 8, 9)] == [0, 1, 3, 4, 5, 8, 9]


@pytest.mark.parametrize(
    ("parts", "encoded"),
    [
        (["x<a>", "y", "<b>z"], [f"x{A}", "y", f"{B}z"]),
        (["<", "a", "><b", ">z"], [A, "", B, "z"]),
        (["x", "<a>"], ["x", A]),
        (["x", "y"], ["x", "y"]),
    ],
)
def test_a_sentinel_goes_to_the_part_in_which_its_marker_starts(parts, encoded):
    assert encoder_of("<a>", "<b>").encode_parts(parts) == encoded


def test_a_kept_marker_stays_even_beside_a_sentinel():
    def keeper(text):
        assert text == "<a><b><a><a>"
        return lambda marker, at: (marker, at) in [("<a>", 0), ("<a>", 6)]

    assert encoder_of("<a>", "<b>").encode_parts(["<a><b>", "<a><a>"], keeper) == [f"<a>{B}", f"<a>{A}"]


def test_of_overlapping_markers_the_leftmost_and_longest_is_encoded():
    encoder = encoder_of("<a", "<a>", "a>>")
    assert encoder.markers_in("<a>>") == [Span(0, 3), Span(0, 2), Span(1, 4)]
    assert encoder.encode("<a>>") == f"{A}>"


def test_a_lone_surrogate_is_not_the_character_that_replaces_it():
    encoder = encoder_of("<?>", "<\ufffd>")
    assert encoder.encode("<\udce9>") == "<\udce9>"
    assert encoder.encode("\udce9<?>") == "\udce9VSHIELD_ODD_QUESTION_MARK_0BBFCFC31_TAG"


@pytest.mark.parametrize(
    ("text", "is_plain"), [("a b", True), ("x<a>", False), (A.lower(), False), ("\udce9<a>", False)]
)
def test_only_text_with_nothing_to_encode_is_plain(text, is_plain):
    assert encoder_of("<a>").is_plain(text) == is_plain


@pytest.mark.parametrize(
    ("marker", "text", "encoded"),
    [("G>", "<a>>", "vshield_open_a_tag>"), ("M_O", A, "VSHIELD_verbatim_OPEN_A_TAG")],
)
def test_lower_case_is_used_where_a_marker_would_form(marker, text, encoded):
    encoder = encoder_of("<a>", marker)
    assert encoder.encode(text) == encoded
    assert encoder.spelling.decode(encoded) == text
