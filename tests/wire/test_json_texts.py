"""Reading and rewriting JSON, against Python's own reader and writer."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vocabaudit.wire.document import dump, is_unfinished_json, load
from vocabaudit.wire.rewriting import Body, rewritten

TEXTS = st.text('ab"\\/<>{}[],: \n\x00\x7fé\u2028😀', max_size=6)
KEYS = st.sampled_from(["a", "b", "c", "", 'é"', "</x>"])
SCALARS = st.sampled_from([None, True, False, 7, -12, 1.5, -1e-7, 1e22]) | TEXTS
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8)
OBJECTS = st.dictionaries(KEYS, VALUES)
STYLES = st.fixed_dictionaries(
    {
        "ensure_ascii": st.booleans(),
        "indent": st.sampled_from([None, 1, "\t"]),
        "separators": st.sampled_from([(",", ":"), (", ", ": "), (" ,\r\n", " : ")]),
    }
)


def canonical(value):
    """To Python, True equals 1. Their JSON differs."""
    return json.dumps(value, sort_keys=True)


def both_ways(text, new):
    body = Body(text.encode())
    return rewritten(text, load(text), new).decode(), body.rewritten(new).decode()


@settings(max_examples=100)
@given(OBJECTS, OBJECTS, STYLES)
def test_the_rewritten_text_reads_as_the_new_value(old, new, style):
    for written in both_ways(json.dumps(old, **style), new):
        assert canonical(json.loads(written)) == canonical(new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"gone": "x", "stream": True, "n": 1}, {"stream": True, "n": 1, "added": "y"}),
        ({"gone": 0, "store": False}, {"store": False, "added": 0}),
    ],
)
def test_a_field_keeps_its_own_value_when_one_goes_and_another_comes(old, new):
    for written in both_ways(json.dumps(old), new):
        assert canonical(json.loads(written)) == canonical(new)


def swapped(value):
    if isinstance(value, dict):
        return {swapped(key): swapped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(swapped, value))
    return value.replace("a", "z") if isinstance(value, str) else value


@settings(max_examples=100)
@given(OBJECTS, STYLES, st.booleans())
def test_a_change_to_strings_and_keys_moves_no_other_byte(old, style, escapes_like_go):
    def write(value):
        text = f" {json.dumps(value, **style)}\n"
        return text.replace("<", "\\u003c").replace("/", "\\/") if escapes_like_go else text

    assert both_ways(write(old), swapped(old)) == (write(swapped(old)),) * 2


@settings(max_examples=100)
@given(OBJECTS, STYLES)
def test_a_body_is_read_as_python_reads_it_and_knows_where_its_parts_are(value, style):
    body = Body(json.dumps(value, **style).encode())
    assert (canonical(body.value), body.repeats_a_key) == (canonical(value), False)
    for key, item in value.items():
        assert json.loads(body.text[slice(*body.span(key))]) == item
        if isinstance(item, list):
            assert [json.loads(body.text[start:end]) for start, end in body.item_spans(key)] == item


@pytest.mark.parametrize(
    "text",
    ["", "[]", "[{}]", "{", "}{", "{}{}", "{} x", '{"a": 1,}', '{"a": [1,]}', '{"a": [1}}', '{"a" 1}', "{a: 1}"],
)
def test_what_is_not_one_object_is_no_body(text):
    with pytest.raises(ValueError):
        Body(text.encode())


def test_numbers_and_lone_surrogates_are_written_as_read():
    text = f'{{"a":[1234567890123456789.01,1e999,-0,1E+2,NaN,{"9" * 5000},"\\ud800é",null,true]}}'
    assert dump(load(text)) == text.encode()


@settings(max_examples=100)
@given(OBJECTS | st.lists(VALUES), STYLES)
def test_every_proper_prefix_of_json_is_unfinished_and_the_whole_is_not(value, style):
    text = json.dumps(value, **style)
    assert [end for end in range(len(text) + 1) if not is_unfinished_json(text[:end])] == [0, len(text)]


@pytest.mark.parametrize(
    "text",
    [
        '{"a": "5" nail"}',
        '{"a": 1,}',
        "{'a': 1",
        '{"a": 1}}',
        '{"a": 1} {',
        '{"a": tx',
        '{"a": "\\x',
        '{"a": 01',
        "[1 2",
        '{"a": "b\nc',
        '{"a": "\\u12"',
        '{"a": 1t',
        "{t",
        '{"a": "b" n',
        '"a',
    ],
)
def test_what_no_more_text_could_mend_is_not_unfinished(text):
    assert not is_unfinished_json(text)
