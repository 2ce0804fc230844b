"""Deny rules in a text file: a block of our own lines between two comments, among the user's.

Several agents read an ignore file, whose lines are in gitignore syntax.
"""

import re
from collections.abc import Callable, Sequence

from ..core.stored import Was
from .settings import UNKNOWN, AgentSettings, Before, SettingsChange, untouched

_BEGIN = "vocabaudit: begin"
_END = "vocabaudit: end"
_BYTE_ORDER_MARK = "\ufeff"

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


def deny(
    settings: AgentSettings, name: str, paths: Sequence[str], spell: Callable[[str], str] = pattern_for
) -> SettingsChange:
    """The change that makes our block in the ignore file `name` list these paths."""
    # A marker in a name would make the ignore file unsafe itself. No wildcard matches a slash, so that has to stay.
    masked = [settings.harmless.escape(path, lambda char: char if char == "/" else UNKNOWN) for path in paths]
    return write_block(settings, name, list(dict.fromkeys(map(spell, masked))), _COMMENT, overriding=_NEGATION)


def denied_paths(settings: AgentSettings, name: str) -> set[str]:
    """The paths that our block in the ignore file `name` lists."""
    return {path_of(line) for line in read_block(settings, name, _COMMENT) if line.startswith("/")}


def remove(settings: AgentSettings, name: str) -> SettingsChange:
    """The change that takes our block out of the ignore file `name`."""
    return remove_block(settings, name, _COMMENT)


def read_block(settings: AgentSettings, name: str, comment: str) -> list[str]:
    """The lines of our block in the file `name`, with its two comments."""
    text = settings.read(name).removeprefix(_BYTE_ORDER_MARK)
    before, after = _around_block(name, text, comment.format(_BEGIN), comment.format(_END))
    return text[len(before) : len(text) - len(after)].splitlines()


def write_block(
    settings: AgentSettings, name: str, lines: Sequence[str], comment: str, overriding: re.Pattern[str] | None = None
) -> SettingsChange:
    """The change that makes `lines` our block in the file `name`. The arguments are those of `with_block`."""
    old = settings.read(name)
    new = with_block(name, old, lines, comment, overriding)
    if lines and not _find_lines(old.removeprefix(_BYTE_ORDER_MARK), comment.format(_BEGIN)):
        settings.remember_file(name)
    elif old and not new and settings.before(name) is None:
        settings.remember(name, Before(Was.MISSING))  # or the empty file that is left would look like the user's
    elif not lines and new != old and settings.before(name) == Before(Was.UNTERMINATED):
        new = remove_block(settings, name, comment).new
    return SettingsChange(name, old, new)


def remove_block(settings: AgentSettings, name: str, comment: str) -> SettingsChange:
    """The change that takes our block out of the file `name`."""
    old = settings.read(name)
    rest = with_block(name, old, [], comment)
    settings.forget_file(name)
    if rest == old and settings.before(name) != Before(Was.MISSING):
        return SettingsChange(name, old, old)
    was_ours_last = old.rstrip().endswith(comment.format(_END))
    return settings.restored(name, old, rest, was_ours_last=was_ours_last, held_rules=rest != old)


def with_block(
    name: str, text: str, lines: Sequence[str], comment: str, overriding: re.Pattern[str] | None = None
) -> str:
    r"""The text of the file `name`, with `lines` as our block. No lines means no block.

    `comment` is the format of a comment in that file. A new block goes to the end. An old one keeps its place, unless
    `overriding` matches something below it: then it moves to the end too.

    >>> text = with_block(".ignore", "theirs\n", ["ours"], comment="# {}")
    >>> text.splitlines()
    ['theirs', '# vocabaudit: begin', 'ours', '# vocabaudit: end']
    >>> with_block(".ignore", text, [], comment="# {}")
    'theirs\n'
    """
    mark = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
    begin, end = comment.format(_BEGIN), comment.format(_END)
    before, after = _around_block(name, text.removeprefix(mark), begin, end)
    if not lines:
        return mark + before + after
    if overriding is not None and overriding.search(after):
        before, after = before + after, ""
    newline = "\r\n" if "\r" in text else "\n"
    if before and not before.endswith("\n"):
        before += newline
    block = "".join(line + newline for line in (begin, *lines, end))
    return mark + before + block + after


def _around_block(name: str, text: str, begin: str, end: str) -> tuple[str, str]:
    """The text before our block, and the text after it. If there is no block, all of it is before."""
    match _find_lines(text, begin), _find_lines(text, end):
        case [], []:
            return text, ""
        case [begin_line], [end_line] if begin_line.start() < end_line.start():
            return text[: begin_line.start()], text[end_line.end() :]
    raise untouched(name, f"it must have one line '{begin}' and then one '{end}', or neither")


def _find_lines(text: str, line: str) -> list[re.Match[str]]:
    """Each place where the line stands, with any trailing spaces and its line end."""
    return list(re.finditer(rf"^{re.escape(line)}[ \t]*(?:\r?\n|\Z)", text, re.MULTILINE))
