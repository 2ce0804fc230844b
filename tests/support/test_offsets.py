from hypothesis import given
from hypothesis import strategies as st

from vocabaudit.support.files import EncodedText, decode, decode_blocks
from vocabaudit.support.text import Edit, LineMap, OffsetMap, apply


@given(st.lists(st.tuples(st.text("x", max_size=3), st.text("y", max_size=3), st.text("ab", min_size=1, max_size=2))))
def test_a_character_that_no_edit_touched_is_led_back_to_its_place(parts):
    text, edits = "", []
    for old, new, kept in parts:
        edits.append(Edit(len(text), len(text) + len(old), new))
        text += old + kept
    offsets = OffsetMap(edits)
    spans = [offsets.old_span(at, at + 1) for at, char in enumerate(apply(text, edits)) if char in "ab"]
    assert spans == [(at, at + 1) for at, char in enumerate(text) if char in "ab"]


@given(st.text("aé｜😀"))
def test_bytes_are_led_back_to_characters(text):
    offsets = OffsetMap.of_utf8(text)
    assert all(offsets.old_offset(len(text[:at].encode())) == at for at in range(len(text) + 1))


@given(st.text("é\r\n"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_a_place_that_a_scan_counted_is_found_in_the_text_as_it_was_saved(start, encoding):
    data = f"{start}@".encode(encoding)
    *above, last = "".join(decode_blocks(bytes([byte]) for byte in data)).split("\n")
    text = EncodedText.of(data).text
    assert text == decode(data)
    assert LineMap(text).offset(len(above) + 1, len(last)) == len(start)
    assert LineMap(text).position(len(start)) == (len(above) + 1, len(last))
