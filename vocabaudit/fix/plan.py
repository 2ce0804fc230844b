"""Works out the fixes for a scan's findings. Nothing is written here."""

import os
import re
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from ..core.errors import VocabauditError
from ..core.findings import FileReport, Finding, Replacement, Report
from ..core.progress import Progress, silent
from ..project.kinds import Foreign, foreign_files
from ..scan.context import MAX_PARSED
from ..scan.json_names import is_json
from ..scan.pool import worker_count
from ..support.files import EncodedText, read_bytes
from ..support.matching import Table, marker_table
from ..support.text import Edit, apply
from ..support.workers import Worker, WorkerDiedError
from . import reasons, rewrite, supported
from .results import FileFix, Fixed, Fixes, Left
from .rewrite import Rewrite, Target

MAX_SECONDS = 20  # of processor time, for one file
_MAX_BYTES = 4 * MAX_PARSED  # no character takes more than four
_TOO_LARGE = f"the file is over the limit of {MAX_PARSED:,} characters"
_ESCAPE_IN_JSON = (
    "An escape in JSON cures only for a reader of the raw file. A tool that decodes it, such as jq, still shows the "
    "marker, and a scan with --decode-json still finds it."
)
_FILES_FOR_A_WORKER = 16  # fewer do not repay the start of another process
_LINE_END = re.compile(r"\r\n?|\n")


def plan_fixes(
    report: Report,
    unsafe: bool = False,
    model_files: Collection[str] = (),
    progress: Progress = silent,
    named: Collection[str] = (),
) -> Fixes:
    """`model_files` are the files that the user named as models, which are left alone like any model's data.

    `named` are the paths that the user chose. A file among them is fixed even if it is vendored, generated or the like.
    """
    files = _without_aliases(report.files)
    table = marker_table(report.profiles)
    real_model_files = {os.path.realpath(path) for path in model_files}
    real_named = {os.path.realpath(path) for path in named}
    foreign = {
        path: why
        for path, why in foreign_files(file.path for file in files).items()
        if why is Foreign.TEMPLATE or os.path.realpath(path) not in real_named
    }
    planners = [_Planner(table, unsafe, real_model_files, foreign) for _ in range(_planner_count(len(files)))]
    idle: SimpleQueue[_Planner] = SimpleQueue()
    for planner in planners:
        idle.put(planner)

    def plan(file: FileReport) -> FileFix:
        planner = idle.get()
        try:
            return planner.plan(file)
        finally:
            idle.put(planner)

    planned = []
    threads = ThreadPoolExecutor(len(planners))
    try:
        for file_fix in threads.map(plan, files):
            planned.append(file_fix)
            progress("Fixing files", len(planned), len(files))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for planner in planners:
            planner.close()
    models = tuple(profile.name for profile in report.profiles)
    clients = tuple(profile.name for profile in report.profiles if profile.fault_in == "client")
    notes = report.notes
    if any(file.fixed and is_json(file.path) for file in planned):
        notes += (_ESCAPE_IN_JSON,)
    return Fixes(models, tuple(planned), report.scanned, report.skipped, notes, clients=clients)


