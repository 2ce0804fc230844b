import json
import re

import pytest
from builders import ROOT, cli, cut, profile_of, refusal
from hypothesis import given
from hypothesis import strategies as st

from vocabaudit import Codec, VocabauditError, load_profile
from vocabaudit.codec import JsonDecoder, TextDecoder, encoder_for
from vocabaudit.core.profile import marker_texts

ODD = ["ZORP", "G>", "<V", "<unused1>", "<unused10>", "<<", "<a_tag>"]
PROFILES = [*map(load_profile, ["qwen3-coder", "gemma4", "glm-4.6"]), profile_of(high=ODD)]
CODEC = Codec(PROFILES, "word")
ENCODER = encoder_for(PROFILES, "word")
MARKERS = [*ODD, "</think>", "<|im_end|>", '<|"|>', "<tool_call>", "<|tool_call>", "<function=", "/nothink"]
SENTINELS = [*map(CODEC.encode, MARKERS), "VSHIELD_SQUARE_INST_TAG"]


@st.composite
def damaged(draw):
    text = draw(st.sampled_from([*SENTINELS, "VSHIELD_VERBATIM"]))
    at = draw(st.integers(0, len(text)))
    return draw(st.sampled_from([text[:at], text[at:], text[:at] + text[at + 1 :], text[:at].lower() + text[at:]]))


BITS = [*MARKERS, *SENTINELS, "VSHIELD", "TAG", "_", "0", ">", "|", "\\", '"', "\udce9", "ſ", "İ"]
TEXTS = st.lists(st.sampled_from(BITS) | damaged() | st.text(max_size=3)).map("".join)


CUTS = st.lists(st.integers(0, 10_000))


def test_the_format_is_as_documented():
    section = (ROOT / "docs/api.md").read_text().split("### The word spelling")[1].split("\n### ")[0]
    rows = re.findall(r"(?m)^\| `(.+?)` \| `(VSHIELD\w+)` \|", section)
    assert len(rows) > 10
    sentinels = {marker.replace("\\|", "|"): sentinel for marker, sentinel in rows}
    codec = Codec(profile_of(high=sentinels), "word")
    assert {marker: codec.encode(marker) for marker in sentinels} == sentinels


@given(TEXTS)
def test_decoding_undoes_encoding_and_no_marker_is_left(text):
    assert CODEC.decode(hidden := CODEC.encode(text)) == text
    assert not any(marker in hidden for marker in MARKERS)


@given(TEXTS)
def test_text_with_nothing_to_hide_is_unchanged(text):
    if CODEC.decode(text) == text and not any(marker in text for marker in marker_texts(PROFILES)):
        assert CODEC.encode(text) == text


@given(TEXTS, CUTS)
def test_parts_encode_as_their_whole(text, places):
    assert "".join(ENCODER.encode_parts(cut(text, places))) == CODEC.encode(text)


@given(TEXTS, CUTS)
def test_a_stream_decodes_as_its_whole(text, places):
    decoder = TextDecoder(ENCODER.spelling)
    assert "".join(map(decoder.feed, cut(text, places))) + decoder.feed("", last=True) == CODEC.decode(text)


@given(TEXTS, CUTS, st.booleans())
def test_streamed_json_stays_valid(text, places, escaped):
    written = json.dumps([text]).replace("_", "\\u005f" if escaped else "_")
    decoder = JsonDecoder(ENCODER.spelling)
    assert json.loads("".join(map(decoder.feed, cut(written, places))) + decoder.feed("", True)) == [CODEC.decode(text)]


@pytest.mark.parametrize(
    ("text", "held"),
    [("plain text", ""), ("a VSH", "VSH"), ("VSHIELD_CLOSE_TH", "VSHIELD_CLOSE_TH"), ("VSHIELD_QQ", ""), ("V_", "")],
)
def test_only_a_possible_sentinel_is_held_back(text, held):
    assert TextDecoder(ENCODER.spelling).feed(text) == text.removesuffix(held)


@pytest.mark.parametrize(
    "written", ["vshield_im_end_tag", "VShield_Im_End_Tag", "VSHIELDIM_END_TAG", "VSHIELD_IM_ENDTAG"]
)
def test_the_decoder_forgives_case_and_one_underscore(written):
    assert Codec().decode(f"a{written}s") == "a<|im_end|>s"


@pytest.mark.parametrize("text", ["50%% off and 100% sure", "SHIELD_IMAGE_TAG", "vshieldEndTag", "VSHIELD_FOO_TAG"])
def test_prose_and_identifiers_stay(text):
    assert CODEC.decode(text) == CODEC.encode(text) == text


def test_only_the_chosen_models_are_encoded():
    assert Codec("smollm2").encode("<think><|im_end|>") == "<think><|V_imnd|>"


def test_our_own_source_comes_back():
    text = "".join(path.read_text() for path in [*ROOT.glob("vocabaudit/**/*.py"), *ROOT.glob("tests/*.py")])
    for codec in (CODEC, Codec(PROFILES)):
        assert codec.decode(codec.encode(text)) == text


def test_a_marker_that_no_sentinel_can_avoid_is_refused():
    with pytest.raises(VocabauditError, match="cannot be shielded"):
        Codec(profile_of(high=["_"])).encode("a_b")


def test_the_filter_keeps_every_other_byte(here):
    data = b"\xef\xbb\xbfcaf\xe9 </think>\r\nVSHIELD_IM_END_TAG\0 VSH"
    hidden = cli("shield", "encode", "-m", "qwen3", input=data).stdout_bytes
    assert hidden == b"\xef\xbb\xbfcaf\xe9 </V_thk>\r\nVSHIELD_VERBATIM_IM_END_TAG\0 VSH"
    assert cli("shield", "decode", input=hidden).stdout_bytes == data
    assert "Name a model" in refusal(cli("shield", "encode", input="a"))
    assert "UTF-16" in refusal(cli("shield", "encode", "-m", "qwen3", input="<think>".encode("utf-16")))
