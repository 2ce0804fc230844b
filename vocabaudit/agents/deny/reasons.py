"""Keeps each rule until the model for which it was written finds the file safe.

The record is untrusted. So the only models that it can make us load are the built-in ones. Any other is recognised when
the user names it again.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

from ...core.findings import FileReport, Report
from ...core.profile import Profile, Severity
from ...core.stored import is_below
from ...project.config import Config
from ...project.patterns import Root
from ...project.walk import Coverage, relative
from ...scan import run_scan
from ...scan.scopes import Scopes
from ...tokenizer import catalog
from .kept import Meanings
from .project import Project
from .record import Reason

_DIGEST_DIGITS = 16
_MAX_LABEL = 100


@dataclass(frozen=True, slots=True)
class Denial:
    """Why one agent is to be kept off each file."""

    found: frozenset[Reason]  # by the models of this run
    unread: frozenset[Reason]  # from earlier runs, for files that this run did not read
    standing: frozenset[Reason]  # from earlier runs, for files that their own model has not found safe


def denials(
    project: Project, denied: Mapping[str, Collection[str]], report: Report, scopes: Scopes, config: Config
) -> dict[str, Denial]:
    """What each agent is to be denied, given the paths that its rules name now, and a scan of the project."""
    root = Root(project.folder)
    models = _Models(project, scopes, config)
    found = frozenset(reason for file in report.files for reason in models.reasons(root.path_of(file.path), file))
    coverage = Coverage(report, [relative(str(project.folder))])
    meanings = Meanings(project, {root.path_of(place) for place in coverage.unread})
    read = set(map(root.path_of, report.read))

    earlier = {}
    for agent, names in denied.items():
        recorded = project.reasons(agent)
        without_model = meanings.beyond(names, {reason.path for reason in recorded})
        earlier[agent] = (recorded | {Reason(path) for path in without_model if is_below(path)}) - found
    every = frozenset().union(*earlier.values())
    unread = {reason for reason in every if not coverage.covers(relative(str(project.folder / reason.path)))}
    standing = models.not_cleared([reason for reason in every - unread if reason.path in read])
    return {agent: Denial(found, reasons & unread, reasons & standing) for agent, reasons in earlier.items()}


class _Models:
    """The models of this run, and the built-in ones."""

    def __init__(self, project: Project, scopes: Scopes, config: Config) -> None:
        self._folder = project.folder
        self._scopes = scopes
        self._config = config
        self._built_in = {*catalog.names(), *catalog.ALIASES}
        self._facts: dict[int, tuple[bool, frozenset[str]]] = {}

    def reasons(self, path: str, file: FileReport) -> Iterable[Reason]:
        scope = self._scopes.of_file(file.path)
        # Every model of a run gets the configs' markers, so those tell none from its namesake.
        extra = {marker.text for config in (self._config, *scope.configs) for marker in config.markers}
        for profile in scope.profiles:
            if profile.name not in file.unsafe_for:
                continue
            is_built_in, unsafe = self._facts_of(profile)
            digests = unsafe.intersection(map(_digest, {finding.marker for finding in file.findings} - extra))
            yield Reason(path, label(profile.name), None if is_built_in else tuple(sorted(digests)))

    def not_cleared(self, reasons: Sequence[Reason]) -> set[Reason]:
        """Of the reasons that this run did not find again in the files that it read, those that still hold."""
        left = {reason for reason in reasons if reason.markers is not None and not self._was_asked(reason)}
        for_catalog = [reason for reason in reasons if reason.markers is None]
        if not for_catalog:
            return left
        names = {name for reason in for_catalog for name in ([reason.model] if reason.model else catalog.names())}
        profiles = tuple(map(catalog.load, sorted(names & self._built_in)))
        if not profiles:
            return left.union(for_catalog)
        report = run_scan(sorted({str(self._folder / reason.path) for reason in for_catalog}), profiles, parse=False)
        root = Root(self._folder)
        read = set(map(root.path_of, report.read))
        unsafe_for = {root.path_of(file.path): file.unsafe_for for file in report.files}
        for reason in for_catalog:
            if reason.model is None:
                is_safe = reason.path not in unsafe_for  # it holds no marker, however mild
            else:
                is_safe = reason.model in self._built_in and reason.model not in unsafe_for.get(reason.path, ())
            if not is_safe or reason.path not in read:
                left.add(reason)
        return left

    def _was_asked(self, reason: Reason) -> bool:
        """Whether this run judged the file for that model. Many files have one name, so the markers must agree too."""
        return any(
            label(profile.name) == reason.model and self._facts_of(profile)[1].issuperset(reason.markers or ())
            for profile in self._scopes.of_file(str(self._folder / reason.path)).profiles
        )

    def _facts_of(self, profile: Profile) -> tuple[bool, frozenset[str]]:
        """Whether the profile is a built-in one, and the digests of the markers that make a file unsafe for it."""
        if id(profile) not in self._facts:  # the scopes keep each profile alive
            name = label(profile.name)
            is_built_in = name in self._built_in and self._config.extend(catalog.load(name)).markers == profile.markers
            unsafe = frozenset(_digest(marker.text) for marker in profile.markers if marker.severity >= Severity.HIGH)
            self._facts[id(profile)] = is_built_in, unsafe
        return self._facts[id(profile)]


def label(name: str) -> str:
    r"""What the record calls a model. A server may name one by a path or an address, of which only the end is kept.

    The number that tells namesakes apart goes too, since it depends on their order.

    >>> label("/home/me/tiny.gguf"), label("http://me:secret@host?key=secret"), label("tokenizer (2)")
    ('tiny.gguf', 'host', 'tokenizer')
    """
    name = re.sub(r" \(\d+\)\Z", "", name).partition("?")[0]
    return re.split(r"[/\\@]", name.rstrip("/\\"))[-1][:_MAX_LABEL] or "model"


def _digest(marker: str) -> str:
    """A marker itself would make the record unsafe to read, in a run for a model that does not escape it."""
    return sha256(marker.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_DIGITS]
