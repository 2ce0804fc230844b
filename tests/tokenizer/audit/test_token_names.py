import pytest

from vocabaudit.tokenizer import catalog, token_names

NAMES = {
    "stop": ["<|endoftext|>", "<｜end▁of▁sentence｜>", "[EOS]", "</s>"],
    "turn_end": ["<|im_end|>", "<end_of_turn>", "<|eot_id|>", "<|eom_id|>", "<turn|>", "<|end|>", "<|return|>"],
    "tool_call_end": ["</tool_call>", "</minimax:tool_call>", "<|tool_calls_section_end|>", "<|call|>"],
    "tool_call_start": ["<tool_call>", "[TOOL_CALLS]", "<｜tool▁call▁begin｜>", "<|python_tag|>"],
    "tool_result": ["<tool_response>", "[/TOOL_RESULTS]", "<|observation|>"],
    "reasoning_end": ["</think>", "[/THINK]", "<|end_of_thought|>", "<channel|>"],
    "reasoning_start": ["<think>", "<|begin_of_thought|>", "<|channel>", "<|channel|>"],
    "start": ["<s>", "<bos>", "<|begin_of_text|>"],
    "turn_start": ["<|im_start|>", "<|turn>", "<|user|>", "<|end_header_id|>", "[INST]", "[/INST]"],
    "media": ["<|image_pad|>", "<start_of_image>", "</img>"],
    "fill_in_middle": ["<|fim_prefix|>", "[SUFFIX]"],
    "placeholder": ["<unused7>", "<|reserved_special_token_0|>"],
    None: ["<q1>", "<|im_end|>x", "<unused>"],
}


@pytest.mark.parametrize("role", NAMES)
def test_well_known_names(role):
    assert {text: token_names.role_of(text) for text in NAMES[role]} == dict.fromkeys(NAMES[role], role)


@pytest.mark.parametrize("text", ["", " \n", "▁▁", "▁word", "ü", "§", "<td>", "</td>", "<br/>"])
def test_content_is_plain(text):
    assert token_names.is_plain(text)


@pytest.mark.parametrize("text", ["\x02", "\ue000", "<think>", "<td>x", "@@"])
def test_anything_else_is_not_plain(text):
    assert not token_names.is_plain(text)


def test_the_only_plain_html_among_the_markers_is_the_start_and_end_token():
    markers = [marker for profile in catalog.load_all() for marker in profile.markers if marker.kind != "character"]
    assert {marker.text for marker in markers if token_names.is_plain(marker.text)} == {"<s>", "</s>"}
