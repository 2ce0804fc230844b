"""What `fix` did or would do: frozen records."""

from dataclasses import dataclass

from ..core.findings import Finding, Replacement, Skipped


@dataclass(frozen=True, slots=True)
class Fixed:
    """The findings of one literal or comment, and what removes them. A safe fix changes no value and no text."""

    findings: tuple[Finding, ...]
    replacements: tuple[Replacement, ...]
    is_safe: bool


@dataclass(frozen=True, slots=True)
class Left:
    """A finding that stays as it is, and why."""

    finding: Finding
    reason: str
    needs_unsafe: bool = False


@dataclass(frozen=True, slots=True)
class FileFix:
    """A file with findings. `before` and `after` are its bytes, which are kept only if something is fixed."""

    path: str
    fixed: tuple[Fixed, ...] = ()
    left: tuple[Left, ...] = ()
    before: bytes = b""
    after: bytes = b""

    @property
    def fixed_count(self) -> int:
        return sum(len(fixed.findings) for fixed in self.fixed)


@dataclass(frozen=True, slots=True)
class Fixes:
    """The result for all files, by path. `failures` says what went wrong with each that could not be written."""

    models: tuple[str, ...]
    files: tuple[FileFix, ...]
    scanned: int
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    written: bool = False
    failures: tuple[str, ...] = ()
    clients: tuple[str, ...] = ()  # those of `models` whose fault lies in the client
    only_own: bool = False  # to name a file did not count as choosing it

    @property
    def changed(self) -> list[FileFix]:
        return [file for file in self.files if file.fixed]

    @property
    def fixed_count(self) -> int:
        return sum(file.fixed_count for file in self.files)

    @property
    def left_count(self) -> int:
        return sum(len(file.left) for file in self.files)
