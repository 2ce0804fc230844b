import re
from itertools import pairwise

import pytest
from builders import cli_json
from hypothesis import example, given
from hypothesis import strategies as st

from vocabaudit import VocabauditError, load_profile
from vocabaudit.codec import JsonDecoder, TextDecoder, word
from vocabaudit.codec.word import WordSpelling, sentinel


@pytest.mark.parametrize(
    ("marker", "name"),
    [
        ("<|open_a_b|>", "ODD_OPEN_A_B"),
        ("<|odd_a|>", "ODD_ODD_A"),
        ("<|verbatim|>", "ODD_VERBATIM"),
        ("ZORP", "ODD"),
        ("café", "ODD_CAF"),
        ("<<+>>", "ODD_PLUS_SIGN"),
        ("\ue000", "ODD"),  # a character with no name
        ("<|" + "x" * 49 + "|>", "ODD"),
    ],
)
def test_a_marker_that_no_shape_can_name_gets_a_hash(marker, name):
    assert re.fullmatch(f"VSHIELD_{name}_0[0-9A-F]{{8}}_TAG", sentinel(marker))


def test_the_longest_name_needs_no_hash():
    assert sentinel("<|" + "x" * 48 + "|>") == "VSHIELD_" + "X" * 48 + "_TAG"


def assert_distinct(markers):
    spellings = sorted(sentinel(text) for text in markers)
    assert all(re.fullmatch("[A-Z0-9_]+", one) and len(one) <= 80 for one in spellings)
    assert all(one.replace("_", "").count("VSHIELD") == one.replace("_", "").count("TAG") == 1 for one in spellings)
    assert not any(b.startswith(a) for a, b in pairwise(spellings))


def test_no_sentinel_of_the_catalog_starts_another():
    assert_distinct(
        {marker.text for one in cli_json("models")["models"] for marker in load_profile(one["name"]).markers}
    )


WORDS = st.sampled_from(["a", "A", "_", "open", "tag", "ta", "g", "odd", "vshield", "verbatim", "1", "▁", "x" * 30])


@given(
    st.sets(
        st.tuples(
            st.sampled_from(["<", "<|", "</", "[", ""]),
            st.lists(WORDS, min_size=1).map("".join),
            st.sampled_from([">", "|>", "]", ""]),
        ).map("".join)
    )
)
@example({"<a>", "<|open_a|>", "<A>", "<a_tag>", "<|a|>"})
def test_no_two_markers_share_a_sentinel(markers):
    assert_distinct(markers)


def test_markers_whose_hashes_collide_are_refused(monkeypatch):
    WordSpelling([])  # spells the catalog, once for all, while the hash is whole
    monkeypatch.setattr(word, "_HASH_DIGITS", 0)
    with pytest.raises(VocabauditError, match="'two' would share its sentinel"):
        WordSpelling(["one", "two"])


def test_a_damaged_sentinel_that_fits_two_markers_stays():
    spelling = WordSpelling(["<|a_bc|>", "<|ab_c|>"])
    assert spelling.decode("VSHIELD_ABC_TAG VSHIELD_A_BCTAG") == "VSHIELD_ABC_TAG <|a_bc|>"


def test_a_word_that_sorts_after_every_sentinel_is_not_held_back():
    assert TextDecoder(WordSpelling([])).feed("VSHIELD_ZZZ") == "VSHIELD_ZZZ"


@pytest.mark.parametrize("text", ['"a VSH', '"a \\u00', '"a \\'])
def test_the_last_piece_of_json_releases_what_was_held(text):
    assert JsonDecoder(WordSpelling([])).feed(text, last=True) == text


def test_a_marker_keeps_its_own_characters_in_json():
    assert JsonDecoder(WordSpelling(["<｜a｜>"])).feed('"VSHIELD_WIDE_A_TAG"', last=True) == '"<｜a｜>"'
