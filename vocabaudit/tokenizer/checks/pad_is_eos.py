"""Padding is the stop token, which matters for fine-tuning."""

from collections.abc import Iterator

from ...core.profile import Problem
from ...core.vocabulary import STOP_NAMES, Claim
from .interface import CannotCheckError, Check, Subject, some_of


class PadIsEos(Check):
    id = "pad-is-eos"

    def run(self, subject: Subject) -> Iterator[Problem]:
        pads = subject.claims("pad")
        ends = _ends_to_learn(subject)
        if not ends:
            raise CannotCheckError("no file names a stop token")
        if not pads and subject.is_server:
            raise CannotCheckError("the server does not show its padding token")
        same_pads = [pad for pad in pads if any(_is_same(subject, pad, end) for end in ends)]
        same_ends = [end for end in ends if any(_is_same(subject, pad, end) for pad in pads)]
        if same_pads:
            # Up to four files repeat both values. One pair shows the fault, and the mend names every place to change.
            pad = same_pads[0]
            end = next(end for end in same_ends if _is_same(subject, pad, end))
            pad_files = list(dict.fromkeys(claim.file for claim in same_pads))
            yield self.problem(
                "warning",
                says=f"{subject.quote([pad, end])}.",
                effect="Serving is not affected, but a trainer that masks padding by its id masks the stop token too, "
                "and the tuned model does not learn to stop.",
                mend=f"Before fine-tuning, set the padding in {some_of(pad_files)} to an unused token.",
                files=[claim.file for claim in (*same_pads, *same_ends)],
            )


def _ends_to_learn(subject: Subject) -> list[Claim]:
    """The stop tokens that training text ends with: the tokenizer's own, and the one that ends a turn.

    Qwen pads with a further stop token, which no chat holds. That does no harm.
    """
    turn_ends = {piece for chat in subject.chats for piece in chat.turn_ends}
    stops = subject.claims(*STOP_NAMES)
    own = [claim for claim in stops if claim.text] or subject.claims("eos")[:1]
    return [claim for claim in stops if claim in own or subject.text_of(claim) in turn_ends]


def _is_same(subject: Subject, one: Claim, other: Claim) -> bool:
    return (subject.text_of(one) or one.id) == (subject.text_of(other) or other.id)
