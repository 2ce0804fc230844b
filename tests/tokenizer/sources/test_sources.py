import io
import json
import os
import struct

import gguf
import pytest
import sentencepiece
from builders import TEMPLATE, TOKENS, cli, rated, refusal, token_config, tokenizer_json, write, write_gguf

from vocabaudit import load_profile
from vocabaudit.tokenizer.sources.gguf import read_header

LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 11422654\n"


@pytest.mark.parametrize(
    "files",
    [
        {"chat_template.jinja": TEMPLATE},
        {"chat_template.json": {"chat_template": TEMPLATE}},
        {"processor_config.json": {"chat_template": TEMPLATE}},
        {"additional_chat_templates/tool_use.jinja": TEMPLATE},
        {"tokenizer_config.json": {"chat_template": TEMPLATE}},
        {"tokenizer_config.json": {"chat_template": [{"name": "tool_use", "template": TEMPLATE}]}},
    ],
)
def test_templates_are_read_wherever_they_are_kept(here, files):
    write({"tokenizer.json": tokenizer_json(), **files})
    assert rated(load_profile("."))["<q6>"] == "critical"


@pytest.mark.parametrize(
    "files",
    [
        {"generation_config.json": {"eos_token_id": 104}},
        {"config.json": {"text_config": {"eos_token_id": [104]}}},
        {"special_tokens_map.json": {"eos_token": {"content": "<q9>"}}},
    ],
)
def test_stop_tokens_are_read_wherever_they_are_kept(here, files):
    write({"tokenizer.json": tokenizer_json(), **files})
    assert rated(load_profile("."))["<q9>"] == "critical"


def test_a_token_that_only_the_config_lists_is_kept(here):
    write({"tokenizer.json": tokenizer_json(), "tokenizer_config.json": token_config(["<think>"])})
    profile = load_profile(".")
    assert rated(profile)["<think>"] == "high"
    assert "only the config lists" in profile.notes[0]


def test_special_tokens_of_both_configs_count(here):
    config = {"eos_token": "<q8>", "additional_special_tokens": ["<a1>"]}
    other = {"eos_token": "<q9>", "additional_special_tokens": ["<a2>"]}
    write({"tokenizer.json": tokenizer_json(), "tokenizer_config.json": config, "special_tokens_map.json": other})
    found = rated(load_profile("."))
    assert [found[text] for text in ("<q8>", "<q9>", "<a1>", "<a2>")] == ["critical", "critical", "medium", "medium"]


@pytest.mark.parametrize(("pieces", "partial"), [({"a": 0}, True), ({"a": 0, "<|im_end|>": 1}, False)])
def test_a_vocab_json_without_the_added_tokens_is_partial(here, pieces, partial):
    write({"vocab.json": pieces, "tokenizer_config.json": {"eos_token": "<|im_end|>"}})
    assert load_profile(".").partial == partial


def test_a_gguf_token_that_llama_cpp_stops_at_by_name_is_listed(here):
    assert rated(load_profile(write_gguf("m.gguf", ["a", "<|im_end|>"], [1, 1]))) == {"<|im_end|>": "critical"}


def test_sentencepiece_control_pieces_collapse_only_with_a_config(here):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the quick brown fox <jumps> [over] the lazy dog"] * 20),
        model_writer=model,
        vocab_size=36,
        hard_vocab_limit=False,
        model_type="char",
        control_symbols=["[INST]"],
        user_defined_symbols=["<think>"],
        minloglevel=2,
    )
    write({"tokenizer.model": model.getvalue()})
    found = rated(load_profile("tokenizer.model"))
    assert (found["<think>"], found["[INST]"], found["</s>"]) == ("high", "medium", "medium")
    write({"tokenizer_config.json": {"eos_token": "</s>"}})
    assert rated(load_profile("."))["</s>"] == "critical"


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_gguf_header_agrees_with_the_gguf_package(here, order):
    tokens = ["a", "<0x41>", "é", *TOKENS]
    path = write_gguf("m.gguf", tokens, [1, 6, 4, *[3] * 9], TEMPLATE, eos=11, endianess=order)
    with path.open("rb") as file:
        header = read_header(file, "m.gguf")
    fields = gguf.GGUFReader(path).fields
    assert header.pop("nested") == [[1, 2], [3]]
    assert header == {key: field.contents() for key, field in fields.items() if not key.startswith(("GGUF", "nested"))}
    found = rated(load_profile(path))
    assert (found["<q9>"], found["<q6>"]) == ("critical", "critical")
    assert not found.keys() & {"a", "<0x41>", "é"}


def test_a_huge_gguf_in_a_folder_costs_only_its_header(here):
    os.truncate(write_gguf("m-00001-of-00002.gguf", ["<think>"], [4]), 40 << 30)
    write({"m-00002-of-00002.gguf": b"", "a-mmproj.gguf": b""})
    assert rated(load_profile(".")) == {"<think>": "high"}


def test_every_cut_of_a_gguf_header_is_refused(here):
    data = write_gguf("m.gguf", ["<think>"], [4]).read_bytes()
    for size in range(0, len(data), 7):
        write({"cut.gguf": data[:size]})
        assert "cut short" in refusal(cli("audit", "cut.gguf"))


def gguf_value(value):
    return b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1) + b"k" + value


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("tokenizer.json", LFS, "Git LFS pointer"),
        ("tokenizer.model", LFS, "Git LFS pointer"),
        ("m.gguf", LFS, "Git LFS pointer"),
        ("tokenizer.json", json.dumps(tokenizer_json())[:500], "cut short"),
        ("tokenizer.json", "", "not valid JSON"),
        ("tokenizer.json", "[" * 100_000, "not valid JSON"),
        ("tokenizer.json", {"model": {"type": "Nonsense"}}, "not a tokenizer that loads"),
        ("tokenizer.model", b"\x0a\xff\x01", "not a SentencePiece model"),
        ("tokenizer.model", b"", "not a SentencePiece model"),
        ("tokenizer.model", "IQ== 0\nIg== 1\n", "tiktoken ranks"),
        ("tokenizer_config.json", {"eos_token": "</s>"}, "no token list and no chat template"),
        ("tokenizer_config.json", {"added_tokens_decoder": {"x": 1}}, "unknown shape"),
        ("notes.txt", "hello", "is not a tokenizer"),
        ("m.gguf", gguf_value(struct.pack("<IQ", 8, 1 << 60)), "over the limit"),
        ("m.gguf", gguf_value(struct.pack("<IIQ", 9, 8, 1 << 60)), "over the limit"),
        ("m.gguf", gguf_value(struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 99), "nest deeper"),
        ("p.json", {"schema_version": 1, "profiles": []}, "several models"),
        ("p.json", {"schema_version": 2, "markers": []}, "schema_version 2"),
        (
            "p.json",
            {"schema_version": 1, "name": "p", "source": "", "evidence": "declared", "markers": []},
            "no marker",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_files_get_a_message_that_names_the_cause(here, name, content, cause):
    write({name: content})
    assert cause in refusal(cli("audit", name))


def test_a_folder_with_no_model_is_an_error(here):
    assert "no token list and no chat template" in refusal(cli("scan", "-m", "."))


def test_a_misspelt_model_gets_suggestions(here):
    assert "Did you mean gemma3" in refusal(cli("audit", "gemma-3"))
    assert "no file or folder" in refusal(cli("audit", "models/tokenizer.json"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_profile_is_the_same_model(here, encoding):
    text = cli("audit", "laguna", "--format", "json").stdout
    write({"saved.json": text.replace("\n", "\r\n").encode(encoding)})
    assert load_profile("saved.json") == load_profile("laguna")
