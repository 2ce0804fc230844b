"""How well `audit --weights` tells which tokens a model cannot copy.

Name some parts to run only those: gpt2 granite memory.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import httpx2
import numpy as np
from huggingface_hub import hf_hub_download

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT / "tests/helpers"), str(ROOT / "tests/live")]
import weights
from copying import write_line_request
from magikarp import GPT2_VERIFIED, GPT2_VERIFIED_COUNT
from programs import cached, llama_server

from vocabaudit.models import rate, read_model
from vocabaudit.tokenizer.weights import measure, producing_text

# Tokens that fit into a line of code as a name, or as the end of one.
IDENTIFIER = re.compile(r"[._ ]?[A-Za-z]{4,}")
LINES = {".": "Count(form@1, 2)", "_": "Count(form@1, 2)", " ": "Count(form,@1, 2)"}
OTHER_LINE = "Count(form.item2@1, 2)"
PAIRS = 25  # of a listed token and a control, which is one of those nearest below the threshold


class Case(NamedTuple):
    id: int
    text: str
    line: str  # in which the token really forms


def measured(model):
    vocabulary = read_model(model)
    return vocabulary.encoder, measure(vocabulary, rate(vocabulary))


def print_rates(true, listed, wanted):
    print(f"precision {true}/{listed} = {true / listed:.0%}, recall {true}/{wanted} = {true / wanted:.0%}")


def gpt2():
    """Against the tokens that Land and Bartolo verified. They leave single bytes out, so we do too."""
    _, measurement = measured("openai-community/gpt2")
    listed = {marker.id: marker.text for marker in measurement.markers if len(marker.text.encode()) > 1}
    print(f"GPT-2: threshold {measurement.scores[0].threshold:.3f}, {len(measurement.markers)} markers")
    print("listed and not verified:", [text for id, text in listed.items() if id not in GPT2_VERIFIED])
    print_rates(len(GPT2_VERIFIED & listed.keys()), len(listed), GPT2_VERIFIED_COUNT)


def cases(tokenizer, ids):
    """A case for each of the tokens that is an identifier."""
    for id in ids.tolist():
        text = producing_text(tokenizer, id)
        if text and IDENTIFIER.fullmatch(text):
            line = LINES.get(text[0], OTHER_LINE).replace("@", text)
            if id in tokenizer.encode([line])[0]:
                yield Case(id, text, line)


def written_line(url, line):
    request = {"temperature": 0, "max_tokens": 70, **write_line_request(line)}
    reply = httpx2.post(f"{url}/v1/chat/completions", json=request, trust_env=False, timeout=300)
    message = reply.raise_for_status().json()["choices"][0]["message"]
    calls = message.get("tool_calls")
    return calls[0]["function"]["arguments"] if calls else message["content"]


def granite():
    """Against what Granite writes when it is asked to copy a line into a tool call."""
    tokenizer, measurement = measured("ibm-granite/granite-4.0-350m")
    (scores,) = measurement.scores
    ranked = np.argsort(-scores.values, kind="stable")
    flagged = int(scores.flagged().sum())
    markers = {marker.id for marker in measurement.markers}
    listed = [case for case in cases(tokenizer, ranked[:flagged]) if case.id in markers]
    controls = cases(tokenizer, ranked[flagged:])
    print(f"Granite: threshold {scores.threshold:.3f}, {len(markers)} markers, of which {len(listed)} are identifiers")
    random.Random(0).shuffle(listed)
    miscopied = {"listed": 0, "control": 0}
    with llama_server(cached("granite.gguf", weights.convert_granite), "--jinja") as url:
        # In pairs, so that a run that is stopped early has tried as many of each.
        for pair in zip(listed[:PAIRS], controls, strict=False):
            for group, case in zip(miscopied, pair, strict=True):
                written = written_line(url, case.line)
                is_kept = case.text.strip() in written
                if not is_kept:
                    miscopied[group] += 1
                outcome = "copied" if is_kept else f"MISCOPIED as {written!r}"
                print(f"{group:8} {scores.values[case.id]:.3f} {case.text!r:36} {outcome}", flush=True)
    print_rates(miscopied["listed"], PAIRS, sum(miscopied.values()))


def memory():
    """The peak memory of an audit with a made-up matrix of 2 GiB, and Granite's tokenizer."""
    rows, width = 2**17, 2**13
    entry = {"dtype": "BF16", "shape": [rows, width], "data_offsets": [0, rows * width * 2]}
    header = json.dumps({"model.embed_tokens.weight": entry}).encode()
    block = np.random.default_rng(0).standard_normal((1024, width), np.float32)
    block[177:188] = block[177]  # the bytes F5 to FF
    stored = (block.view(np.uint32) >> 16).astype("<u2").tobytes()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tokenizer.json").symlink_to(hf_hub_download("ibm-granite/granite-4.0-350m", "tokenizer.json"))
        with Path(folder, "model.safetensors").open("wb") as file:
            file.write(len(header).to_bytes(8, "little") + header)
            file.writelines([stored] * (rows // len(block)))
        subprocess.run([sys.executable, "-c", AUDIT_AND_PRINT_PEAK, folder], check=True)


AUDIT_AND_PRINT_PEAK = """
import pathlib, re, sys, vocabaudit
print(vocabaudit.load_profile(sys.argv[1], weights=True).notes[-1])
print("peak memory:", re.search(r"VmHWM:\\s*(.*)", pathlib.Path("/proc/self/status").read_text())[1])
"""
PARTS = {"gpt2": gpt2, "granite": granite, "memory": memory}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
