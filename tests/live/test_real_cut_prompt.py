"""Ollama cuts a long prompt without a word. Through the proxy that is an error for an agent, and else a warning."""

from pathlib import Path

import anthropic
import httpx2
import openai
import pytest
from programs import ollama_server
from proxying import shielding

from vocabaudit.proxy.status import STATUS_ROUTE

pytestmark = pytest.mark.live

LINE = "The quick brown fox jumps over the lazy dog. "
ONE_LONG = [{"role": "user", "content": LINE * 200}]
MANY = [{"role": ("user", "assistant")[turn % 2], "content": LINE * 4} for turn in range(41)]
SCHEMA = {"type": "object", "properties": {}}
FUNCTION = {"name": "f", "parameters": SCHEMA}
CHAT_TOOLS = [{"type": "function", "function": FUNCTION}]


def chat(url, messages, stream, is_agent=False):
    tools = CHAT_TOOLS if is_agent else openai.omit
    api = openai.OpenAI(base_url=f"{url}/v1", api_key="none").chat.completions
    return list(api.create(model="small", messages=messages, max_tokens=2, stream=stream, tools=tools))


def responses(url, messages, stream, is_agent=False):
    tools = [{"type": "function", **FUNCTION}] if is_agent else openai.omit
    api = openai.OpenAI(base_url=f"{url}/v1", api_key="none").responses
    return list(api.create(model="small", input=messages, max_output_tokens=2, stream=stream, tools=tools))


def claude(url, messages, stream, is_agent=False):
    tools = [{"name": "f", "input_schema": SCHEMA}] if is_agent else anthropic.omit
    api = anthropic.Anthropic(base_url=url, api_key="none").messages
    return list(api.create(model="small", messages=messages, max_tokens=2, stream=stream, tools=tools))


@pytest.fixture(scope="module")
def small_ollama(smollm2):
    settings = "PARAMETER num_ctx 256\nPARAMETER num_thread 1\nPARAMETER num_predict 2\n"
    template = Path(__file__).with_name("hermes.gotmpl").read_text()
    with ollama_server({"small": f'FROM {smollm2}\nTEMPLATE """{template}"""\n{settings}'}) as url:
        yield url


@pytest.mark.parametrize("messages", [ONE_LONG, MANY], ids=["one-long", "many"])
def test_an_agents_cut_prompt_is_an_error_on_every_route(small_ollama, messages):
    with shielding(small_ollama, "-m", "qwen3") as proxy:
        for stream in (False, True):
            for ask in (chat, responses):
                with pytest.raises(openai.APIError) as raised:
                    ask(proxy.url, messages, stream, is_agent=True)
                assert raised.value.code == "context_length_exceeded"
            with pytest.raises(anthropic.APIStatusError, match="prompt is too long"):
                claude(proxy.url, messages, stream, is_agent=True)
            body = {"model": "small", "messages": messages, "stream": stream, "tools": CHAT_TOOLS}
            reply = httpx2.post(f"{proxy.url}/api/chat", json=body, trust_env=False, timeout=60)
            assert reply.status_code == (200 if stream else 400)
            assert "exceeds the context length" in reply.text.splitlines()[-1]
        assert proxy.log.count("(cut-prompt") == 8


def test_a_long_chat_without_tools_goes_on_with_a_warning(small_ollama):
    with shielding(small_ollama, "-m", "qwen3") as proxy:
        for stream in (False, True):
            for ask in (chat, responses, claude):
                assert ask(proxy.url, MANY, stream)
        assert httpx2.get(proxy.url + STATUS_ROUTE, trust_env=False).json()["warnings"] == {"suspected-cut-prompt": 6}


@pytest.mark.parametrize("server", ["small_ollama", "llamacpp"])
def test_a_cached_prompt_raises_no_alarm(request, server):
    messages = [{"role": "user", "content": LINE * 15}, *MANY[1:2], {"role": "user", "content": "Go on."}]
    with shielding(request.getfixturevalue(server), "-m", "qwen3") as proxy:
        for stream in (False, True):
            for ask in (chat, claude):
                ask(proxy.url, messages, stream)
        assert not any(chunk.usage for chunk in chat(proxy.url, messages, True))
        warnings = httpx2.get(proxy.url + STATUS_ROUTE, trust_env=False).json()["warnings"]
        assert not [kind for kind in warnings if "prompt" in kind]
