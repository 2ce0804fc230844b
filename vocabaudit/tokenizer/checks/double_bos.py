"""Both the tokenizer and the template add the start token."""

from collections.abc import Iterator

from ...core.profile import Problem
from ...core.roles import Role
from ..conversations import UNKNOWN
from .interface import CannotCheckError, Chat, Check, Subject


class DoubleBos(Check):
    id = "double-bos"

    def run(self, subject: Subject) -> Iterator[Problem]:
        for chat in subject.require_chats():
            start = _written_start(subject, chat)
            if start is None:
                continue
            if not subject.facts.adds_start:
                raise CannotCheckError("nothing says whether the tokenizer adds the start token")
            adders = [setting for setting in subject.facts.adds_start if setting.value]
            if not adders:
                continue
            places = " and ".join(f"{setting.key} in {setting.file}" for setting in adders)
            shown = "the start token" if start == UNKNOWN else start
            # Only a warning: Llama 3 and Gemma ship so, and chat endpoints take care to add no second one.
            yield self.problem(
                "warning",
                says=f"The template in {chat.file} writes {shown}, and the tokenizer adds it too, by {places}.",
                effect="Chat endpoints allow for that, but code that renders the template and then tokenizes the text "
                "gets two, and worse replies.",
                mend="Tokenize rendered text with add_special_tokens=False, or take the token out of the template.",
                files=[chat.file, *(setting.file for setting in adders)],
            )


def _written_start(subject: Subject, chat: Chat) -> str | None:
    """The start token, if the template opens a prompt with it. Where no file names that token, its name must tell."""
    starts = subject.texts_of(claim for claim in subject.claims("bos") if claim.file != "config.json")
    if not starts:
        starts = {piece for piece, role in chat.written.items() if role == Role.START}
    for start in (*sorted(starts), UNKNOWN):
        if chat.prompt.lstrip().startswith(start):
            return start
    return None
