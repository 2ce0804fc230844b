"""What a language must say about its string literals, and the parts that several languages share."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto

from tree_sitter import Node

from ..support.text import Edit
from .source import Source

# Stands in a value for what is computed when the program runs, such as the `{name}` of an f-string.
HOLE = "\ufffc"

CONTROL_ESCAPES = {"a": "\a", "b": "\b", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")

_LAST_OF_TWO_DIGITS = 0xFF
_LAST_OF_FOUR_DIGITS = 0xFFFF

# Of JSON, YAML and TOML, whose parsers recurse or slow down with each level.
MAX_NESTING = 1000
_FRAMES_FOR_A_LEVEL = 4  # tomllib takes three for an inline table


class PieceKind(Enum):
    PLAIN = auto()  # it stands for itself, character by character
    ESCAPE = auto()  # it stands for other text, as `\n` or a doubled quote does, or for none, as stripped indentation
    HOLE = auto()


@dataclass(frozen=True, slots=True)
class Piece:
    """A stretch of a literal's source, and what it adds to the value.

    Where escapes give bytes, a run of them is one piece, read as UTF-8 with `surrogateescape`.
    """

    start: int
    end: int
    value: str
    kind: PieceKind = PieceKind.PLAIN


@dataclass(frozen=True, slots=True)
class Literal:
    """`start` and `end` take in its prefix and its quotes. `kind` is the language's own word, such as "raw string"."""

    node: Node
    start: int
    end: int
    kind: str
    pieces: tuple[Piece, ...]

    @property
    def value(self) -> str:
        return "".join(piece.value for piece in self.pieces)


class NoSafeFixError(Exception):
    """A literal cannot be spelt otherwise without a risk to the program. The message tells the user why."""


class Language(ABC):
    name: str
    # The types of the grammar's nodes that may hold a string's value.
    literal_types: tuple[str, ...]

    @abstractmethod
    def literals(self, node: Node, source: Source) -> Sequence[Literal]:
        """The literals that a node of one of `literal_types` is or holds: nearly always one, or none."""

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


def cut_at_escapes(
    text: str, start: int, end: int, escape: re.Pattern[str], meaning: Callable[[re.Match[str]], str]
) -> list[Piece]:
    r"""The pieces of `text[start:end]`, given a language's pattern for an escape and what one means.

    >>> pieces = cut_at_escapes(r'"a\tb"', 1, 5, re.compile(r"\\t"), lambda match: "\t")
    >>> [piece.value for piece in pieces]
    ['a', '\t', 'b']
    """
    pieces = []
    done = start
    for match in escape.finditer(text, start, end):
        if match.start() > done:
            pieces.append(Piece(done, match.start(), text[done : match.start()]))
        pieces.append(Piece(match.start(), match.end(), meaning(match), PieceKind.ESCAPE))
        done = match.end()
    if done < end:
        pieces.append(Piece(done, end, text[done:end]))
    return pieces


def operands_of_sum(node: Node) -> Sequence[Node]:
    """Those of `a + b` or of `(a)`. Any other node has none."""
    if node.type not in ("binary_expression", "parenthesized_expression"):
        return ()
    if node.type == "binary_expression" and not any(child.type == "+" for child in node.children):
        return ()
    return [child for child in node.named_children if not child.is_extra]


def utf16_escape(character: str) -> str:
    r"""
    >>> print(utf16_escape("<"), utf16_escape("🙂"))
    \u003c \ud83d\ude42
    """
    units = character.encode("utf-16-be").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units)


def join_surrogates(pieces: Iterable[Piece]) -> list[Piece]:
    """Makes one piece of two escapes that are the halves of a character in UTF-16."""
    joined: list[Piece] = []
    for piece in pieces:
        if joined and _SURROGATE_PAIR.fullmatch(pair := joined[-1].value + piece.value):
            character = pair.encode("utf-16", "surrogatepass").decode("utf-16")
            joined[-1] = Piece(joined[-1].start, piece.end, character, PieceKind.ESCAPE)
        else:
            joined.append(piece)
    return joined


def hex_escape(character: str) -> str:
    r"""
    >>> print(hex_escape("<"), hex_escape("▁"), hex_escape("😀"))
    \x3c \u2581 \U0001f600
    """
    code = ord(character)
    return f"\\x{code:02x}" if code <= _LAST_OF_TWO_DIGITS else code_point_escape(character)


def code_point_escape(character: str) -> str:
    r"""
    >>> print(code_point_escape("<"), code_point_escape("😀"))
    \u003c \U0001f600
    """
    code = ord(character)
    return f"\\u{code:04x}" if code <= _LAST_OF_FOUR_DIGITS else f"\\U{code:08x}"


def refuse_deep_nesting(source: Source, containers: tuple[str, ...]) -> None:
    """`containers` are the types of the nodes that each make a level."""
    waiting = [(source.root, 0)]
    while waiting:
        node, depth = waiting.pop()
        depth += node.type in containers
        if depth > MAX_NESTING:
            raise NoSafeFixError(f"the file is over the limit of {MAX_NESTING:,} levels of nesting")
        waiting += [(child, depth) for child in node.children if depth + child.descendant_count > MAX_NESTING]


@contextmanager
def room_to_recurse() -> Iterator[None]:
    """Lets a parser reach MAX_NESTING. The setting is the whole process's, which is a worker with one thread."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(usual + _FRAMES_FOR_A_LEVEL * MAX_NESTING)
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)
