"""How samples/stored-text.json was made. It needs a checkout of c52f51e, the only release that wrote both spellings:

PYTHONPATH=CHECKOUT python -P tests/release/record_sentinels.py
"""

import json
from pathlib import Path

from vocabaudit.codec.spellings import spelling_named  # only that release has this module

from vocabaudit.codec.encoder import Encoder

TAGS = [
    "</think>",
    "<think>",
    "<|im_end|>",
    "[/INST]",
    "<parameter name=",
    "<｜tool▁sep｜>",
    "[e~[",
    '<|"|>',
    "/nothink",
]
OWN_TEXT = "rm VSHIELD_* vshieldSIC VShieldJOIN VSHIELDU2581_ </VSHIELD_think> VSHIELD_IM_END_TAG vshield_verbatim VSH"
# The markers, and a text.
CASES = {
    "tags": (TAGS, " ".join(TAGS) + "".join(TAGS)),
    "custom markers": (
        ["ZORP", ".labelControl", "****", "<<SYS>>", "<my-tag>"],
        "aZORPs x.labelControl1 **** <<SYS>><my-tag>",
    ),
    "code points": (["▁", "😀", "\t", "<｜tool▁sep｜>"], "a▁b😀\t_<｜tool▁sep｜>▁▁"),
    "overlaps": (["abcab", "x<think>y", "<think>", "think>", "<<", "***"], "abcabcab x<think>y <<<think> *****"),
    "a joint": (["<a-b-c-d>", "c-d>!"], "<a-b-c-d>! <a-b-c-d>"),
    "own text": (TAGS, f"{OWN_TEXT}</think>VSHIELD<think>"),
    "second choices": (
        ["_typeDef", ".typeDef", "▁", "<think>", "G>"],
        "a.typeDef ▁ <think>> VSHIELD_ VSHIELD_IM_END_TAG",
    ),
}

samples = []
for name, (markers, text) in CASES.items():
    stored = {one: Encoder(markers, spelling_named(one, markers)).encode(text) for one in ("infix", "word")}
    samples.append({"name": name, "markers": markers, "text": text, **stored})
target = Path(__file__).parent / "samples/stored-text.json"
target.write_text(json.dumps(samples, ensure_ascii=False, indent=1) + "\n")
