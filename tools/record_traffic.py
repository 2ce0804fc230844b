"""Records real servers and agents for tests/proxy/test_comparison.py.

    python tools/record_traffic.py [llamacpp] [ollama] [litellm] [agents]

It needs what `make test-live` and `make install-agents` install.
"""

import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT / "tests" / folder) for folder in ("helpers", "live", "agents_live")]

import gateway  # noqa: E402
import weights  # noqa: E402
from agent_traffic import AGENTS, agent_cases  # noqa: E402
from builders import git, write  # noqa: E402
from harness import AGENTS_BIN, FILE, SOURCE, Workspace  # noqa: E402
from programs import CACHE, LLAMA_SERVER, cached, llama_server, ollama_server  # noqa: E402
from real_traffic import client_for, real_cases, recognition_routes  # noqa: E402
from traffic import Answer, save_recording  # noqa: E402

STRING = re.compile(rb'"(?:[^"\\]|\\.)*"')
# An escape at any depth, a tag, a word of JSON's own, or else (in the group) a letter or a digit.
PIECE = re.compile(rb"\\+(?:u[0-9a-fA-F]{4}|.)|<[/|]?\w+\|?>|\b(?:true|false|null)\b|([A-Za-z0-9])")
NAME = re.compile(rb'"[\w.$-]{0,35}"')  # a key, a type or a tool's name. A UUID is longer
# Granite's chat format in Go's language. Ollama learns from the last part how a call starts.
GRANITE_TEMPLATE = """\
<|start_of_role|>system<|end_of_role|>You are a helpful assistant.{{ if .Tools }} You have these functions:
<tools>{{ range .Tools }}
{{ . }}{{ end }}
</tools>

For each tool call, return a json object with function name and arguments within <tool_call></tool_call> XML tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>{{ end }}<|end_of_text|>
{{ range .Messages }}<|start_of_role|>{{ .Role }}<|end_of_role|>{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}<|end_of_text|>
{{ end }}<|start_of_role|>assistant<|end_of_role|>"""
KEPT_HEADERS = ("content-type", "accept", "user-agent", "anthropic-version", "anthropic-beta")


def without_words(request):
    """An agent's prompts are its maker's, and they name local folders. Every length, escape and space stays."""

    def blank(piece):
        if not piece[1]:
            return piece[0]
        return b"1" if piece[1].isdigit() else b"x"

    return STRING.sub(lambda text: text[0] if NAME.fullmatch(text[0]) else PIECE.sub(blank, text[0]), request)


def without_folders(answer):
    if answer is None:
        return None
    folders = re.compile(re.escape(bytes(CACHE)) + b"|" + re.escape(tempfile.gettempdir().encode()) + rb"/\w+")
    chunks = tuple(folders.sub(b"/folder", chunk) for chunk in answer.chunks)
    assert not folders.search(b"".join(chunks)), "A folder's name lies across two chunks. Record again."
    return replace(answer, chunks=chunks)


def without_template(answer):
    """A model's chat template is under the model's licence."""
    body = re.sub(rb'("chat_template": ?)' + STRING.pattern, rb'\1""', answer.body)
    return without_folders(replace(answer, chunks=(body,)))


def record_server(name, version, client, model, dialects):
    routes = {path: without_template(answer) for path, answer in recognition_routes(client, model).items()}
    cases = []
    for case in real_cases(client, model, dialects):
        assert case.name != "chat/call/whole" or b'"arguments"' in case.answer.body, f"No call: {case.answer.body}"
        with_usage = without_folders(case.answer_with_usage)
        cases.append(replace(case, answer=without_folders(case.answer), answer_with_usage=with_usage))
    save_recording(name, version, routes, cases)


def granite():
    return cached("granite.gguf", weights.convert_granite)


def llamacpp():
    shown = subprocess.run([LLAMA_SERVER, "--version"], capture_output=True, text=True, check=True).stderr
    with llama_server(granite(), "--jinja") as url, client_for(url) as client:
        version = re.search(r"version: (\S+)", shown)[1]
        record_server("llamacpp", version, client, "granite", ["chat", "responses", "messages"])


def ollama():
    settings = "PARAMETER num_ctx 256\nPARAMETER num_thread 1\nPARAMETER repeat_penalty 1.0"
    modelfile = f'FROM {granite()}\n{settings}\nTEMPLATE """{GRANITE_TEMPLATE}"""\n'
    with ollama_server({"granite": modelfile}) as url, client_for(url) as client:
        version = client.get("/api/version").json()["version"]
        record_server("ollama", version, client, "granite", ["chat", "responses", "messages", "ollama"])


def litellm():
    with (
        llama_server(granite(), "--jinja") as behind,
        gateway.litellm_server({gateway.MODEL: gateway.translating(behind)}) as url,
        client_for(url, gateway.KEY) as client,
    ):
        record_server("litellm", gateway.VERSION, client, gateway.MODEL, ["chat", "responses", "messages"])


def agents():
    cases = []
    for agent in AGENTS:
        with tempfile.TemporaryDirectory() as folder:
            workspace = Workspace(*(Path(folder, name) for name in ("work", "home", "tmp")))
            for made in vars(workspace).values():
                made.mkdir()
            with chdir(workspace.project):
                write({FILE: SOURCE})
                for command in (["init"], ["add", "."], ["commit", "-m", "Add the parser"]):
                    git(*command)
                cases += agent_cases(agent, workspace)
    scrubbed = [
        replace(
            case,
            request=without_words(case.request),
            headers=[(name, value) for name, value in case.headers if name.lower() in KEPT_HEADERS],
            answer=Answer(()),  # the scripted model's, and so no evidence
        )
        for case in cases
    ]
    save_recording("agents", " ".join(sorted(path.name for path in AGENTS_BIN.parent.glob("*@*"))), {}, scrubbed)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (llamacpp, ollama, litellm, agents)}
    for name in sys.argv[1:] or parts:
        parts[name]()
