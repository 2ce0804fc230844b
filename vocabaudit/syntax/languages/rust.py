"""Rust's strings and characters, with their raw, byte and C kinds."""

import re
import sys
from collections.abc import Sequence

from tree_sitter import Node

from ...support.text import Edit
from ..interface import Language
from ..literal import Literal, cut_at_escapes
from ..source import Source
from .rust_macros import macro_name, refuse_if_spelling_is_seen

_OPENING = re.compile(r"""(?P<prefix>[bc]?)(?P<raw>r(?P<hashes>#*))?(?P<quote>["'])""")
_PREFIXES = {"": "", "b": "byte ", "c": "C "}
_ESCAPE = re.compile(
    r"""
      (?P<bytes>(?:\\x[0-9a-fA-F]{2})+)
    | \\u\{(?P<code>(?:[0-9a-fA-F]_*){1,6})\}
    | \\(?P<letter>[nrt0\\'"])
    | \\\r?\n[ \t\r\n]*  # a line continuation
    | \r(?=\n)
    """,
    re.VERBOSE,
)
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}
# The compiler reads CRLF as LF, in raw strings too.
_RETURN_BEFORE_NEWLINE = re.compile(r"\r(?=\n)")
_COMMENTS = ("line_comment", "block_comment")
_COPYING_METHODS = ("to_owned", "to_string")


class Rust(Language):
    name = "Rust"
    literal_types = ("string_literal", "raw_string_literal", "char_literal")

    def literals(self, node: Node, source: Source) -> Sequence[Literal]:
        r"""
        >>> from . import parse
        >>> source = parse(".rs", r'const A: [&str; 2] = ["\x3c\u{2581}", r#""\x3c"#];')
        >>> [Rust().literals(node, source)[0].value for node in source.nodes(Rust.literal_types)]
        ['<▁', '"\\x3c']
        """
        start, end = source.start(node), source.end(node)
        opening = _OPENING.match(source.text, start, end)
        if opening is None:
            return ()
        kind = _PREFIXES[opening["prefix"]] + ("string" if opening["quote"] == '"' else "character")
        if opening["raw"]:
            closing = end - 1 - len(opening["hashes"])
            pieces = cut_at_escapes(source.text, opening.end(), closing, _RETURN_BEFORE_NEWLINE, lambda match: "")
            return [Literal(node, start, end, f"raw {kind}", tuple(pieces))]
        pieces = cut_at_escapes(source.text, opening.end(), end - 1, _ESCAPE, _meaning)
        return [Literal(node, start, end, kind, tuple(pieces))]

    def joined_parts(self, node: Node, source: Source) -> Sequence[Node]:
        """Knows `concat!("a", "b")` and `"a".to_owned() + "b"`."""
        if not _joins(node, source):
            return ()
        parts = [child for child in node.named_children if child.type not in _COMMENTS]
        if node.type == "token_tree":
            # A nested `concat!` is a name and a token tree, of which only the tree holds strings.
            return [part for part in parts if part.type != "identifier" or source.text_of(part) != "concat"]
        if node.type == "macro_invocation":
            return parts[-1:]
        if node.type in ("call_expression", "field_expression"):
            return parts[:1]
        return parts

    def respell(self, literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
        """The literal stays one token, as a pattern, an attribute and a format string with captures all require."""
        refuse_if_spelling_is_seen(literal.node, source)
        edits = {offset: Edit(offset, offset + 1, _escape(source.text[offset])) for offset in offsets}
        if literal.node.type == "raw_string_literal":
            edits = {edit.start: edit for edit in _make_ordinary(literal, source.text)} | edits
        return sorted(edits.values())


def _meaning(escape: re.Match[str]) -> str:
    if escape["bytes"]:
        return bytes.fromhex(escape["bytes"].replace(r"\x", "")).decode(errors="surrogateescape")
    if escape["code"]:
        code = int(escape["code"].replace("_", ""), 16)
        return chr(code) if code <= sys.maxunicode else escape.group()
    if letter := escape["letter"]:
        return _LETTERS.get(letter, letter)
    return ""


def _escape(character: str) -> str:
    r"""
    >>> print(_escape("<"), _escape("▁"))
    \x3c \u{2581}
    """
    code = ord(character)
    return rf"\x{code:02x}" if character.isascii() else rf"\u{{{code:x}}}"


def _make_ordinary(raw: Literal, text: str) -> list[Edit]:
    """Turns `br#"a"b"#` into `b"a\\"b"`. Line breaks stay, since any string may span lines."""
    content_start, content_end = raw.pieces[0].start, raw.pieces[-1].end
    edits = [Edit(text.index("r", raw.start), content_start, '"')]
    for offset in range(content_start, content_end):
        if text[offset] in '\\"':
            edits.append(Edit(offset, offset + 1, "\\" + text[offset]))
    if text[raw.end - 1] == "#":
        edits.append(Edit(content_end, raw.end, '"'))
    return edits


def _joins(node: Node, source: Source) -> bool:
    match node.type:
        case "parenthesized_expression":
            return True
        case "binary_expression":
            return _field_text(node, "operator", source) == "+"
        case "macro_invocation":
            return macro_name(node.children[-1], source) == "concat"
        case "token_tree":
            return macro_name(node, source) == "concat"
        case "field_expression":
            return _field_text(node, "field", source) in _COPYING_METHODS
        case "call_expression":
            function = node.children[0]
            return function.type == "field_expression" and _joins(function, source)
    return False


def _field_text(node: Node, field: str, source: Source) -> str | None:
    child = node.child_by_field_name(field)
    return source.text_of(child) if child else None
