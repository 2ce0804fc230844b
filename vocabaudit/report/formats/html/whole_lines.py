"""The whole lines of findings, for the page's search.

A finding holds only the nearest characters of its line. The rest is read again here, so no other format pays for it.
"""

from collections.abc import Sequence

from ....core.findings import Finding, Report
from ....scan.json_text import unescape
from ....scan.reader import read_lines
from ....support.matching import MARGIN

MAX_LINE = 100_000  # characters
MAX_ALL_LINES = 5_000_000  # characters, of one page


def cut_ends(finding: Finding) -> tuple[bool, bool]:
    """Whether the line may go on before what the finding quotes of it, and after."""
    return len(finding.before) >= MARGIN, len(finding.after) >= MARGIN


class WholeLines:
    """Gathers lines in `texts` until the page is full. A line is kept once, however many findings it has."""

    def __init__(self, report: Report) -> None:
        self.texts: list[str] = []
        self._numbers: dict[str, int] = {}
        self._on_disk = report.read
        self._room = MAX_ALL_LINES

    def add(self, path: str, findings: Sequence[Finding]) -> dict[Finding, int]:
        """Where in `texts` each finding's line is. One that quotes it all, or whose line cannot be had, is left out."""
        cut = [finding for finding in findings if any(cut_ends(finding))]
        if not cut or path not in self._on_disk:
            return {}
        on_line: dict[int, list[Finding]] = {}
        for finding in cut:
            on_line.setdefault(finding.line, []).append(finding)

        numbers = {}
        for line, raw in read_lines(path, on_line.keys(), MAX_LINE):
            decoded = unescape(raw) if any(finding.end for finding in on_line[line]) else raw
            for finding in on_line[line]:
                text = decoded if finding.end else raw
                is_unchanged = finding.before + finding.marker + finding.after in text
                if is_unchanged and self._keep(text):
                    numbers[finding] = self._numbers[text]
        return numbers

    def _keep(self, text: str) -> bool:
        if text not in self._numbers and len(text) <= self._room:
            self._numbers[text] = len(self.texts)
            self.texts.append(text)
            self._room -= len(text)
        return text in self._numbers
