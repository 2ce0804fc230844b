"""How a report is to be shown, and the layout helpers that text formats share."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..support.harmless import Harmless, printable
from .commands import NO_ARGUMENTS, Commands, Invocation, Step

# The ANSI code of each style. Severities and verdicts are the names of their own styles.
_STYLES = {
    "critical": "1;31",
    "high": "31",
    "medium": "33",
    "shield": "1;31",
    "caution": "33",
    "good": "32",
    "bold": "1",
    "dim": "2",
}


class Styled(NamedTuple):
    """A table's cell that has a style."""

    text: str
    style: str = ""


Cell = str | Styled


@dataclass(frozen=True, slots=True)
class View:
    """The reader's choices, and methods that make text safe and lay it out accordingly."""

    harmless: Harmless
    raw: bool = False  # show markers as they are
    color: bool = False
    everything: bool = False  # do not shorten to a screenful
    columns: int | None = None  # the terminal's width, or None for a file or a pipe
    invocation: Invocation = NO_ARGUMENTS  # for the commands that advice suggests

    def text(self, text: str, style: str = "") -> str:
        """Any text, made safe for a terminal and, unless raw, for an agent."""
        safe = printable(text) if self.raw else self.harmless.text(text)
        return self.paint(safe, style)

    def paint(self, text: str, style: str) -> str:
        """Colours text that is safe already."""
        if self.color and text and style in _STYLES:
            return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
        return text

    def line(self, text: str = "", style: str = "") -> str:
        return self.text(text, style) + "\n"

    def lines(self, texts: Iterable[str], style: str = "") -> Iterator[str]:
        for text in texts:
            yield self.line(text, style)

    def paragraph(self, text: str, style: str = "", indent: str = "", hanging: str = "") -> Iterator[str]:
        """Lines that fit the terminal, with `hanging` before all but the first. A pipe gets one line, for grep.

        >>> print(*View(Harmless(), columns=12).paragraph("one two three four", hanging="  "), sep="", end="")
        one two
          three four
        """
        safe = self.text(text)
        if self.columns is None:
            lines = [indent + safe]
        else:
            lines = textwrap.wrap(
                safe,
                self.columns,
                initial_indent=indent,
                subsequent_indent=indent + hanging,
                break_long_words=False,
                break_on_hyphens=False,
            )
        for line in lines:
            yield self.paint(line, style) + "\n"

    def commands(self) -> Commands:
        """The commands for all the models of the run."""
        return Commands(self.invocation.profiles, self.invocation, self.harmless)

    def steps(self, steps: Iterable[Step], indent: str = "") -> Iterator[str]:
        """Each sentence, and under it its command, which is never wrapped, so that it can be pasted."""
        for step in steps:
            yield from self.paragraph(step.sentence, indent=indent)
            if step.command:
                yield self.line(f"{indent}  {step.command}", "bold")

    def excerpt(self, line: int, before: str, marked: str, after: str, style: str) -> Iterator[str]:
        """A source line, with carets under a part of it.

        >>> print(*View(Harmless()).excerpt(12, "end = '", "</s>", "'", "high"), sep="", end="")
             12 | end = '</s>'
                |        ^^^^
        """
        before, marked, after = self.text(before), self.text(marked), self.text(after)
        gutter = f"{line:>7} | "
        yield f"{self.paint(gutter, 'dim')}{before}{self.paint(marked, style)}{after}\n"
        empty_gutter = "| ".rjust(len(gutter))
        carets = "^" * max(width(marked), 1)
        yield f"{self.paint(empty_gutter, 'dim')}{' ' * width(before)}{self.paint(carets, style)}\n"

    def table(self, header: Sequence[str], rows: Sequence[Sequence[Cell]], indent: str = "") -> Iterator[str]:
        """Rows in aligned columns. An empty header is left out.

        >>> print(*View(Harmless()).table(["file", "verdict"], [["reply.py", Styled("ok", "good")]]), sep="", end="")
        file      verdict
        reply.py  ok
        """
        if header:
            titles = [Styled(title, "dim") for title in header]
            rows = [titles, *rows]
        painted_rows = []
        row_widths = []
        for row in rows:
            painted, widths = self._paint_row(row)
            painted_rows.append(painted)
            row_widths.append(widths)
        column_widths = [max(column) for column in zip(*row_widths, strict=True)]
        for painted, widths in zip(painted_rows, row_widths, strict=True):
            padded = []
            for text, used, room in zip(painted, widths, column_widths, strict=True):
                padded.append(text + " " * (room - used))
            yield (indent + "  ".join(padded)).rstrip() + "\n"

    def _paint_row(self, row: Sequence[Cell]) -> tuple[list[str], list[int]]:
        """Each cell, safe and coloured, and its width on the screen, to which colour codes add nothing."""
        painted = []
        widths = []
        for cell in row:
            text, style = (cell.text, cell.style) if isinstance(cell, Styled) else (cell, "")
            safe = self.text(text)
            painted.append(self.paint(safe, style))
            widths.append(width(safe))
        return painted, widths


def width(text: str) -> int:
    """How many columns of a terminal the text fills.

    >>> width("ab"), width("日本")
    (2, 4)
    """
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # slow to import, and seldom needed

    return cell_len(text)
