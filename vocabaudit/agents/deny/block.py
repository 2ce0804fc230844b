"""Keeps a block of our own lines, between two comments, in someone else's text file."""

import re
from collections.abc import Sequence

from ...core.stored import Was
from .project import Change, Project, untouched
from .record import Before

_BEGIN = "vocabaudit: begin"
_END = "vocabaudit: end"
_BYTE_ORDER_MARK = "\ufeff"


def read_block(project: Project, name: str, comment: str) -> list[str]:
    """The lines of our block in the file `name`, with its two comments."""
    text = project.read(name).removeprefix(_BYTE_ORDER_MARK)
    before, after = _around_block(name, text, comment.format(_BEGIN), comment.format(_END))
    return text[len(before) : len(text) - len(after)].splitlines()


def write_block(
    project: Project, name: str, lines: Sequence[str], comment: str, overriding: re.Pattern[str] | None = None
) -> Change:
    """The change that makes `lines` our block in the file `name`. The arguments are those of `with_block`."""
    old = project.read(name)
    new = with_block(name, old, lines, comment, overriding)
    if lines and not _find_lines(old.removeprefix(_BYTE_ORDER_MARK), comment.format(_BEGIN)):
        project.remember_file(name)
    elif old and not new and project.before(name) is None:
        project.remember(name, Before(Was.MISSING))  # or the empty file that is left would look like the user's
    elif not lines and new != old and project.before(name) == Before(Was.UNTERMINATED):
        new = remove_block(project, name, comment).new
    return Change(name, old, new)


def remove_block(project: Project, name: str, comment: str) -> Change:
    """The change that takes our block out of the file `name`."""
    old = project.read(name)
    rest = with_block(name, old, [], comment)
    project.forget_file(name)
    if rest == old and project.before(name) != Before(Was.MISSING):
        return Change(name, old, old)
    was_ours_last = old.rstrip().endswith(comment.format(_END))
    return project.restored(name, old, rest, was_ours_last=was_ours_last, held_rules=rest != old)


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
