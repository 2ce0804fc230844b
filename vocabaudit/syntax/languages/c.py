"""C and C++. A character is escaped in octal or by its universal name, and a raw string is split."""

import re
import sys
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from tree_sitter import Node

from ...support.text import Edit, apply
from ..interface import Language, NoSafeFixError
from ..literal import Literal, Piece, PieceKind, cut_at_escapes
from ..source import Source
from .c_like import CONTROL_ESCAPES, join_surrogates, operands_of_sum
from .c_tokens import Quoted, Tokens

# A backslash at the end of a line joins the lines before anything else is read, even in the middle of an escape.
_SPLICE = r"(?:\\\r?\n)"
_HEX_DIGIT = rf"(?:{_SPLICE}*+[0-9a-fA-F])"
_ESCAPE = re.compile(
    rf"""{_SPLICE} | \\{_SPLICE}*+ (?:
        [xouN]\{{[\w -]+\}} | x{_HEX_DIGIT}+ | u{_HEX_DIGIT}{{4}} | U{_HEX_DIGIT}{{8}}
        | [0-7](?:{_SPLICE}*+[0-7]){{0,2}} | . )""",
    re.VERBOSE | re.DOTALL,
)
_LINE_END = re.compile(r"\r\n?")
_TRIGRAPH = re.compile(r"\?\?[=/'()!<>-]")
_BLANK = re.compile(rf"(?:\s|{_SPLICE})*")
_LINKAGE_GUARD = re.compile(
    r"""(?P<condition> \#[ \t]*(?:ifdef[ \t]+__cplusplus|if[ \t]+defined[ \t(]*__cplusplus[ \t]*+\)?) )
        (?P<brace> \s+ (?:extern\s+"C"\s*\{|\}) (?:[ \t]*/[/*].*+)? \s++ )
        (?P<end> \#[ \t]*endif )""",
    re.VERBOSE,
)
_FIRST_UNIVERSAL_NAME = 0xA0  # C forbids \u for the characters before it
_LAST_BYTE = 0xFF
_LAST_SHORT_NAME = 0xFFFF