def _planner_count(files: int) -> int:
    return min(worker_count(), 1 + files // _FILES_FOR_A_WORKER)


def _without_aliases(files: Sequence[FileReport]) -> list[FileReport]:
    """By path, and each file once, though symlinks may lead to it. Its own name comes before that of a link."""
    by_real_path: dict[str, FileReport] = {}
    for file in sorted(files, key=lambda file: (os.path.islink(file.path), file.path)):
        by_real_path.setdefault(os.path.realpath(file.path), file)
    return sorted(by_real_path.values(), key=lambda file: file.path)


class _LeaveFileError(Exception):
    """No finding of a file can be fixed. The message is the reason."""


class _Planner:
    """Plans one file after another, with a worker of its own."""

    def __init__(
        self, table: Table, unsafe: bool, model_files: Collection[str], foreign: Mapping[str, Foreign]
    ) -> None:
        self._table = table
        self._unsafe = unsafe
        self._model_files = model_files
        self._foreign = foreign
        self._worker: Worker | None = None

    def close(self) -> None:
        if self._worker:
            self._worker.stop()
        self._worker = None

    def plan(self, file: FileReport) -> FileFix:
        if all(finding.accepted for finding in file.findings):
            return leave_file(file.path, file.findings, reasons.ACCEPTED)
        try:
            return self._fix(file, self._read(file))
        except _LeaveFileError as error:
            return leave_file(file.path, file.findings, str(error))

    def _read(self, file: FileReport) -> bytes:
        foreign = self._foreign.get(file.path)
        if reason := supported.reason_to_leave(file, foreign is Foreign.TEMPLATE):
            raise _LeaveFileError(reason)
        if os.path.realpath(file.path) in self._model_files:
            raise _LeaveFileError(reasons.MODEL_DATA)
        if os.path.islink(file.path):
            raise _LeaveFileError(reasons.SYMLINK)
        if foreign:
            raise _LeaveFileError(reasons.FOREIGN.format(foreign))
        try:
            status = os.stat(file.path)
            if status.st_nlink > 1:
                raise _LeaveFileError(reasons.HARD_LINK)
            if status.st_size > _MAX_BYTES:
                raise _LeaveFileError(_TOO_LARGE)
            return read_bytes(Path(file.path), _MAX_BYTES)
        except (OSError, VocabauditError) as error:  # the scan could read it a moment ago
            raise _LeaveFileError(reasons.CHANGED) from error

    def _fix(self, file: FileReport, data: bytes) -> FileFix:
        try:
            content = EncodedText.of(data)
        except UnicodeError as error:
            raise _LeaveFileError(reasons.CHANGED) from error
        text = content.text
        if supported.is_tokenizer(file.path, text):
            raise _LeaveFileError(reasons.MODEL_DATA)
        if len(text) > MAX_PARSED:
            raise _LeaveFileError(_TOO_LARGE)

        lines = _Lines(text)
        findings: dict[Target, Finding] = {}
        left = []
        for finding in file.findings:
            if finding.accepted:
                left.append(Left(finding, reasons.ACCEPTED))
            elif "\n" in finding.marker and "\r" in text:
                left.append(Left(finding, reasons.SPANS_LINES))
            else:
                findings[lines.target_of(finding)] = finding

        result = self._rewrite(supported.suffix_of(file.path), text, sorted(findings))
        for target, reason in result.left.items():
            left.append(Left(findings[target], reason, needs_unsafe=reason == reasons.NEEDS_UNSAFE))
        left.sort(key=lambda one: (one.finding.line, one.finding.column))
        if not result.changes:
            return FileFix(file.path, left=tuple(left))
        fixed = []
        for change in sorted(result.changes, key=lambda change: change.targets):
            of_change = tuple(findings[target] for target in change.targets)
            fixed.append(Fixed(of_change, tuple(map(lines.replacement_of, rewrite.edits_of([change]))), change.is_safe))
        after = content.encode(apply(text, rewrite.edits_of(result.changes)))
        return FileFix(file.path, tuple(fixed), tuple(left), data, after)

    def _rewrite(self, suffix: str, text: str, targets: Sequence[Target]) -> Rewrite:
        if self._worker is None:
            self._worker = Worker()
            self._worker.call(rewrite.start, self._table)
        try:
            return self._worker.call_bounded(
                MAX_SECONDS, rewrite.rewrite_in_worker, suffix, text, targets, self._unsafe
            )
        except WorkerDiedError as error:
            self.close()
            raise _LeaveFileError(reasons.TOO_HARD) from error


def leave_file(path: str, findings: Sequence[Finding], reason: str) -> FileFix:
    left = [Left(finding, reasons.ACCEPTED if finding.accepted else reason) for finding in findings]
    return FileFix(path, left=tuple(left))


class _Lines:
    """Leads between offsets in a text and a scan's lines and columns, which count from 1."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = [0, *(line_end.end() for line_end in _LINE_END.finditer(text))]

    def target_of(self, finding: Finding) -> Target:
        if finding.line <= len(self._starts):
            offset = self._starts[finding.line - 1] + finding.column - 1
            if self._text.startswith(finding.marker, offset):
                return Target(offset, finding.marker)
        raise _LeaveFileError(reasons.CHANGED)

    def replacement_of(self, edit: Edit) -> Replacement:
        return Replacement(*self._place(edit.start), *self._place(edit.end), edit.replacement)

    def _place(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1
