"""The sentences of a report of `fix`."""

import posixpath
from collections import Counter
from typing import TYPE_CHECKING

from . import cures, words
from .commands import Step
from .view import View

if TYPE_CHECKING:
    from ..fix.results import Fixes

LINES_ON_A_SCREEN = 12
_READING_IS_SAFE = (
    "A fixed file is safe to read, and to edit elsewhere. A small model copies an escape badly, "
    "so to have it retype a fixed line, the shield is better."
)
# A fix makes a line longer, so a formatter may now wrap it, or move a comment beside it.
_FORMATTERS = {
    "gofmt -w": (".go",),
    "cargo fmt": (".rs",),
    "ruff format (or black)": (".py", ".pyi"),
    "prettier --write": (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"),
    "clang-format -i": (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp"),
    "dotnet format": (".cs",),
    "google-java-format -i": (".java",),
}


def headline(fixes: "Fixes") -> str:
    """What was or would be fixed, and how much stays."""
    if not fixes.scanned:
        return "Nothing was scanned: every path is excluded or skipped."
    scanned = words.count(fixes.scanned, "file")
    if fixes.skipped:
        scanned += f" ({len(fixes.skipped):,} skipped)"
    if not fixes.files:
        return f"Nothing to fix: no known marker of {words.some(fixes.models)} in {scanned}."
    if fixes.changed:
        verb = "Fixed" if fixes.written else "Would fix"
        done = f"{verb} {words.count(fixes.fixed_count, 'finding')} in {len(fixes.changed):,} of {scanned}"
    else:
        done = f"Nothing can be fixed in {scanned}"
    if not fixes.left_count:
        return f"{done}."
    return f"{done}; {words.count(fixes.left_count, 'finding')} {'stays' if fixes.left_count == 1 else 'stay'}."


def left_lines(fixes: "Fixes", everything: bool) -> list[str]:
    """A line for each finding that stays. If those overflow a screen, one for each reason, with its first place."""
    places = [(file.path, left) for file in fixes.files for left in file.left]
    lines = [
        f"{path}:{left.finding.line}:{left.finding.column}: {left.finding.marker} stays: {left.reason}"
        for path, left in places
    ]
    if everything or len(lines) <= LINES_ON_A_SCREEN:
        return lines
    paths_by_reason: dict[str, dict[str, str]] = {}  # the first place in each file
    for path, left in places:
        paths_by_reason.setdefault(left.reason, {}).setdefault(path, f"{path}:{left.finding.line}")
    lines = []
    for reason, count in Counter(left.reason for _, left in places).most_common():
        lines.append(f"{words.count(count, 'finding')} in {words.some(paths_by_reason[reason].values())}: {reason}")
    return [*lines, "--all lists each finding that stays."]


def advice(fixes: "Fixes", view: View) -> list[Step]:
    """What to do next."""
    commands = view.commands()
    own = ["--only-own"] if fixes.only_own else []
    steps = []
    if fixes.changed and not fixes.written:
        flags = ["--unsafe"] if view.invocation.unsafe else []
        steps.append(commands.fix(*own, *flags).step("Write the changes."))
    suffixes = {posixpath.splitext(file.path)[1].lower() for file in fixes.changed}
    if formatters := [name for name, formatted in _FORMATTERS.items() if suffixes.intersection(formatted)]:
        start = "Run" if fixes.written else "Then run"
        steps.append(Step(f"{start} your formatter on the changed files, as lines grow: {', '.join(formatters)}."))
    left = [one for file in fixes.files for one in file.left]
    in_text = sum(1 for one in left if one.needs_unsafe)
    if in_text:
        sentence = f"--unsafe also rewrites {words.count(in_text, 'finding')} in comments and prose. See how."
        steps.append(commands.fix(*own, "--unsafe", "--diff").step(sentence))
    at_risk = {name for one in left if not one.finding.accepted for name in one.finding.models}
    clients = [name for name in fixes.clients if name in at_risk]
    if at_risk.difference(clients):
        steps.append(commands.run().step("For the findings that stay, run your agent behind the shield."))
    if clients:
        steps.append(commands.protect().step(f"{cures.no_proxy_helps(clients)} Deny the files whose findings stay."))
    if fixes.changed and fixes.clients != fixes.models:
        steps.append(Step(_READING_IS_SAFE))
    return steps
