"""Asks Python's own parser whether two versions of a file are the same program."""

import ast
import re
import string
import symtable
import warnings
from collections.abc import Iterator
from functools import lru_cache

from ..grammars import GRAMMARS
from ..source import Source
from .python_literals import prefix_of, string_around

CODING_COOKIE = re.compile(r"(?:[^\n]*\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")
_STRING_OR_COMMENT = re.compile(
    r'("""(?:[^"\\]++|\\.|"(?!""))*+"""|"(?:[^"\\\n]++|\\\r?.)*+"'
    r"|'''(?:[^'\\]++|\\.|'(?!''))*+'''|'(?:[^'\\\n]++|\\\r?.)*+'"
    r"|#[^\r\n]*)",
    re.DOTALL,
)
_PARSER_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
_TOO_DEEP = re.compile("too many (nested|levels of indentation)")


def is_too_deep(text: str) -> bool:
    """
    >>> is_too_deep("[" * 200 + "]" * 200), is_too_deep("[" * 201 + "]" * 201), is_too_deep("[")
    (False, True, False)
    """
    error = _error_in(text)
    if isinstance(error, SyntaxError):
        return _TOO_DEEP.match(error.msg) is not None
    return isinstance(error, RecursionError | MemoryError)  # the second is how the parser says that its stack is full


@lru_cache(maxsize=1)
def _error_in(text: str) -> Exception | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            symtable.symtable(text.removeprefix("\ufeff"), "<file>", "exec")  # the quickest way to parse it
    except _PARSER_ERRORS as error:
        return error
    return None


def is_same_program(before: str, after: str) -> bool:
    r"""
    >>> is_same_program(r'x = r"<"', r'x = "\x3c"'), is_same_program(r'x = r"<"', r'x = r"\x3c"')
    (True, False)
    """
    if error := _error_in(before):
        return isinstance(error, SyntaxError) and _is_newer_syntax(before, error.lineno or 0)
    with warnings.catch_warnings(action="ignore"):  # such as those of an unknown escape
        # The trees of two whole files take several times as long as all the rest of a fix.
        if not CODING_COOKIE.match(before) and _differ_only_in_spelling(before, after):
            return True
        return _have_same_tree(before, after)


def _have_same_tree(before: str, after: str) -> bool:
    try:
        # As bytes, so that a coding cookie counts.
        return list(_flattened(ast.parse(before.encode()))) == list(_flattened(ast.parse(after.encode())))
    except _PARSER_ERRORS:
        return False


def _flattened(tree: ast.AST) -> Iterator[object]:
    """All that `ast.dump` shows. That recurses, and so fails on a sum that Python still compiles."""
    waiting: list[object] = [tree]
    while waiting:
        part = waiting.pop()
        if isinstance(part, ast.AST):
            yield type(part)
            waiting += [value for _, value in ast.iter_fields(part)]
        elif isinstance(part, list):
            yield len(part)
            waiting += part
        else:
            yield type(part), part


def _differ_only_in_spelling(before: str, after: str) -> bool:
    """Whether the code between the strings and comments is the same, and each changed string has the same tree."""
    old, new = _STRING_OR_COMMENT.split(before), _STRING_OR_COMMENT.split(after)
    if len(old) != len(new) or old[-1] != new[-1]:
        return False
    for index in range(1, len(old), 2):
        old_code, new_code = old[index - 1], new[index - 1]
        if old_code == new_code and old[index] == new[index]:
            continue
        shared = old_code.rstrip(string.ascii_letters)  # all but the string's prefix
        if shared != new_code.rstrip(string.ascii_letters):
            return False
        if not _have_same_tree(old_code[len(shared) :] + old[index], new_code[len(shared) :] + new[index]):
            return False
    return True


def _is_newer_syntax(text: str, line: int) -> bool:
    """Whether a line that this Python refuses may be meant for a later one. If so, it has no opinion on the file."""
    source = Source(text, GRAMMARS[".py"])
    places = source.nodes(("type_alias_statement", "type_parameter"))
    places += [string_around(field, source) for field in source.nodes(("interpolation",))]
    places += [node for node in source.nodes(("string",)) if "t" in prefix_of(node, source)]
    places += [clause.children[0] for clause in source.nodes(("except_clause",))]  # `except A, B:`
    return any(place.start_point.row <= line - 1 <= place.end_point.row for place in places)
