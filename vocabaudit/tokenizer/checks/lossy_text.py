"""Some text does not survive encoding and decoding, because of a rule such as Unicode normalization."""

import re
import unicodedata
from collections.abc import Iterator
from enum import StrEnum

from ...core.profile import Problem
from ...core.vocabulary import Change
from .interface import CannotCheckError, Check, Subject

_EXAMPLES_OF_A_RULE = 2
_LONGEST_EXAMPLE = 12
# Cases that people meet go before the others: a letter with a separate accent, the ohm sign, a Bengali letter.
_FAMILIAR = ("e\u0301", "\u2126", "\u09df", "A", "\n", "\t")
_UNKNOWN_TOKEN = re.compile("unk|\N{DOUBLE QUESTION MARK}|\N{REPLACEMENT CHARACTER}", re.IGNORECASE)


class _Rule(StrEnum):
    NORMALIZED = "Unicode normalization"
    CASE = "Case or accents lost"
    SPACING = "Spacing changed"
    DROPPED = "Dropped"
    UNKNOWN = "Not in the vocabulary"
    OTHER = "Replaced"


class LossyText(Check):
    id = "lossy-text"

    def run(self, subject: Subject) -> Iterator[Problem]:
        losses = subject.vocabulary.losses
        if losses is None or losses.by_rule is None:
            raise CannotCheckError("there is no tokenizer to encode and decode with, so text may be lost unnoticed")
        if not losses.by_rule:
            return
        groups: dict[_Rule, list[Change]] = {rule: [] for rule in _Rule}
        for change in losses.by_rule:
            groups[_rule_of(change)].append(change)
        details = [_describe(rule, changes) for rule, changes in groups.items() if changes]
        if not losses.complete:
            details.append("The search stopped there, so more may be lost.")
        yield self.problem(
            "warning",
            says=" ".join([f"Some text comes back changed from {losses.origin}.", *details]),
            effect="The model never sees the original, so an edit of such a line may not match, or may change it.",
            mend="Write such characters as escapes where their bytes matter, and review edits of files that hold them.",
            files=[losses.origin],
        )


def _rule_of(change: Change) -> _Rule:
    """The rule that would explain a change.

    >>> _rule_of(Change("\\u2126", "\\u03a9")).name, _rule_of(Change("É", "e")).name, _rule_of(Change("\\t", " ")).name
    ('NORMALIZED', 'CASE', 'SPACING')
    """
    if not change.returned:
        return _Rule.DROPPED
    if unicodedata.normalize("NFC", change.text) == unicodedata.normalize("NFC", change.returned):
        return _Rule.NORMALIZED
    if "".join(change.text.split()) == "".join(change.returned.split()):
        return _Rule.SPACING
    if unicodedata.normalize("NFKC", change.text) == unicodedata.normalize("NFKC", change.returned):
        return _Rule.NORMALIZED
    if _UNKNOWN_TOKEN.search(change.returned):
        return _Rule.UNKNOWN
    if _bare(change.text) == _bare(change.returned):
        return _Rule.CASE
    return _Rule.OTHER


def _bare(text: str) -> str:
    """The text in lower case and without accents."""
    return "".join(char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))


def _describe(rule: _Rule, changes: list[Change]) -> str:
    """One sentence with the counts and examples of a rule.

    >>> _describe(_Rule.CASE, [Change("B", "b"), Change("A", "a"), Change("C", "c")])
    'Case or accents lost: 3 characters ("A" becomes "a", "B" becomes "b").'
    """
    characters = sum(len(change.text) == 1 for change in changes)
    counts = []
    if characters:
        counts.append("1 character" if characters == 1 else f"{characters:,} characters")
    if characters < len(changes):
        counts.append("some sequences")
    examples = sorted(changes, key=_familiar_first)[:_EXAMPLES_OF_A_RULE]
    shown = ", ".join(f"{_spell(change.text)} becomes {_spell(change.returned)}" for change in examples)
    return f"{rule}: {' and '.join(counts)} ({shown})."


def _familiar_first(change: Change) -> tuple[int, int]:
    place = _FAMILIAR.index(change.text) if change.text in _FAMILIAR else len(_FAMILIAR)
    return place, len(change.text)


def _spell(text: str) -> str:
    """The two sides of a change often look alike, so anything but visible ASCII is given by its code points."""
    if not text:
        return "nothing"
    text = text[:_LONGEST_EXAMPLE]
    if text.isascii() and text.isprintable():
        return f'"{text}"'
    return " ".join(f"U+{ord(char):04X}" for char in text)
