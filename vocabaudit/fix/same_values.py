"""Compares all strings of a file before and after some edits.

Reading a value is slow. So it is read only near an edit, and every other literal must be spelt as it was.
"""

from bisect import bisect_left
from collections.abc import Sequence

from tree_sitter import Node

from ..support.text import Edit, Span
from ..syntax.interface import Language
from ..syntax.source import Source
from ..syntax.values import values_of


class LiteralNodes:
    """The nodes of a file that may hold strings."""

    def __init__(self, language: Language, source: Source) -> None:
        self._language = language
        self._source = source
        nodes = source.nodes(language.literal_types)
        self._spans = {node: Span(source.start(node), source.end(node)) for node in nodes}

    def touching(self, places: Sequence[Span]) -> list[Node]:
        """Those that overlap or adjoin one of the places, which are in order and do not overlap."""
        ends = [place.end for place in places]
        found = []
        for node, span in self._spans.items():
            nearest = bisect_left(ends, span.start)
            if nearest < len(places) and places[nearest].start <= span.end:
                found.append(node)
        return found

    def strings(self, edited: Sequence[Span]) -> tuple[list[str], list[tuple[str, str]]]:
        """The values at the edited places, and the type and the spelling of each literal that is no part of those."""
        touched = self.touching(edited)
        values = values_of(touched, self._language, self._source)
        read = {*touched, *(literal.node for value in values for literal in value.literals)}
        others = []
        spelt_to = 0  # a literal within another is spelt out only once
        for node, span in self._spans.items():
            if node not in read:
                others.append((node.type, self._source.text[max(span.start, spelt_to) : span.end]))
                spelt_to = max(spelt_to, span.end)
        return [value.text for value in values], others


def have_same_values(before: LiteralNodes, after: LiteralNodes, edits: Sequence[Edit]) -> bool:
    old_places = [Span(edit.start, edit.end) for edit in edits]
    new_places = []
    growth = 0
    for start, end, replacement in edits:
        new_places.append(Span(start + growth, start + growth + len(replacement)))
        growth += len(replacement) - (end - start)
    return before.strings(old_places) == after.strings(new_places)
