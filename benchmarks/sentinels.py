"""How well a model copies each way to spell a marker. Usage: sentinels.py granite|smollm3 ROUNDS [FORM...]

It starts a server from the cache that `make test-live` fills. Each copy is printed to standard error as it comes.
"""

import json
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path

import httpx2

from vocabaudit import Codec

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT / "tests/helpers"), str(ROOT / "tests/live")]
import weights
from copying import LINES, write_line_request
from programs import cached, llama_server

MODELS = {"granite": weights.convert_granite, "smollm3": weights.convert_smollm3}
AT_ONCE = 4
# Both models start a call so. It is written for them, which saves most of the time.
START_OF_CALL = '<tool_call>\n{"name": "write_line", "arguments": {"line":'
LOOK_ALIKES = {
    "</think>": "</notes>",
    "<tool_call>": "<task_card>",
    "<|end_of_text|>": "<|top_of_page|>",
    "<|im_end|>": "<|my_box|>",
    "[INST]": "[MEMO]",
    "</tool_response>": "</task_overview>",
}
OWNERS = ["qwen3", "llama3", "mistral"]
SAME_LENGTH = Codec(OWNERS, spelling="same-length").encode


def rearranged(form):
    """Another form of the same length, from the lead and the body of the real one."""

    def rewrite(stand_in):
        return form.format(lead=stand_in[1], body=stand_in[2])

    return lambda marker: re.sub(r"([A-Z])_(\w+)", rewrite, SAME_LENGTH(marker))


FORMS = {
    "same-length": SAME_LENGTH,
    "infix": lambda marker: re.sub(r"\w+", r"VSHIELD_\g<0>", marker, count=1),
    "look-alike": LOOK_ALIKES.get,
    "v9thk": rearranged("v9{body}"),
    "thk_V": rearranged("{body}_{lead}"),
    "word": Codec(OWNERS, spelling="word").encode,
}


def post(url, body):
    return httpx2.post(url, json=body, timeout=900, trust_env=False).raise_for_status().json()


def copy_in_a_call(url, line):
    """The line as the model writes it into a tool call. It is empty if the argument is no JSON string."""
    request = write_line_request(line) | {"chat_template_kwargs": {"enable_thinking": False}}
    prompt = post(f"{url}/apply-template", request)["prompt"] + START_OF_CALL
    written = post(f"{url}/completion", {"prompt": prompt, "top_k": 1, "n_predict": 40, "stop": ["}"]})["content"]
    try:
        return str(json.JSONDecoder().raw_decode(written.lstrip())[0])
    except ValueError:
        return ""


def cases(rounds):
    """Pairs of a marker and a line. The markers take turns, and start one later in each round, to meet other lines."""
    markers = list(LOOK_ALIKES)
    coming = cycle(LINES)
    return [(marker, next(coming)) for start in range(rounds) for marker in markers[start:] + markers[:start]]


def measure(url, rounds, forms):
    trials = [(form, FORMS[form](marker), line) for marker, line in cases(rounds) for form in forms]
    lines = [line.replace("@", spelt) for _, spelt, line in trials]
    intact, exact = Counter(), Counter()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        copies = pool.map(partial(copy_in_a_call, url), lines)
        for (form, spelt, _), sent, received in zip(trials, lines, copies, strict=True):
            intact[form] += spelt in received
            exact[form] += received == sent
            print(json.dumps([form, spelt, sent, received], ensure_ascii=False), file=sys.stderr)
    for form in forms:
        print(f"{form:12} of {len(trials) // len(forms)}: intact {intact[form]:2}, exact {exact[form]:2}")


def main(model, rounds, *forms):
    options = ["--jinja", "-np", AT_ONCE, "-c", 1024 * AT_ONCE]
    with llama_server(cached(f"{model}.gguf", MODELS[model]), *options) as url:
        measure(url, int(rounds), forms or list(FORMS))


if not sys.argv[2:] or sys.argv[1] not in MODELS or not FORMS.keys() >= set(sys.argv[3:]):
    sys.exit(f"{__doc__}\nThe forms are {', '.join(FORMS)}.")
main(*sys.argv[1:])
