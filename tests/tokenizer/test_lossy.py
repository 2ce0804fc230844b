"""Text that a tokenizer loses: its own symbols are markers, and its rules are a problem."""

import json
import unicodedata

import pytest
from gguf_headers import gguf_profile

from vocabaudit import load_profile
from vocabaudit.tokenizer.sources import round_trip

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def symbols(profile):
    return [(m.text, m.kind, m.severity) for m in profile.markers if m.role == "lossy"]


def losses(profile):
    return [problem for problem in profile.problems if problem.id == "lossy-text"]


def is_unchecked(profile):
    return "lossy-text" in [check.id for check in profile.unchecked]


def tokenizer(tmp_path, symbol="▁", normalizer=None, byte_fallback=True, decodes=True):
    """A tokenizer like Llama 2's, which writes `symbol` for a space and adds one at the start."""
    entries = ["<unk>", *BYTES, symbol, *"0123456789abcdefghijklmnopqrstuvwxyz"]
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    decoders = [
        {"type": "Replace", "pattern": {"String": symbol}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
    ]
    document = {
        "version": "1.0",
        "added_tokens": [{"id": 0, "content": "<unk>", **flags}],
        "normalizer": normalizer and {"type": normalizer},
        "pre_tokenizer": {"type": "Metaspace", "replacement": symbol, "prepend_scheme": "first", "split": False},
        "decoder": {"type": "Sequence", "decoders": decoders} if decodes else None,
        "model": {
            "type": "BPE",
            "vocab": {entry: id for id, entry in enumerate(entries)},
            "merges": [],
            "unk_token": "<unk>",
            "byte_fallback": byte_fallback,
        },
    }
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(document))
    return load_profile(path)


def from_header(tmp_path, kind, tokens):
    return gguf_profile(tmp_path, model=kind, tokens=["<|end|>", *tokens], token_type=[3] + [1] * len(tokens))


@pytest.mark.parametrize("symbol", ["▁", "␣"])
def test_the_symbol_for_a_space_is_a_marker_and_the_added_space_is_no_loss(tmp_path, symbol):
    profile = tokenizer(tmp_path, symbol)
    assert symbols(profile) == [(symbol, "character", "high")]
    assert not losses(profile)
    assert "lossy-text" in profile.checked


@pytest.mark.parametrize(
    ("options", "example"),
    [
        ({"normalizer": "NFC"}, "U+0065 U+0301 becomes U+00E9"),
        ({"normalizer": "Lowercase"}, '"A" becomes "a"'),
        ({"byte_fallback": False}, "Not in the vocabulary"),
    ],
)
def test_a_rule_is_one_short_warning_and_no_marker(tmp_path, options, example):
    profile = tokenizer(tmp_path, **options)
    (problem,) = losses(profile)
    assert (problem.level, problem.files) == ("warning", ("tokenizer.json",))
    assert example in problem.message
    assert len(problem.message) < 1000
    assert [text for text, *_ in symbols(profile)] == ["▁"]


def test_a_tokenizer_that_cannot_decode_is_not_passed(tmp_path):
    assert is_unchecked(tokenizer(tmp_path, decodes=False))


@pytest.mark.parametrize(
    ("kind", "has_symbol", "unchecked"),
    [("llama", True, False), ("gemma4", True, False), ("t5", True, True), ("bert", False, True), (None, False, True)],
)
def test_a_gguf_goes_by_its_declared_kind(tmp_path, kind, has_symbol, unchecked):
    profile = from_header(tmp_path, kind, BYTES)
    assert (bool(symbols(profile)), is_unchecked(profile)) == (has_symbol, unchecked)


def test_a_byte_level_gguf_drops_a_byte_that_it_lacks(tmp_path):
    alphabet = [chr(code) for code in range(0x21, 0x144)]
    assert not losses(from_header(tmp_path, "gpt2", alphabet))
    alphabet.remove("\u0104")  # the spelling of byte 4
    (problem,) = losses(from_header(tmp_path, "gpt2", alphabet))
    assert "Dropped: 1 character (U+0004 becomes nothing)" in problem.message


def test_joined_texts_give_the_same_losses_in_few_requests():
    requests = []

    def server(text):
        requests.append(text)
        return " " + unicodedata.normalize("NFC", text).replace("▁", " ")

    through_server = round_trip.measure(round_trip.joined(server), "x")
    assert len(requests) < 10
    assert through_server == round_trip.measure(lambda texts: [server(text) for text in texts], "x")
    assert len(through_server.by_rule) > 1000


@pytest.mark.parametrize("source", ["llama2/tokenizer.json", "llama2/tokenizer.model", "phi-3/ggml-vocab-phi-3.gguf"])
def test_real_sentencepiece_vocabularies_lose_only_their_symbol(real_profile, source):
    profile = real_profile(source)
    assert symbols(profile) == [("▁", "character", "high")]
    assert not losses(profile)


def test_qwen3_normalizes_but_has_no_lossy_marker(real_profile):
    profile = real_profile("qwen3")
    (problem,) = losses(profile)
    assert "U+2126 becomes U+03A9" in problem.message
    assert not symbols(profile)
