"""Servers that cannot run here, on a real tokenizer and by the shapes in their own source."""

import json

from builders import TOKENS, tokenizer_json

from vocabaudit.tokenizer.sources.encoders import JsonEncoder

MARKERS = ["<|im_start|>", "<|im_end|>", "<think>", "</think>", "[e~[", TOKENS[0], "<unused1>", "<unused2>"]


class Fake:
    """Answers a route with the method of the same name: `/v1/models` with `_v1_models`."""

    def __init__(self, tokens=MARKERS, prefix=""):
        self.encoder, self.prefix, self.requests = JsonEncoder(json.dumps(tokenizer_json(tokens))), prefix, []

    def ids(self, text):
        return self.encoder.encode([text])[0]

    def spell(self, ids):
        return "".join(self.encoder.tokenizer.id_to_token(id) or "" for id in ids if id < 200)

    def prompt(self, body):
        return "".join(f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in body["messages"])

    def __call__(self, request):
        self.requests.append(request)
        route = request.path.removeprefix(self.prefix) if request.path.startswith(self.prefix) else "?"
        method = getattr(self, route.partition("?")[0].replace("/", "_"), None)
        return method(json.loads(request.body or "null")) if method else (404, {"error": "no such route"})


class Generic(Fake):
    owner, models = "someone", ("m",)

    def _v1_models(self, body):
        return 200, {"data": [{"id": name, "owned_by": self.owner} for name in self.models]}

    def _v1_chat_completions(self, body):
        return 200, {"choices": [], "usage": {"prompt_tokens": len(self.ids(self.prompt(body)))}}


class Sglang(Generic):
    owner = "sglang"

    def _api_version(self, body):
        return 200, {"version": "it serves some of Ollama's routes too"}

    def _tokenize(self, body):
        if "prompt" not in body:
            return 400, {"message": "prompt: field required"}
        return 200, {"tokens": self.ids(body["prompt"])}

    def _detokenize(self, body):
        skipped = set() if body.get("skip_special_tokens") is False else set(self.ids("<|im_start|><|im_end|>"))
        return 200, {"text": self.spell(id for id in body["tokens"] if id not in skipped)}


class Vllm(Sglang):
    """Unlike SGLang, it takes no name but those that it lists."""

    owner = "vllm"

    def _detokenize(self, body):
        return 200, {"prompt": self.spell(body["tokens"])}


class Tgi(Generic):
    has_offsets = True

    def _info(self, body):
        return 200, {"model_id": "m", "router": "text-generation-router"}

    def _tokenize(self, body):
        """TGI counts offsets in bytes, and then cuts each token's text out as if they were characters."""
        text = body["inputs"]
        tokens = [{"id": 1, "text": "", "start": 0, "stop": 0}]
        characters_read = bytes_read = 0
        for id in self.ids(text):
            piece = text[characters_read : characters_read + len(self.spell([id]))]
            characters_read += len(piece)
            start = bytes_read
            if self.has_offsets:
                bytes_read += len(piece.encode())
            tokens.append({"id": id, "text": text[start:bytes_read], "start": start, "stop": bytes_read})
        return 200, tokens
