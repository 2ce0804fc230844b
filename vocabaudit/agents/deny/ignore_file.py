"""Deny rules in gitignore syntax, which several agents read."""

import re
from collections.abc import Callable, Sequence

from .block import read_block, remove_block, write_block
from .kept import UNKNOWN
from .project import Change, Project

_COMMENT = "# {}"
_NEEDS_ESCAPE = re.compile(r"[\\*?\[\]]")
_ESCAPE_OR_WILDCARD = re.compile(r"\\(?P<escaped>.)|\?")
# What a line cannot hold: control characters, line breaks, and the bytes of a file name that are not UTF-8. Nor can it
# end in a space, even an escaped one, because Qwen Code trims its lines.
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]| \Z")
# The JavaScript library `ignore` matches nothing with an escaped "?", and takes a last "*" for a wildcard even if it is
# escaped. An escaped backslash fails in Claude Code, and before a parenthesis it makes Qwen Code refuse every file.
_MISREAD = re.compile(r"[?\\]|\*\Z")
_NEGATION = re.compile("^!", re.MULTILINE)  # such a line could undo ours, if it stood below them


def pattern_for(path: str) -> str:
    r"""A pattern that matches this one path. A character that a line cannot hold becomes a wildcard.

    >>> print(pattern_for("pages/[id].js"), pattern_for("a\nb"))
    /pages/\[id\].js /a?b
    """
    escaped = _NEEDS_ESCAPE.sub(r"\\\g<0>", path)
    return "/" + _UNWRITABLE.sub("?", escaped)


def lenient_pattern_for(path: str) -> str:
    r"""A pattern for agents that misread some of git's escapes. It has a wildcard for each of those characters.

    >>> print(lenient_pattern_for("[id]?.js"), lenient_pattern_for("a*\\b*"))
    /\[id\]?.js /a\*?b?
    """
    return pattern_for(_MISREAD.sub(UNKNOWN, path))


def path_of(pattern: str) -> str:
    """The reverse of `pattern_for`.

    >>> path_of(pattern_for("pages/[id]?.js")), path_of("/a?b") == f"a{UNKNOWN}b"
    ('pages/[id]?.js', True)
    """
    return _ESCAPE_OR_WILDCARD.sub(lambda match: match["escaped"] or UNKNOWN, pattern.removeprefix("/"))


def denied_paths(project: Project, name: str) -> set[str]:
    """The paths that our block in the ignore file `name` lists."""
    return {path_of(line) for line in read_block(project, name, _COMMENT) if line.startswith("/")}


def deny(project: Project, name: str, paths: Sequence[str], spell: Callable[[str], str] = pattern_for) -> Change:
    """The change that makes our block in the ignore file `name` list these paths."""
    # A marker in a name would make the ignore file unsafe itself. No wildcard matches a slash, so that has to stay.
    masked = [project.harmless.escape(path, lambda char: char if char == "/" else UNKNOWN) for path in paths]
    return write_block(project, name, list(dict.fromkeys(map(spell, masked))), _COMMENT, overriding=_NEGATION)


def remove(project: Project, name: str) -> Change:
    return remove_block(project, name, _COMMENT)
