"""Tells an earlier report of ours, which a new one may replace, from a user's own file. In doubt, it is the user's."""

import json
import os
import re
from pathlib import Path

from ..core.errors import VocabauditError
from ..project import plain_project
from ..scan import run_scan
from ..support.files import MAX_DOCUMENT, MB
from ..tokenizer import catalog

_FILES = r"[\d,]+ (changed )?files?( \([\d,]+ skipped\))?"
_AUDIT_VERDICT = (
    r".+ (needs mending before you adopt it: .+|was not checked for problems|and was not fully checked"
    r"|of \d+ checks? could not be made|is fit to adopt[:,] .+|models (needs? mending|are fit to adopt)"
    r"|models was checked for problems|models could not be fully checked)\."
)
# The first line of each command's text report.
_HEADLINES = (
    r"Nothing was scanned: every (path is|file that changed since .+ is skipped or) excluded.*",
    r"No file to scan has changed since .+, so nothing was scanned\.",
    rf"[\d,]+ new findings? in [\d,]+ of {_FILES}; [\d,]+ accepted\.",
    rf"([\d,]+|None) of {_FILES} (is|are) unsafe for .+ to edit.*",
    rf"(No|No known|Nothing to fix: no known) marker of .+ in {_FILES}\.",
    rf"((Fixed|Would fix) [\d,]+ findings? in [\d,]+ of|Nothing can be fixed in) {_FILES}[.;].*",
    rf"{_FILES} to deny\.|No deny rules of vocabaudit's are in place\.",
    r"(Removed the deny rules|Deny rules to remove) from \d+ settings files?\.",
    rf"(No|[\d,]+) damaged markers? in {_FILES}, against .+\.",
    r"Restored [\d,]+ markers?\.|Nothing has changed against .+\.",
    r"(Interrupted\. )?(Nothing could be decided|(No|\d+) faults? in \d+ checks?(; \d+ inconclusive)?)\.",
    r".*: ([\d,]+ tokens?, [\d,]+ markers?|[\d,]+ markers?( \(\d.*\))?)(?=\n  )",  # a query, or an older audit
    r"name +markers +unsafe +evidence +source",
    _AUDIT_VERDICT,
)
# How the other formats start: Markdown, CSV, GitHub's annotations, HTML and SARIF.
_OPENINGS = (
    r"## vocabaudit( \S+ probe)?\n\n\*\*",
    rf"## {_AUDIT_VERDICT}\n",
    r"path,verdict,marker,line,column,context,|text,id,kind,role,severity,reason|text,.+,verdict,problems,unchecked,",
    r"::(error|warning) file=.+,title=vocabaudit%3A ",
    r"<!DOCTYPE html>\n(.*\n){,8}<title>vocabaudit: ",
    r'\{\s*"\$schema": "[^"]+sarif[^"]+",\s*"version": "2.1.0",\s*"runs": \[\s*\{\s*"tool": \{\s*"driver": \{\s*'
    r'"name": "vocabaudit"',
)
_START = re.compile("|".join([*(rf"(?:{line})\n" for line in _HEADLINES), *_OPENINGS]))
_START_LENGTH = 4096
_JSON_START = re.compile(r'\{\s*"schema_version": ')
# Fields of each command's JSON. A baseline and the record of `protect` match none: they are not reports.
_JSON_FIELDS = (
    {"models", "summary", "skipped", "files"},
    {"denied", "files", "written"},
    {"base", "changed", "damage"},
    {"servers", "checks", "notes"},
    {"name", "source", "evidence", "markers"},
    {"models", "differences", "profiles"},
    {"model", "evidence", "results"},
)
_CATALOG_START = re.compile(r'\{\s*"schema_version": \d+,\s*"models": \[\s*\{\s*"name": .+?"evidence": ', re.DOTALL)


def is_report(path: Path, writing: str) -> bool:
    """Whether a regular file is a report, or is empty, as some reports are.

    `writing` is the format of the new report. A list of paths and a diff bear no sign of who wrote them, so it counts
    as evidence for those two.
    """
    try:
        with path.open("rb") as file:
            head = file.read(MB).decode(errors="replace")
        start = head[:_START_LENGTH]
        if not head or _START.match(start) or _CATALOG_START.match(start):
            return True
        if _JSON_START.match(start) and path.stat().st_size <= MAX_DOCUMENT:
            fields = json.loads(path.read_bytes()).keys()
            return any(known <= fields for known in _JSON_FIELDS)
        if writing == "diff" and start.startswith(("--- a/", '--- "a/', "diff --git ")):
            return True
        return _is_list_of_paths(head.splitlines(), writing)
    except (OSError, ValueError, RecursionError, VocabauditError):
        return False


def _is_list_of_paths(lines: list[str], writing: str) -> bool:
    """Ours is sorted. Since it was written, some of its files may have been deleted, or have lost their markers."""
    plain = [line for line in lines if not line.startswith('"')]  # a quoted name is sorted by its real spelling
    files = [line for line in plain if os.path.isfile(line)]
    if not files or plain != sorted(set(plain)):
        return False
    if writing == "paths" and 2 * len(files) >= len(plain):
        return True
    with_markers = run_scan(plain_project(files, catalog.load_all()), parse=False).files
    return len(with_markers) == len(files) and (writing == "paths" or files == plain)
