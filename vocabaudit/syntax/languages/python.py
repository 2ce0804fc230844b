"""Python. A fix is an escape wherever one may stand, since formatters join split strings again."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from ...support.text import Edit
from ..interface import Language, NoSafeFixError
from ..literal import Literal, PieceKind
from ..source import Source
from .hex_escape import hex_escape
from .python_literals import FORMAT_SPEC, prefix_of, quote_of, read_format_spec, read_string, string_around
from .python_parser import CODING_COOKIE, is_same_program, is_too_deep


class Python(Language):
    r"""
    >>> from ..grammars import GRAMMARS
    >>> source = Source(r'END = r"\s*</b>"', GRAMMARS[".py"])
    >>> [literal] = Python().literals(source.nodes(("string",))[0], source)
    >>> from ...support.edits import apply
    >>> print(apply(source.text, Python().respell(literal, [source.text.index("<")], source)))
    END = "\\s*\x3c/b>"
    """

    name = "Python"
    literal_types = ("string", "format_specifier")

    def literals(self, node: Node, source: Source) -> Sequence[Literal]:
        if node.type == "format_specifier":
            return [read_format_spec(node, source)]
        return [read_string(node, source)]

    def joined_parts(self, node: Node, source: Source) -> Sequence[Node]:
        is_sum = node.type == "binary_operator" and any(child.type == "+" for child in node.children)
        if is_sum or node.type in ("concatenated_string", "parenthesized_expression"):
            return [child for child in node.named_children if not child.is_extra]
        return ()

    def respell(self, literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
        fields = list(_fields_around(literal.node, source))
        _refuse_if_spelling_is_seen(literal, fields, source)
        _refuse_if_read_in_another_encoding(offsets, source)
        if literal.kind == FORMAT_SPEC:
            if fields or "r" in prefix_of(string_around(literal.node, source), source):
                raise NoSafeFixError("the format spec of a raw or nested f-string cannot hold an escape")
            return _escape(literal, offsets, source)
        if fields and "\\" not in source.text_of(literal.node):
            return _split(literal, offsets, source)
        if "r" not in prefix_of(literal.node, source):
            return _escape(literal, offsets, source)
        if _has_neighbour_on_its_line(literal.node, source):
            return _split(literal, offsets, source)  # Were it no longer raw, a formatter would join them.
        return _give_up_raw(literal, offsets, source)

    def refuse_if_too_deep(self, source: Source) -> None:
        if is_too_deep(source.text):
            raise NoSafeFixError(
                "the file is over Python's own limit of nesting: "
                "200 brackets, 100 indents, or a few thousand operators in one expression"
            )

    def means_the_same(self, before: str, after: str) -> bool:
        return is_same_program(before, after)


def _fields_around(node: Node, source: Source) -> Iterator[Node]:
    """The `{...}` of f-strings and t-strings in whose expression a node stands, from the inside out."""
    while (field := source.enclosing(node, ("interpolation", "format_expression"))) is not None:
        spec = field.child_by_field_name("format_specifier")
        if spec is None or node.start_byte < spec.start_byte:
            yield field
        node = field


def _has_neighbour_on_its_line(string: Node, source: Source) -> bool:
    join = source.parent(string)
    return join is not None and join.type == "concatenated_string" and join.start_point.row == join.end_point.row


def _refuse_if_spelling_is_seen(literal: Literal, fields: Sequence[Node], source: Source) -> None:
    for field in fields:
        if any(child.type == "=" for child in field.children):
            raise NoSafeFixError("an f-string's {x=} prints the expression as it is spelt")
        if "t" in prefix_of(string_around(field, source), source):
            raise NoSafeFixError("a t-string gives the program its expressions as they are spelt")
    parent = source.parent(literal.node)
    if parent and parent.type == "type" and (outer := source.parent(parent)) and outer.type != "type_parameter":
        raise NoSafeFixError("type checkers refuse an escape in an annotation that is quoted as a whole")


def _refuse_if_read_in_another_encoding(offsets: Sequence[int], source: Source) -> None:
    if all(source.text[offset].isascii() for offset in offsets):
        return
    cookie = CODING_COOKIE.match(source.text)
    if cookie and not re.match(r"utf[-_]?8", cookie[1], re.IGNORECASE):
        raise NoSafeFixError("the file declares an encoding other than UTF-8, so Python may read other characters")


def _escape(literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
    # In "\<", the backslash stands for itself. It must not pair up with that of the new escape.
    after_lone_backslash = {piece.end for piece in literal.pieces if source.text[piece.start : piece.end] == "\\"}
    edits = []
    for offset in offsets:
        escape = hex_escape(source.text[offset])
        if offset in after_lone_backslash:
            escape = "\\" + escape
        edits.append(Edit(offset, offset + 1, escape))
    return edits


def _give_up_raw(literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
    """Makes an ordinary string of a raw one. A split would be shorter, but a formatter would move its parts."""
    string = literal.node
    for field in string.children:
        spec = field.child_by_field_name("format_specifier")
        if spec and "\\" in source.text_of(spec):
            raise NoSafeFixError("versions of Python disagree on a backslash in the format spec of a raw f-string")

    replacements = {literal.start + prefix_of(string, source).index("r"): ""}
    replacements |= _escaped_backslashes(literal, source)
    replacements |= {offset: hex_escape(source.text[offset]) for offset in offsets}
    return [Edit(offset, offset + 1, text) for offset, text in sorted(replacements.items())]


def _escaped_backslashes(literal: Literal, source: Source) -> dict[int, str]:
    """What replaces a raw string's backslashes, and the characters that they shield, by offset."""
    replacements = {}
    quote = quote_of(literal.node, source)
    for piece in literal.pieces:
        if piece.kind is not PieceKind.PLAIN:
            continue
        for backslashes in re.finditer(r"""\\([\\"'])?""", piece.value):
            offset = piece.start + backslashes.start()
            replacements[offset] = "\\\\"
            if backslashes[1] == "\\":
                replacements[offset + 1] = "\\\\"
            elif backslashes[1] == quote[0]:
                # Not `\"`, for which a formatter would change the string's quotes.
                replacements[offset + 1] = hex_escape(quote[0])
            elif len(quote) == 1 and source.text[offset + 1] in "\r\n":
                # A raw string keeps both the backslash and the line end that it continues over.
                replacements[offset] = "\\\\\\n\\"
    return replacements


def _split(literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
    """Needs no backslash. In an f-string's expression, no backslash may stand before Python 3.12.

    The later parts are raw, because formatters do not join a raw string to its neighbours.
    """
    quote = quote_of(literal.node, source)
    if any(source.text[offset] in (quote[0], "\\") for offset in offsets):
        raise NoSafeFixError("the string can hold no escape here, and cannot be split after a quote or a backslash")
    prefix = "r" + prefix_of(literal.node, source).replace("r", "").replace("u", "")
    return [Edit(offset + 1, offset + 1, f"{quote} {prefix}{quote}") for offset in offsets]
