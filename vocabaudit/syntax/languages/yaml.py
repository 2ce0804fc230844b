"""YAML. Only its double-quoted scalars have escapes, so a fix makes one of any other scalar."""

import re
from collections.abc import Sequence
from collections.abc import Set as AbstractSet

from tree_sitter import Node

from ...support.text import Edit
from ..interface import Language, NoSafeFixError
from ..literal import Literal, Piece, PieceKind
from ..source import Source
from .hex_escape import hex_escape
from .nesting import refuse_deep_nesting
from .yaml_literals import BLOCK, DOUBLE_QUOTED, PLAIN, SINGLE_QUOTED, read_block_scalar, read_flow_scalar

_FLOW_KINDS = {"string_scalar": PLAIN, "single_quote_scalar": SINGLE_QUOTED, "double_quote_scalar": DOUBLE_QUOTED}
_NEEDS_ESCAPE = {"\\": "\\\\", '"': '\\"'}
_MAX_INDENTS = 200  # the grammar's scanner crashes at 254
_LINE_START = re.compile(r"^ *+(?:[-?:] ++)*+(?=[^\s#])", re.MULTILINE)


class Yaml(Language):
    name = "YAML"
    literal_types = (*_FLOW_KINDS, "block_scalar")

    def literals(self, node: Node, source: Source) -> Sequence[Literal]:
        if node.type == "block_scalar":
            return [read_block_scalar(node, source)]
        return [read_flow_scalar(node, _FLOW_KINDS[node.type], source)]

    def respell(self, literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
        if literal.kind == DOUBLE_QUOTED:
            return [Edit(offset, offset + 1, hex_escape(source.text[offset])) for offset in offsets]
        marked = set(offsets)
        if literal.kind == BLOCK:
            return [_quote_block(literal, marked, source)]
        # Lines are folded alike in all three kinds, so they stay as they are.
        parts = [
            _escaped(piece, marked)
            if piece.kind is PieceKind.PLAIN
            else source.text[piece.start : piece.end].replace("''", "'")
            for piece in literal.pieces
        ]
        return [Edit(literal.start, literal.end, '"' + "".join(parts) + '"')]

    def refuse_if_too_deep(self, source: Source) -> None:
        if _is_indented_too_deeply(source.text):  # asked before the text is parsed
            raise NoSafeFixError(f"the file is over the limit of {_MAX_INDENTS} levels of indentation")
        refuse_deep_nesting(source, ("flow_sequence", "flow_mapping", "block_sequence", "block_mapping"))

    def means_the_same(self, before: str, after: str) -> bool:
        import yaml  # It is slow to import, and most runs meet no YAML.

        try:
            return _events(before) == _events(after)
        except yaml.YAMLError:
            return False


def _is_indented_too_deeply(text: str) -> bool:
    levels: list[tuple[int, bool]] = []  # the column of each, and whether it is a list, which may share its key's
    for line in _LINE_START.finditer(text):
        start = line.group()
        opened = [(sign.start(), sign.group() == "-") for sign in re.finditer(r"\S", start)]
        opened.append((len(start), text[line.end()] == "-"))
        while levels and levels[-1] >= opened[0]:
            levels.pop()
        levels += opened
        if len(levels) > _MAX_INDENTS:
            return True
    return False


def _escaped(piece: Piece, marked: AbstractSet[int]) -> str:
    return "".join(
        hex_escape(character) if offset in marked else _NEEDS_ESCAPE.get(character, character)
        for offset, character in enumerate(piece.value, piece.start)
    )


def _line_ends(piece: Piece) -> str:
    return piece.value.replace("\n", "\\n")


def _quote_block(literal: Literal, marked: AbstractSet[int], source: Source) -> Edit:
    r"""Each line of the block stays a line:

    prompt: |     ->     prompt: "\x3cb>\n\
      <b>                  Hello\n"
      Hello
    """
    before_first_line, *pieces, closing = literal.pieces
    margin = source.text[before_first_line.start : before_first_line.end]
    line_end = "\r\n" if margin.startswith("\r") else "\n"
    next_line = line_end + margin.rpartition("\n")[2]

    parts = [_line_ends(before_first_line)]
    for piece in pieces:
        if piece.kind is PieceKind.ESCAPE:
            parts.append(_line_ends(piece) + "\\" + next_line)
        elif piece.value[0] in " \t" and piece.start not in marked:
            parts.append("\\" + _escaped(piece, marked))  # or else it would count as indentation
        else:
            parts.append(_escaped(piece, marked))
    parts.append(_line_ends(closing))
    quoted = '"' + "".join(parts) + '"'

    _, hash_sign, comment = source.text[literal.start : before_first_line.start].partition("#")
    if hash_sign:
        return Edit(literal.start, literal.end, hash_sign + comment + next_line + quoted)
    return Edit(literal.start, literal.end, quoted)


def _events(text: str) -> list[object]:
    """All that a loader is told but the scalars' styles. Nothing is built, so any tag will do and no alias grows."""
    import yaml

    resolver = yaml.resolver.Resolver()
    events: list[object] = []
    for event in yaml.parse(text, yaml.SafeLoader):
        tag = getattr(event, "tag", None)
        if isinstance(event, yaml.ScalarEvent) and tag in (None, "!"):
            tag = resolver.resolve(yaml.ScalarNode, event.value, event.implicit)  # type: ignore[no-untyped-call]
        events.append((type(event), tag, getattr(event, "anchor", None), getattr(event, "value", None)))
    return events
