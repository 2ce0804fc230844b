"""Renders a chat template on made-up conversations, in a sandbox inside a child process."""

import json
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NoReturn

from ...core.errors import VocabauditError, brief
from ...support.workers import MAX_MEMORY, Worker, WorkerDiedError
from ..conversations import QUESTION, UNKNOWN, Conversation, conversations

MAX_SECONDS = 10
MAX_LENGTH = 1_000_000  # of a template, and of what it renders


class TemplateError(VocabauditError):
    """A chat template rendered no conversation. The message says why, as a clause."""


def render(template: str, named: Mapping[str, str]) -> dict[str, str]:
    """The text of each conversation that the template accepts, by the conversation's name.

    `named` has the config's tokens, such as "bos_token", which a template may use as variables.

    >>> render("{% for message in messages %}[{{ message.content }}]{% endfor %}", named={})["question"]
    '[zqsystemqz][zqquestionqz]'
    """
    if len(template) > MAX_LENGTH:
        raise TemplateError(f"it is over the limit of {MAX_LENGTH:,} characters")
    try:
        with Worker() as worker:
            texts, failure = worker.call_bounded(MAX_SECONDS, _render_all, template, dict(named))
    except WorkerDiedError as error:
        raise TemplateError(f"it did not end within {MAX_SECONDS} seconds and {MAX_MEMORY >> 30} GB") from error
    if not texts:
        raise TemplateError(failure)
    return texts


def _render_all(source: str, named: dict[str, str]) -> tuple[dict[str, str], str]:
    """Runs in the child. Gives the texts, and the first failure, to be told if there are none."""
    try:
        template = _environment().from_string(source)
    except Exception as error:
        return {}, brief(error)
    texts: dict[str, str] = {}
    failure = ""
    tokens = {"bos_token": UNKNOWN, "eos_token": UNKNOWN, **named}
    for conversation in conversations():
        if conversation.name in texts:
            continue
        try:
            # A copy, since the conversations share their messages and a template may change them.
            text = template.render(**tokens, **deepcopy(conversation.variables))
        except Exception as error:
            failure = failure or brief(error)
            continue
        if _is_usable(text, conversation):
            texts[conversation.name] = text
    return texts, failure or "it does not render the messages"


def _is_usable(text: str, conversation: Conversation) -> bool:
    has_the_messages = QUESTION in text and conversation.wanted in text
    # A template that expects a string, and is given a list of parts, prints that list as Python would.
    misread_the_shape = "'type': 'text'" in text
    return has_the_messages and not misread_the_shape and len(text) <= MAX_LENGTH


def _environment() -> Any:
    """The dialect that transformers gives to templates, except that they may change lists, as llama.cpp lets them.

    Its copies of Kimi K2's templates keep a queue of call ids with `append` and `pop`.
    """
    import jinja2
    from jinja2 import ext, sandbox

    class Generation(ext.Extension):
        """Renders {% generation %}, which marks the assistant's text for training, as its body alone."""

        def __init__(self, environment: jinja2.Environment) -> None:
            super().__init__(environment)
            self.tags = {"generation"}

        def parse(self, parser: Any) -> Any:
            next(parser.stream)
            return parser.parse_statements(("name:endgeneration",), drop_needle=True)

    def raise_exception(message: str) -> NoReturn:
        raise jinja2.TemplateError(message)

    def tojson(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, **options)

    environment = sandbox.SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[ext.loopcontrols, Generation]
    )
    environment.filters |= {"tojson": tojson, "from_json": json.loads}
    environment.globals |= {"raise_exception": raise_exception, "strftime_now": lambda _: "2025-01-01"}
    return environment
