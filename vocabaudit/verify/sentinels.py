"""Finds the sentinels of every spelling in a line, and says what each stands for if that is certain."""

import re
from collections.abc import Iterator

from ..codec import Encoder
from ..codec.infix import InfixSpelling
from ..codec.same_length import SameLengthSpelling
from ..codec.spelling import STEM, holds_stem
from ..codec.word import WordSpelling, sentinel_like
from ..support.edits import Edit, apply

# In place of a marker: there is no telling what a leak stands for, so it must not be mended.
AMBIGUOUS = ""

_PATTERN_SIGNS = re.compile(r"[\\?]")
# A sentinel whose underscores a model changed: VSHIELD-CLOSE-THINK-TAG, VSHIELD\_IM\_END\_TAG or </VSHIELD think>.
_SEPARATED = re.compile(
    rf"{STEM}(?:(?:[-. ]|\\_)[A-Z0-9]{{1,20}}){{1,8}}?(?:[-. ]|\\_)TAG\b"
    rf"|(?<=[</|｜\[]){STEM}[-. \\]?\w{{0,40}}(?=[>|｜\]])"
)


class SentinelFinder:
    """Gives the edit that would mend each leak.

    >>> finder = SentinelFinder(Encoder(["</think>"], WordSpelling([])))
    >>> [leak.replacement for leak in finder.find("</V_thk> VSHIELD_CLOSE_THINK_TAG VSHIELD_CLOSE_THINK")]
    ['</think>', '</think>', '']
    """

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._reach = max(map(len, encoder.markers), default=0)
        same_length = SameLengthSpelling(encoder.markers)
        self._same_length = same_length.only(same_length.stand_ins_of(encoder.markers))
        self._word = WordSpelling(encoder.markers)
        self._names = {_name(marker) for marker in encoder.markers}

    def find(self, text: str) -> Iterator[Edit]:
        """The leaks, in order. None overlaps another, and mending them leaves nothing for a second run to mend.

        >>> finder = SentinelFinder(Encoder(["</think>"], WordSpelling([])))
        >>> [leak.replacement for leak in finder.find("VSHIELD_VERBATIM_CLOSE_THINK_TAG")]
        ['']
        """
        leaks = [_unless_escape(leak) for leak in self._leaks(text)]
        mends = [leak for leak in leaks if leak.replacement != AMBIGUOUS]
        # The text on the two sides of a stand-in can form another one, once that is taken out.
        if mends and self._can_be_mended(apply(text, mends)):
            leaks = [Edit(leak.start, leak.end, AMBIGUOUS) for leak in leaks]
        return iter(leaks)

    def _can_be_mended(self, text: str) -> bool:
        return any(_unless_escape(leak).replacement != AMBIGUOUS for leak in self._leaks(text))

    def _leaks(self, text: str) -> Iterator[Edit]:
        free_from = 0
        for leak in sorted([*self._same_length_leaks(text), *self._leaks_with_stem(text)]):
            if leak.start >= free_from:
                yield leak
                free_from = leak.end

    def _same_length_leaks(self, text: str) -> Iterator[Edit]:
        for stand_in in self._same_length.stand_ins(text):
            if self._same_length.is_escape(text, stand_in):
                yield Edit(stand_in.start, stand_in.end, AMBIGUOUS)
            elif whole := self._with_its_marker(text, stand_in):
                yield whole
            elif self._is_in_pattern(text, stand_in):  # anywhere else it may be somebody's variable
                yield stand_in

    def _is_in_pattern(self, text: str, stand_in: Edit) -> bool:
        """Whether a stand-in completes a marker, if backslashes and question marks are left aside."""
        before = _PATTERN_SIGNS.sub("", text[max(0, stand_in.start - self._reach) : stand_in.start])
        after = _PATTERN_SIGNS.sub("", text[stand_in.end : stand_in.end + self._reach])
        return self._with_its_marker(before + after, Edit(len(before), len(before), stand_in.replacement)) is not None

    def _leaks_with_stem(self, text: str) -> Iterator[Edit]:
        if not holds_stem(text):
            return
        words = {edit.start: edit for edit in self._word.stand_ins(text)}
        infixes = {edit.start: edit for edit in InfixSpelling().stand_ins(text)}
        for span in sentinel_like(text):
            if span.start in words:
                leak = self._word_leak(words[span.start])
            elif span.start in infixes and (whole := self._with_its_marker(text, infixes[span.start])):
                leak = whole
            elif span.end - span.start > len(STEM):
                leak = Edit(span.start, span.end, AMBIGUOUS)
            elif mangled := _SEPARATED.match(text, span.start):
                leak = Edit(span.start, mangled.end(), AMBIGUOUS)
            else:
                continue  # the bare letters are no sentinel
            yield leak

    def _word_leak(self, stand_in: Edit) -> Edit:
        # VSHIELD_THINK_TAG spells Gemma's `<|think|>`, but from a model that has `<think>` it is probably a slip.
        if not self._word.is_expected(stand_in) and _name(stand_in.replacement) in self._names:
            return Edit(stand_in.start, stand_in.end, AMBIGUOUS)
        return stand_in

    def _with_its_marker(self, text: str, stand_in: Edit) -> Edit | None:
        """The edit that mends the whole sentinel, if decoding the stand-in completes a marker."""
        before = text[max(0, stand_in.start - self._reach) : stand_in.start]
        decoded = before + stand_in.replacement + text[stand_in.end : stand_in.end + self._reach]
        name_end = len(before) + len(stand_in.replacement)
        for start, end in self._encoder.markers_in(decoded):
            if start <= len(before) < end and start < name_end <= end:
                return Edit(stand_in.start - len(before) + start, stand_in.end + end - name_end, decoded[start:end])
        return None


def _unless_escape(leak: Edit) -> Edit:
    """An escape stands for text that itself reads as a stand-in. In a file, that could not be told from a leak."""
    if STEM in leak.replacement.upper():
        return Edit(leak.start, leak.end, AMBIGUOUS)
    return leak


def _name(marker: str) -> str:
    """A marker without its punctuation and case."""
    return re.sub(r"\W", "", marker).lower()
