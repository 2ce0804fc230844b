"""The audit of llama.cpp, on a fake. The live tests hold the same code against the real server."""

import pytest
from builders import cli_json, serving
from fakes import MARKERS, Fake

from vocabaudit import load_profile

SIZE = 96 + len(MARKERS)


class LlamaCpp(Fake):
    def __init__(self, is_router=False):
        super().__init__()
        self.entry = {"status": {"args": []}} if is_router else {"meta": {"n_vocab": SIZE}}

    def _v1_models(self, body):
        return 200, {"data": [{"id": "m", "owned_by": "llamacpp", "aliases": ["other"], **self.entry}]}

    def _props(self, body):
        return 200, {"eos_token": "<|im_end|>", "modalities": {"vision": True}}

    def _tokenize(self, body):
        ids = []
        for part in body["content"] if isinstance(body["content"], list) else [body["content"]]:
            ids += [part] if isinstance(part, int) else self.ids(part)
        return 200, {"tokens": [{"id": id, "piece": self.spell([id])} for id in ids] if "with_pieces" in body else ids}

    def _detokenize(self, body):
        return (200, {"content": self.spell(body["tokens"])}) if max(body["tokens"]) < SIZE else (400, {})

    def _v1_chat_completions(self, body):
        return 200, {"choices": [], "usage": {"prompt_tokens": len(self.ids(self.prompt(body)))}}

    def __call__(self, request):
        request.path = request.path.replace("apply-template", "apply_template")
        return super().__call__(request)

    def _apply_template(self, body):
        return 200, {"prompt": self.prompt(body)}


@pytest.mark.parametrize("is_router", [False, True])
def test_the_whole_vocabulary_is_read_with_or_without_its_size(is_router):
    with serving(LlamaCpp(is_router)) as url:
        markers = load_profile(f"{url}#other").markers
    tokens = {marker.text: marker.id for marker in markers if marker.kind == "token"}
    assert tokens == {text: 96 + n for n, text in enumerate(MARKERS)}
    roles = {marker.text: marker.role for marker in markers}
    assert (roles["<|im_end|>"], roles["<__media__>"]) == ("stop", "media")


def test_query_chat_shows_a_messages_tokens_without_the_templates():
    with serving(LlamaCpp()) as url:
        (result,) = cli_json("query", url, "--chat", "X<think>")["results"]
    assert [(token["text"], token["marker"]) for token in result["tokens"]] == [("X", False), ("<think>", True)]