class C(Language):
    name = "C"
    literal_types: tuple[str, ...] = ("string_literal", "char_literal", "preproc_arg")

    def literals(self, node: Node, source: Source) -> Sequence[Literal]:
        # The body of a macro is one node, so strings that stand side by side there are joined here.
        runs: list[list[Quoted]] = []
        for quoted in _tokens(source.text).between(source.start(node), source.end(node)):
            if runs and _BLANK.fullmatch(source.text, runs[-1][-1].end, quoted.start):
                runs[-1].append(quoted)
            else:
                runs.append([quoted])
        return [_literal(node, run, source.text) for run in runs]

    def stand_in(self, text: str) -> str:
        # The grammar takes `/*` in a macro's string for a comment, and does not know a splice with CRLF in a string.
        edits = []
        for quoted in _tokens(text).between(0, len(text)):
            spelling = text[quoted.start : quoted.end]
            edits.append(Edit(quoted.start, quoted.end, spelling.replace("/", "_").replace("\\\r\n", "\\\n_")))
        return _LINKAGE_GUARD.sub(_without_condition, apply(text, edits))

    def joined_parts(self, node: Node, source: Source) -> Sequence[Node]:
        if node.type == "concatenated_string":
            return [child for child in node.named_children if not child.is_extra]
        if node.type == "user_defined_literal" and source.text_of(node.children[-1]) in ("s", "sv"):
            return node.children[:1]
        return operands_of_sum(node)

    def respell(self, literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
        tokens = _tokens(source.text)
        edits = []
        for quoted in tokens.between(literal.start, literal.end):
            inside = offsets[bisect_left(offsets, quoted.start) : bisect_left(offsets, quoted.end)]
            if not inside:
                continue
            if reason := tokens.why_spelling_matters(quoted) or self._doubt(quoted, source.text):
                raise NoSafeFixError(reason)
            for offset in inside:
                if quoted.is_raw:
                    edits.append(_split(quoted, offset, source.text))
                else:
                    edits.append(Edit(offset, offset + 1, _escaped(source.text[offset])))
        return edits

    def _doubt(self, quoted: Quoted, text: str) -> str | None:
        spelling = text[quoted.start : quoted.end]
        if quoted.is_raw:
            return "only some C compilers know raw strings" if self.name == "C" else None
        if _TRIGRAPH.search(spelling):
            return "it holds a trigraph, such as ??/, whose meaning depends on the compiler's flags"
        if spelling.startswith("'"):
            return "the value of a character constant of several bytes depends on the compiler"
        return None


class Cpp(C):
    name = "C++"
    literal_types = (*C.literal_types, "raw_string_literal")


@lru_cache(maxsize=2)  # two versions of a file are compared
def _tokens(text: str) -> Tokens:
    return Tokens(text)


def _without_condition(guard: re.Match[str]) -> str:
    """Headers open and close `extern "C" {` under two separate conditions, whereas the grammar needs them nested."""
    return " " * len(guard["condition"]) + guard["brace"] + " " * len(guard["end"])


def _literal(node: Node, run: Sequence[Quoted], text: str) -> Literal:
    pieces: list[Piece] = []
    for quoted in run:
        pieces += _pieces(quoted, text)
    kind = "raw string" if run[0].is_raw else "string"
    return Literal(node, run[0].start, run[-1].end, kind, tuple(pieces))


def _pieces(quoted: Quoted, text: str) -> list[Piece]:
    if quoted.is_raw:
        start = text.index("(", quoted.quote) + 1
        return cut_at_escapes(text, start, quoted.end - (start - quoted.quote), _LINE_END, lambda match: "\n")
    start, end = quoted.quote + 1, quoted.end - 1
    if quoted.directive == "include":
        return [Piece(start, end, text[start:end])]
    is_wide = text[quoted.start : quoted.quote] in ("L", "u", "U")
    pieces = cut_at_escapes(text, start, end, _ESCAPE, lambda match: _meaning(match.group(), is_wide))
    return join_surrogates(pieces) if is_wide else _join_bytes(pieces)


def _meaning(escape: str, is_wide: bool) -> str:
    r"""A byte past ASCII is given as `surrogateescape` gives it.

    >>> [_meaning(escape, is_wide=False) for escape in (r"\074", r"\x0003c", r"\u{3c}", r"\?", r"\xe2")]
    ['<', '<', '<', '?', '\udce2']
    """
    body = re.sub(_SPLICE, "", escape)[1:]
    try:
        if body.startswith("N{"):
            return unicodedata.lookup(body[2:-1])
        if body[:1].isdigit():
            number = int(body, 8)
        elif len(body) > 1:
            number = int(body[1:].strip("{}"), 8 if body[0] == "o" else 16)
        else:
            return CONTROL_ESCAPES.get(body, body)
    except (KeyError, ValueError):
        return escape  # no compiler takes it
    if is_wide or body[0] in "uU":
        return chr(number) if number <= sys.maxunicode else escape
    return bytes([number & _LAST_BYTE]).decode(errors="surrogateescape")


def _join_bytes(pieces: list[Piece]) -> list[Piece]:
    """Makes one piece of each run of escapes, so that the bytes of one character are read together."""
    joined = []
    for kind, group in groupby(pieces, key=lambda piece: piece.kind):
        run = list(group)
        value = "".join(piece.value for piece in run)
        if kind is PieceKind.ESCAPE:
            value = re.sub("[\udc80-\udcff]+", _as_utf8, value)
        joined.append(Piece(run[0].start, run[-1].end, value, kind))
    return joined


def _as_utf8(escaped_bytes: re.Match[str]) -> str:
    return escaped_bytes.group().encode(errors="surrogateescape").decode(errors="surrogateescape")


def _escaped(character: str) -> str:
    r"""Octal ends after three digits, whereas `\x` would swallow the `e` of `<eos>`.

    >>> print(_escaped("<"), _escaped("▁"))
    \074 \u2581
    """
    number = ord(character)
    if character.isascii():
        return f"\\{number:03o}"
    if number < _FIRST_UNIVERSAL_NAME:
        raise NoSafeFixError(f"C has no escape for U+{number:04X} that suits both narrow and wide strings")
    return f"\\u{number:04x}" if number <= _LAST_SHORT_NAME else f"\\U{number:08x}"


def _split(raw: Quoted, offset: int, text: str) -> Edit:
    """Ends a raw string and starts another, which the compiler joins to it."""
    opening = text[raw.start : text.index("(", raw.quote) + 1]
    delimiter = opening.partition('"')[2].removesuffix("(")
    closing = f'){delimiter}"'
    character = text[offset]
    if character.isascii():
        return Edit(offset + 1, offset + 1, f"{closing} {opening}")
    # This character may be a whole marker, which no split would hide.
    prefix = opening.partition("R")[0]
    return Edit(offset, offset + 1, f'{closing} {prefix}"{_escaped(character)}" {opening}')
