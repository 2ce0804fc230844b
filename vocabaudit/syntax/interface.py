"""What a language must say about its string literals."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from tree_sitter import Node

from ..support.text import Edit
from .literal import Literal
from .source import Source


class NoSafeFixError(Exception):
    """A literal cannot be spelt otherwise without a risk to the program. The message tells the user why."""


class Language(ABC):
    name: str
    # The types of the grammar's nodes that may hold a string's value.
    literal_types: tuple[str, ...]

    @abstractmethod
    def literals(self, node: Node, source: Source) -> Sequence[Literal]:
        """The literals that a node of one of `literal_types` is or holds: nearly always one, or none."""

    def stand_in(self, text: str) -> str:
        """The text for the grammar, in which ASCII characters that it would misread are swapped for others."""
        return text

    def joined_parts(self, node: Node, source: Source) -> Sequence[Node]:
        """The operands of a node that only joins or brackets strings, as `"a" + b` and `("a" "b")` do. Else none."""
        return ()

    @abstractmethod
    def respell(self, literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
        """The smallest edits after which the value is the same, and the source no longer spells some markers.

        Each offset, in rising order, is that of a marker's first character in the source, which lies in a plain piece.
        That character is escaped, or else the literal is split just after it. Raises NoSafeFixError.
        """

    def refuse_if_too_deep(self, source: Source) -> None:  # noqa: B027
        """Raises NoSafeFixError, and names the limit, if a parser of this language cannot go so deep."""

    def means_the_same(self, before: str, after: str) -> bool:
        """A second opinion on two versions of a file, where Python has the language's real parser."""
        return True
