"""The values of YAML's scalars."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from ..literal import Literal, Piece, PieceKind, cut_at_escapes
from ..source import Source

PLAIN = "plain scalar"
SINGLE_QUOTED = "single-quoted scalar"
DOUBLE_QUOTED = "double-quoted scalar"
BLOCK = "block scalar"

_SHORT_ESCAPES = dict(zip('0abt\tnvfre "/\\N_LP', '\0\a\b\t\t\n\v\f\r\x1b "/\\\x85\xa0\u2028\u2029', strict=True))
# A line end with the blanks around it. The look-behind keeps a long run of blanks from being tried at each one.
_FOLD = r"(?:(?<![ \t])[ \t]++|(?<=\\[ \t])[ \t]++)?\r?\n[ \t\r\n]*"
_ESCAPES = {
    PLAIN: re.compile(_FOLD),
    SINGLE_QUOTED: re.compile(f"''|{_FOLD}"),
    DOUBLE_QUOTED: re.compile(
        r'\\\r?\n[ \t\r\n]*|\\[0abt\tnvfre "/\\N_LP]'
        r"|\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|" + _FOLD
    ),
}
_HEADER = re.compile(r"(?P<indicators>[|>][-+0-9]*)[^\r\n]*")
_NEXT_LINE = re.compile(r"\r?\n(?P<spaces> *)(?P<rest>[^\r\n]*)")


@dataclass(frozen=True, slots=True)
class _Line:
    """A line of a block scalar that is not empty, without the block's indentation."""

    start: int
    text: str
    line_ends_before: int


def read_flow_scalar(node: Node, kind: str, source: Source) -> Literal:
    start, end = source.start(node), source.end(node)
    quote_width = 0 if kind == PLAIN else 1
    pieces = cut_at_escapes(source.text, start + quote_width, end - quote_width, _ESCAPES[kind], _meaning)
    return Literal(node, start, end, kind, tuple(pieces))


def _meaning(match: re.Match[str]) -> str:
    escape = match[0]
    if escape == "''":
        return "'"
    empty_lines = "\n" * (escape.count("\n") - 1)
    if not escape.startswith("\\"):
        return empty_lines or " "
    if "\n" in escape:
        return empty_lines
    return _SHORT_ESCAPES.get(escape[1]) or chr(int(escape[2:], 16))


def read_block_scalar(node: Node, source: Source) -> Literal:
    """Its pieces are by turns what stands before a line and the line itself, and last the closing line ends."""
    start = source.start(node)
    header = _HEADER.match(source.text, start)
    if header is None:
        return Literal(node, start, source.end(node), BLOCK, ())
    indicators = header["indicators"]
    lines, closing_line_ends = _block_lines(source.text, header, _parent_indentation(node, source))

    pieces = []
    end = header.end()
    previous = None
    for line in lines:
        gap = "\n" * line.line_ends_before
        if previous is None:
            gap = gap[1:]  # the header's own line end
        elif indicators[0] == ">" and previous.text[0] not in " \t" and line.text[0] not in " \t":
            gap = gap[1:] or " "
        pieces.append(Piece(end, line.start, gap, PieceKind.ESCAPE))
        end = line.start + len(line.text)
        pieces.append(Piece(line.start, end, line.text))
        previous = line

    if not lines:
        closing_line_ends = closing_line_ends - 1 if "+" in indicators else 0
    elif "+" not in indicators:
        closing_line_ends = 0 if "-" in indicators else min(closing_line_ends, 1)
    pieces.append(Piece(end, end, "\n" * closing_line_ends, PieceKind.ESCAPE))
    return Literal(node, start, end, BLOCK, tuple(pieces))


def _parent_indentation(node: Node, source: Source) -> int:
    parent = source.enclosing(node, ("block_mapping_pair", "block_sequence_item"))
    return parent.start_point.column if parent else 0


def _block_lines(text: str, header: re.Match[str], parent_indentation: int) -> tuple[list[_Line], int]:
    """The lines of a block, and the number of line ends after the last."""
    digit = header["indicators"].strip("|>+-")[:1]
    indentation = parent_indentation + int(digit) if digit else None
    lines = []
    line_ends = 0
    position = header.end()
    while line := _NEXT_LINE.match(text, position):
        line_ends += 1
        position = line.end()
        spaces = len(line["spaces"])
        if indentation is None and line["rest"]:
            indentation = max(spaces, parent_indentation + 1)
        if indentation is None or (spaces <= indentation and not line["rest"]):
            continue
        if spaces < indentation:
            break
        start = line.start("spaces") + indentation
        lines.append(_Line(start, text[start:position], line_ends))
        line_ends = 0
    return lines, line_ends
