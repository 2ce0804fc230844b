"""How a report is to be shown."""

from dataclasses import dataclass

from ..support.harmless import Harmless, printable
from .commands import NO_ARGUMENTS, Commands, Invocation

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


@dataclass(frozen=True, slots=True)
class View:
    """The reader's choices, and methods that make text safe accordingly."""

    harmless: Harmless
    raw: bool = False  # show markers as they are
    color: bool = False
    everything: bool = False  # do not shorten to a screenful
    columns: int | None = None  # the terminal's width, or None for a file or a pipe
    invocation: Invocation = NO_ARGUMENTS  # for the commands that advice suggests
    is_markdown: bool = False  # where blocks become Markdown, which has no screen to fit

    def text(self, text: str, style: str = "") -> str:
        """Any text, made safe for a terminal and, unless raw, for an agent."""
        safe = printable(text) if self.raw else self.harmless.text(text)
        return self.paint(safe, style)

    def paint(self, text: str, style: str) -> str:
        """Colours text that is safe already."""
        if self.color and text and style in _STYLES:
            return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
        return text

    def commands(self) -> Commands:
        """The commands for all the models of the run."""
        return Commands(self.invocation.profiles, self.invocation, self.harmless)


def width(text: str) -> int:
    """How many columns of a terminal the text fills.

    >>> width("ab"), width("日本")
    (2, 4)
    """
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # slow to import, and seldom needed

    return cell_len(text)
