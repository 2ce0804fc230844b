"""Reads a line of gitignore syntax as git does, and turns it into a regular expression.

Git compares bytes, so `?` does not match `é`, which has two. The expressions are therefore for bytes too.

On a pattern such as `*a*a*a*a*b`, a plain translation would try every way to share a name out among the stars, which
takes exponential time. But the earliest place where the text between two stars fits is always as good as any later
one. So that text goes into an atomic group, `(?>...)`, which the engine never enters again.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

_SLASH = ord("/")
_STAR = b"[^/]*"
_FOLDERS = b"(?:[^/]*+/)*"
_NOTHING = b"(?!)"
_NAMED_CLASSES = {
    b"alnum": b"0-9A-Za-z",
    b"alpha": b"A-Za-z",
    b"blank": rb" \t",
    b"cntrl": rb"\x00-\x1f\x7f",
    b"digit": b"0-9",
    b"graph": b"!-~",
    b"lower": b"a-z",
    b"print": b" -~",
    b"punct": rb"!-/:-@\[-`{-~",
    b"space": rb" \t\n\r",
    b"upper": b"A-Z",
    b"xdigit": b"0-9A-Fa-f",
}
_NAMED_CLASS = re.compile(rb"\[:([^]]{0,100}):\]")
_STARS = re.compile(rb"\*+")


@dataclass(frozen=True, slots=True)
class Rule:
    """One line. If it `is_anchored`, its expression is for the whole path, and else for the last name in the path."""

    expression: bytes
    is_negated: bool
    is_anchored: bool
    is_for_folders: bool


class Rules:
    """Rules in their order. Neighbours with the same sign share their expressions, which saves time on each path.

    >>> rules = Rules([parse_rule("docs/**"), parse_rule("!*.md")])
    >>> rules.cover(b"docs/", b"a.txt"), rules.cover(b"docs/", b"a.md")
    (True, False)
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._last_first = []
        for is_negated, group in groupby(reversed(rules), key=lambda rule: rule.is_negated):
            neighbours = list(group)
            for_name = _any_of([rule for rule in neighbours if not rule.is_anchored])
            for_path = _any_of([rule for rule in neighbours if rule.is_anchored])
            self._last_first.append((is_negated, for_name, for_path))

    def cover(self, prefix: bytes, name: bytes) -> bool:
        """Whether the last rule that matches this very path is one without `!`."""
        for is_negated, for_name, for_path in self._last_first:
            if for_name.fullmatch(name) or for_path.fullmatch(prefix + name):
                return not is_negated
        return False


def _any_of(rules: Sequence[Rule]) -> re.Pattern[bytes]:
    return re.compile(b"|".join(rule.expression for rule in rules) or _NOTHING)


class _MalformedError(Exception):
    """The pattern has an open bracket, an unknown class or a backslash at its end. To git it matches nothing."""


def parse_rule(line: str) -> Rule:
    """The rule of a line. That of a comment matches nothing.

    >>> parse_rule("!/a*/")
    Rule(expression=b'a[^/]*', is_negated=True, is_anchored=True, is_for_folders=True)
    """
    pattern = os.fsencode(_without_trailing_spaces(line).removeprefix("!"))
    if pattern.startswith(b"./"):  # git would never match "./a", so it is read as "/a"
        pattern = pattern.removeprefix(b".")
    is_for_folders = pattern.endswith(b"/")
    pattern = pattern.removesuffix(b"/")
    try:
        expression = _NOTHING if line.startswith("#") else _join(_parts(pattern.removeprefix(b"/")))
    except _MalformedError:
        expression = _NOTHING
    return Rule(expression, line.startswith("!"), b"/" in pattern, is_for_folders)


def _without_trailing_spaces(line: str) -> str:
    """A space after a backslash stays."""
    stripped = line.rstrip(" ")
    backslashes = len(stripped) - len(stripped.rstrip("\\"))
    return line[: len(stripped) + backslashes % 2]


def _parts(pattern: bytes) -> list[bytes]:
    """An expression for each character, class and wildcard of the pattern."""
    parts = []
    position = 0
    while position < len(pattern):
        if stars := _STARS.match(pattern, position):
            # In `a**/b` the two stars are one, as in git 2.56. Git 2.39 lets them cross folders.
            is_double = len(stars[0]) > 1 and (position == 0 or pattern[position - 1] == _SLASH)
            position = stars.end()
            if is_double and position == len(pattern):
                parts += [_FOLDERS, _STAR]
            elif is_double and pattern.startswith(b"/", position):
                parts.append(_FOLDERS)
                position += 1
            elif is_double and pattern.startswith(b"\\/", position):  # the escaped slash must be in the path
                parts += [_STAR, b"/", _FOLDERS]
                position += 2
            else:
                parts.append(_STAR)
        elif pattern.startswith(b"?", position):
            parts.append(b"[^/]")
            position += 1
        elif pattern.startswith(b"[", position):
            expression, position = _bracket(pattern, position + 1)
            parts.append(expression)
        else:
            byte, position = _literal(pattern, position)
            parts.append(re.escape(bytes([byte])))
    return parts


def _literal(pattern: bytes, position: int) -> tuple[int, int]:
    """The byte at this position, or the one that a backslash there escapes, and the position after it."""
    if pattern.startswith(b"\\", position):
        position += 1
    if position >= len(pattern):
        raise _MalformedError
    return pattern[position], position + 1


def _bracket(pattern: bytes, position: int) -> tuple[bytes, int]:
    """The expression for a class such as `[!a-c]`, whose inside starts at this position, and the position after it."""
    is_negated = pattern.startswith((b"!", b"^"), position)
    if is_negated:
        position += 1
    members: list[bytes] = []
    while not (members and pattern.startswith(b"]", position)):  # as the first member, "]" stands for itself
        if named := _NAMED_CLASS.match(pattern, position):
            if named[1] not in _NAMED_CLASSES:
                raise _MalformedError
            members.append(_NAMED_CLASSES[named[1]])
            position = named.end()
            continue
        low, position = _literal(pattern, position)
        high = low
        if pattern.startswith(b"-", position) and not pattern.startswith(b"-]", position):
            high, position = _literal(pattern, position + 1)
        members.append(rb"\x%02x-\x%02x" % (low, max(low, high)))  # to git, [z-a] holds z alone
    opening = b"(?!/)[^" if is_negated else b"(?!/)["
    return opening + b"".join(members) + b"]", position + 1


def _join(parts: list[bytes]) -> bytes:
    """One expression for all the parts. What lies between two `**` is matched at its earliest place too."""
    stretches = []
    for stretch in _split(parts, _FOLDERS):
        names = [_earliest([b"".join(run) for run in _split(name, _STAR)], _STAR) for name in _split(stretch, b"/")]
        stretches.append(b"/".join(names))
    return _earliest(stretches, _FOLDERS)


def _split(parts: list[bytes], separator: bytes) -> list[list[bytes]]:
    runs: list[list[bytes]] = [[]]
    for part in parts:
        if part == separator:
            runs.append([])
        else:
            runs[-1].append(part)
    return runs


def _earliest(pieces: list[bytes], wildcard: bytes) -> bytes:
    """Joins the pieces with a wildcard. Only the last piece is tried in more than one place.

    >>> _earliest([b"a", b"b", b"c"], b".*")
    b'a(?>.*?b).*c'
    """
    if len(pieces) == 1:
        return pieces[0]
    first, *middle, last = pieces
    return first + b"".join(b"(?>%b?%b)" % (wildcard, piece) for piece in middle) + wildcard + last
