"""The files name different stop tokens."""

from collections.abc import Iterator

from ...core.profile import Problem
from ...core.vocabulary import STOP_NAMES, Claim
from .interface import CannotCheckError, Check, Subject

_GENERATION = "generation_config.json"
_TOKENIZER_CONFIGS = ("tokenizer_config.json", "special_tokens_map.json")


def ruling_stops(subject: Subject) -> list[Claim]:
    """The stop ids that generation goes by: those of generation_config.json, or else those of the first other file."""
    by_id = [claim for claim in subject.claims(*STOP_NAMES) if claim.id is not None]
    files = [claim.file for claim in by_id]
    if not files:
        return []
    ruling = _GENERATION if _GENERATION in files else files[0]
    return [claim for claim in by_id if claim.file == ruling]


class StopMismatch(Check):
    id = "stop-mismatch"

    def run(self, subject: Subject) -> Iterator[Problem]:
        claims = subject.claims(*STOP_NAMES)
        if not claims:
            raise CannotCheckError("no file names a stop token")
        yield from self._between_tokenizer_configs(subject)
        ruling = ruling_stops(subject)
        others = [claim for claim in claims if claim not in ruling]
        if ruling and others:
            yield from self._against_ruling(subject, ruling, others)

    def _between_tokenizer_configs(self, subject: Subject) -> Iterator[Problem]:
        claims = [claim for claim in subject.claims("eos") if claim.file in _TOKENIZER_CONFIGS]
        if len(subject.texts_of(claims)) > 1:
            yield self.problem(
                "warning",
                says=f"{subject.quote(claims)}.",
                effect="The library's version decides which wins, so training and serving may end on different tokens.",
                mend="Give both files the token that ends the assistant's turn.",
                files=_TOKENIZER_CONFIGS,
            )

    def _against_ruling(self, subject: Subject, ruling: list[Claim], others: list[Claim]) -> Iterator[Problem]:
        ruling_file = ruling[0].file
        stops = _identities(subject, ruling)
        left_out = _identities(subject, others) - stops
        if not left_out:
            return  # a list that holds the other files' tokens, and more, is the usual thing
        if not subject.facts.table and any(subject.text_of(claim) is None for claim in ruling):
            listed = {token.text for token in subject.tokens.values() if token.id is not None}
            if any(isinstance(token, str) and token not in listed for token in left_out):
                raise CannotCheckError("no file says which tokens the stop ids are")

        says = f"{subject.quote([*ruling, *others])}."
        files = [claim.file for claim in (*ruling, *others)]
        if end := _missed_turn_end(subject, stops, left_out):
            # Without a generation_config.json, it may be that only this copy lacks the full list.
            yield self.problem(
                "error" if ruling_file == _GENERATION else "warning",
                says=says,
                effect=f"The template ends a turn with {end}, so a runtime that goes by {ruling_file} runs past it.",
                mend=f"Add the id of {end} to the stop ids in {ruling_file}.",
                files=files,
            )
        elif _some_file_differs(subject, stops, others):
            yield self.problem(
                "warning",
                says=says,
                effect="Runtimes read different files, so a reply that ends in one may run on in another.",
                mend=f"List every stop token in {ruling_file}, and correct the file that names a wrong one.",
                files=files,
            )


def _identities(subject: Subject, claims: list[Claim]) -> set[str | int | None]:
    """Each claim's token: its text, or its id where no file gives the text."""
    return {subject.text_of(claim) or claim.id for claim in claims}


def _missed_turn_end(subject: Subject, stops: set[str | int | None], left_out: set[str | int | None]) -> str | None:
    for chat in subject.chats:
        if stops.isdisjoint(chat.turn_ends):
            for piece in chat.turn_ends:
                if piece in left_out:
                    return piece
    return None


def _some_file_differs(subject: Subject, stops: set[str | int | None], others: list[Claim]) -> bool:
    """Whether a file's stop tokens are neither among the ruling ones, nor those and more."""
    for file in {claim.file for claim in others}:
        named = _identities(subject, [claim for claim in others if claim.file == file])
        if not (named <= stops or named >= stops):
            return True
    return False
