"""Asks a real server for each kind of reply in each dialect, and keeps the bytes of both sides."""

import json

import httpx2
from builders import PATIENCE
from traffic import CHAT, JSON, MESSAGES, OLLAMA, RESPONSES, Case, answer_of

DIALECTS = {"chat": CHAT, "responses": RESPONSES, "messages": MESSAGES, "ollama": OLLAMA}
ABOUT = {"name": "write_line", "description": "Writes a line of code."}
SCHEMA = {"type": "object", "properties": {"line": {"type": "string"}}, "required": ["line"]}
TOOLS = {
    CHAT: {"type": "function", "function": {**ABOUT, "parameters": SCHEMA}},
    RESPONSES: {"type": "function", **ABOUT, "parameters": SCHEMA},
    MESSAGES: {**ABOUT, "input_schema": SCHEMA},
    OLLAMA: {"type": "function", "function": {**ABOUT, "parameters": SCHEMA}},
}
CALL = "Call write_line with exactly this line of code:\n"
# The prompt, the limit, and whether a tool is offered.
SCENES = {
    "plain": ("Translate 'coffee' to French. Answer with one word.", 12, False),
    "cut": ("Count from one to fifty in words.", 4, False),
    "call": (CALL + "x = a < b", 40, True),
    "cut-call": (CALL + "print(one, two, three, four, five, six, seven, eight, nine, ten)", 20, True),
    "long-prompt": ("Say yes. " + "one two three four " * 700, 2, False),  # more than the servers' context holds
}


def request_for(path, model, prompt, limit, has_tool):
    turns = [{"role": "user", "content": prompt}]
    fields = {
        CHAT: {"messages": turns, "max_tokens": limit, "temperature": 0},
        RESPONSES: {"input": turns, "max_output_tokens": limit, "temperature": 0},
        MESSAGES: {"messages": turns, "max_tokens": limit, "temperature": 0},
        OLLAMA: {"messages": turns, "options": {"num_predict": limit, "temperature": 0}},
    }[path]
    return {"model": model, **fields, **({"tools": [TOOLS[path]]} if has_tool else {})}


def _requests(path, model):
    requests = {name: request_for(path, model, *scene) for name, scene in SCENES.items()}
    requests["other-model"] = requests["cut"] | {"model": "absent"}
    requests["wrong-type"] = requests["cut"] | {"input" if path == RESPONSES else "messages": 7}
    if path == CHAT:
        requests["usage"] = requests["plain"] | {"stream_options": {"include_usage": True}}
        requests["new-limit"] = requests["plain"] | {"max_completion_tokens": 12}
        del requests["new-limit"]["max_tokens"]
    if path == RESPONSES:
        requests["unstored"] = requests["plain"] | {"store": False}
    return requests


def ask(client, path, request=None):
    with client.stream("POST" if request else "GET", path, content=request, headers=JSON) as response:
        return answer_of(response)


def client_for(url, key="none"):
    headers = {"Authorization": f"Bearer {key}", "Accept-Encoding": "identity"}
    limits = httpx2.Limits(max_keepalive_connections=0)  # llama.cpp may drop a connection after a stream
    return httpx2.Client(base_url=url, headers=headers, limits=limits, timeout=PATIENCE, trust_env=False)


def recognition_routes(client, model):
    routes = {path: ask(client, path) for path in ("/v1/models", "/api/version", "/props")}
    return routes | {"/api/show": ask(client, "/api/show", json.dumps({"model": model}).encode())}


def real_cases(client, model, dialects, scenes=None):
    """Each is named dialect/scene/whole or dialect/scene/streamed."""
    for dialect in dialects:
        path = DIALECTS[dialect]
        for scene, fields in _requests(path, model).items():
            if scenes and scene not in scenes:
                continue
            for form in ("whole", "streamed"):
                document = fields | {"stream": form == "streamed"}
                request, with_usage = json.dumps(document).encode(), None
                if path == CHAT and form == "streamed" and "stream_options" not in fields:
                    asking = document | {"stream_options": {"include_usage": True}}
                    with_usage = ask(client, path, json.dumps(asking).encode())
                yield Case(f"{dialect}/{scene}/{form}", path, request, ask(client, path, request), JSON, with_usage)
