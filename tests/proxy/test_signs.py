"""A cut prompt becomes an error or a warning, and leaked markup a warning."""

import json

import httpx2
import pytest
from builders import serving
from proxying import STREAMS, read_stream, shielding

from vocabaudit.proxy.prompt_size import PromptSize, Verdict
from vocabaudit.proxy.status import STATUS_ROUTE
from vocabaudit.wire.prompts import PromptCounter

WORDS = "word " * 1000
SHORT = {"role": "user", "content": "Go on."}
LONG = {"role": "user", "content": WORDS}


def chat(tokens, cached=0):
    return {"usage": {"prompt_tokens": tokens, "prompt_tokens_details": {"cached_tokens": cached}}}


@pytest.mark.parametrize(
    ("body", "reply", "verdict"),
    [
        ({"messages": [LONG]}, chat(300), "PROVEN"),
        ({"messages": [LONG, SHORT]}, chat(20), "SUGGESTED"),
        ({"messages": [LONG]}, chat(100), "SUGGESTED"),
        ({"messages": [LONG]}, chat(300, cached=None), "SUGGESTED"),
        ({"messages": [LONG]}, chat(512, cached=None), "PROVEN"),
        ({"messages": [LONG]}, chat(300, cached=900), "NO_SIGN"),
        ({"messages": [LONG]}, chat(900), "SUGGESTED"),
        ({"messages": [LONG]}, chat(1024), "SUGGESTED"),
        ({"messages": [LONG]}, chat(1010), "NO_SIGN"),
        ({"messages": [{"role": "tool", "content": WORDS}]}, chat(300), "SUGGESTED"),
        ({"messages": [{"role": "tool", "content": WORDS}], "tools": [{}]}, chat(300), "PROVEN"),
        ({"messages": [{"role": "user", "content": "- " * 9000}]}, chat(300), "NO_SIGN"),
        ({"messages": [{"role": "assistant", "content": f"{WORDS}</think>"}, SHORT]}, chat(300), "NO_SIGN"),
        ({"input": WORDS, "truncation": "auto"}, chat(300), "NO_SIGN"),
        ({"messages": [LONG]}, {"type": "message", "usage": {"input_tokens": 90}}, "NO_SIGN"),
        ({"messages": [LONG]}, {"usage": {"input_tokens": 256, "cache_read_input_tokens": 3000}}, "NO_SIGN"),
    ],
)
def test_what_a_count_shows(body, reply, verdict):
    size = PromptSize.of(body)
    assert size.judge(PromptCounter().final_count(reply), is_known_to_cut=False) is Verdict[verdict]


def test_a_server_that_is_known_to_cut_may_keep_only_the_last_message():
    count = PromptCounter().final_count(chat(20, cached=None))
    assert PromptSize.of({"messages": [LONG, SHORT]}).judge(count, is_known_to_cut=True) is Verdict.PROVEN


@pytest.fixture(scope="module")
def echo():
    """A proxy whose upstream streams, letter by letter, the texts that a header gives it."""

    def upstream(request):
        if "x-say" not in request.headers:
            return 404, {}
        answer, argument = json.loads(request.headers["x-say"])
        chunks = STREAMS[request.path]([], list(answer), [list(json.dumps({"a": argument}).replace("<", "\\u003c"))])
        return 200, iter(chunks), {"Content-Type": "text/event-stream"}

    with serving(upstream) as url, shielding(url, "-m", "qwen3") as proxy:
        yield proxy


@pytest.mark.parametrize("path", STREAMS)
def test_only_the_models_own_markup_is_a_leak(echo, path):
    with httpx2.Client(base_url=echo.url, trust_env=False) as client:

        def leaks(answer, argument="", system=""):
            body = {"model": path, "stream": True, "messages": [{"role": "system", "content": system}]}
            before = client.get(STATUS_ROUTE).json()["totals"]["requests"]
            read_stream(client.post(path, json=body, headers={"x-say": json.dumps([answer, argument])}).content)
            while client.get(STATUS_ROUTE).json()["totals"]["requests"] == before:
                pass  # a request is counted just after its reply has ended
            models = client.get(STATUS_ROUTE).json()["models"]
            return sum(model["warnings"].get("leaked-markup", 0) for model in models if model["model"] == path)

        call = '<tool_call>{"name": "ls"}</tool_call>'
        assert leaks("a VSHIELD_CLOSE_THINK_TAG b", "VSHIELD_CLOSE_THINK_TAG") == 0
        assert leaks("<think>\nA <tool_call>?\n</think>No.") == 0
        assert leaks(call, system=f"Call tools so: {call}") == 0
        assert [leaks(call), leaks(call), leaks("", "x<|im_end|>")] == [1, 2, 3]
    lines = [line for line in echo.log.splitlines() if repr(path) in line and "leaked-markup" in line]
    assert ["--tool-call-parser" in line for line in lines] == [True, False]
    assert "tool_call" in lines[0]
    assert "<tool_call>" not in echo.log
