"""Tokens that stand in unusual places, and lists that cannot be complete."""

import json
import struct

import pytest

from vocabaudit import VocabauditError, load_profile

CONFIG = {"added_tokens_decoder": {"1": {"content": "<|end|>", "special": True}}}


def folder(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    return tmp_path


def ids(profile):
    return {marker.text: marker.id for marker in profile.markers}


def write_gguf(path, control_tokens):
    def string(text):
        return struct.pack("<Q", len(text)) + text.encode()

    count = len(control_tokens)
    tokens = string("tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, count) + b"".join(map(string, control_tokens))
    types = string("tokenizer.ggml.token_type") + struct.pack(f"<IIQ{count}i", 9, 5, count, *[3] * count)
    path.write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, 2) + tokens + types)


def tekken(version, count=30, **more):
    return {"config": {"version": version, "default_num_special_tokens": count}, "vocab": [], **more}


def test_added_tokens_json_is_partial_alone_and_does_not_hide_a_gguf(tmp_path):
    folder(tmp_path, {"added_tokens.json": {"<|extra|>": 2}})
    assert load_profile(tmp_path).partial
    write_gguf(tmp_path / "model.gguf", ["<|a|>", "<|b|>", "<|extra|>"])
    profile = load_profile(tmp_path)
    assert ids(profile) == {"<|a|>": 0, "<|b|>": 1, "<|extra|>": 2}
    assert not profile.partial


@pytest.mark.parametrize("key", ["extra_special_tokens", "model_specific_special_tokens"])
@pytest.mark.parametrize("value", [{"video": "<|v|>"}, {"video_token": {"content": "<|v|>"}}, ["<|v|>"]])
def test_further_special_tokens_are_read(tmp_path, key, value):
    assert "<|v|>" in ids(load_profile(folder(tmp_path, {"tokenizer_config.json": CONFIG | {key: value}})))


@pytest.mark.parametrize(
    ("config", "code", "partial"),
    [
        ({}, "encoding/encoding_v2.py", True),
        ({"auto_map": {"AutoTokenizer": ["own.Tokenizer", None]}}, "own.py", True),
        ({}, "modeling_own.py", False),
        ({"chat_template": "{% for m in messages %}{{ m.content }}<|end|>{% endfor %}"}, "tokenization_own.py", False),
    ],
)
def test_a_chat_format_in_python_is_partial(tmp_path, config, code, partial):
    profile = load_profile(folder(tmp_path, {"tokenizer_config.json": CONFIG | config, code: ""}))
    assert profile.partial == partial
    assert any("Python" in note for note in profile.notes) == partial


def test_an_early_tekken_file_has_the_librarys_tokens(tmp_path):
    folder(tmp_path, {"tekken.json": tekken("v3"), "tekken_240718.json": tekken("v3")})
    for source in (tmp_path, tmp_path / "tekken_240718.json"):
        profile = load_profile(source)
        assert len(profile.markers) == 30
        assert ids(profile).items() >= {"[INST]": 3, "[TOOL_CALLS]": 9, "<SPECIAL_29>": 29}.items()
        assert (profile.markers[0].text, profile.markers[0].severity) == ("</s>", "critical")


def test_a_later_tekken_file_is_filled_with_placeholders(tmp_path):
    document = tekken("v13", count=2, special_tokens=[{"rank": 0, "token_str": "</s>"}])
    assert ids(load_profile(folder(tmp_path, {"tekken.json": document}))) == {"</s>": 0, "<SPECIAL_1>": 1}


@pytest.mark.parametrize("document", [tekken("v13"), tekken("v3", count=10**12), tekken("v3", count="many")])
def test_a_damaged_tekken_file_is_a_clear_error(tmp_path, document):
    with pytest.raises(VocabauditError, match="unknown shape"):
        load_profile(folder(tmp_path, {"tekken.json": document}))
