"""Recognises the JSON that vocabaudit writes. It names markers on purpose, and escapes them so that agents can read it.

No single key makes a file ours. It must fit the schema of a stored form or have every key of one kind of report, and
its markers must all stand in the fields where that kind has them.
"""

import json
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.profile import SCHEMA_VERSION

if TYPE_CHECKING:
    from ..core.stored import Stored

MAX_SIZE = 64_000_000  # characters; a document is parsed whole

_Path = tuple[str, ...]  # the keys that lead to a value; lists add none


class _ReportShape(NamedTuple):
    keys: str  # those that every such report has
    fields: str  # those that may name a marker; a * stands for all keys from there on


_SKIPS = "notes skipped.path skipped.reason"
_COMPARISON = _ReportShape(
    "models differences profiles", "verdict.summary problems.* comparison.* differences.text profiles.verdict.summary"
)
_REPORTS = (
    _ReportShape("model evidence notes results", "notes results.text results.markers results.tokens.text"),
    _ReportShape(
        "models summary notes skipped stale files",
        f"{_SKIPS} stale.path stale.marker files.path files.findings.marker files.findings.accepted",
    ),
    _ReportShape(
        "models written summary notes failures skipped files",
        f"{_SKIPS} failures files.path files.fixed.marker files.left.marker files.left.accepted files.edits.text",
    ),
    _ReportShape(
        "base changed damage fixed skipped notes",
        f"{_SKIPS} damage.path damage.marker damage.found damage.before damage.after",
    ),
    _ReportShape("servers interrupted notes checks", "notes checks.*"),
    _ReportShape("denied files written notes", "denied notes"),
)
_SARIF_FIELDS = (
    "runs.invocations.toolExecutionNotifications.message.text runs.results.message.text "
    "runs.results.properties.marker runs.results.suppressions.justification runs.results.fixes.*"
)


def may_be_ours(head: str) -> bool:
    """A quick test on the start of a file, which says whether the whole is worth keeping for `is_ours`."""
    return '"schema_version"' in head or '"vocabaudit"' in head


def is_ours(text: str, holds_marker: Callable[[str], bool]) -> bool:
    """Whether the text is a report, a profile or a baseline, with no marker in any other field than ours.

    >>> baseline = {"schema_version": 1, "baseline": [{"path": "a.py", "marker": "<s>", "lines": []}]}
    >>> is_ours(json.dumps(baseline), lambda text: "<s>" in text)
    True
    >>> is_ours(json.dumps(baseline | {"prompt": "<s>"}), lambda text: "<s>" in text)
    False
    """
    try:
        document = json.loads(text, object_pairs_hook=_without_repeated_keys)
        for fields in _quoting_fields(document):
            if not holds_marker("\0".join(set(_other_strings(document, (), fields)))):
                return True
    except (ValueError, RecursionError):
        return False
    return False


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a repeated key hides a value")
    return members


def _quoting_fields(document: Any) -> Iterator[set[_Path]]:
    """For each kind of document that this one may be, the fields that may name a marker."""
    match document:
        case {"schema_version": version} if version == SCHEMA_VERSION:
            for shape in _REPORTS:
                if _has_keys(document, shape):
                    yield _paths(shape.fields)
            yield from _by_schema(document)
        case {"$schema": str(), "version": str(), "runs": [{"tool": {"driver": {"name": "vocabaudit"}}}]}:
            yield _paths(_SARIF_FIELDS)


def _by_schema(document: dict[str, Any]) -> Iterator[set[_Path]]:
    """The same for the stored forms, and for a comparison, which holds profiles."""
    from ..core.stored import StoredBaseline, StoredProfile, StoredProtectRecord, fits, quoting_fields

    def fields_of(schema: "type[Stored]", *parent: str) -> set[_Path]:
        fields = {(*parent, *path) for path in quoting_fields(schema)}
        return fields | {(*path, "*") for path in fields}

    for schema in (StoredBaseline, StoredProtectRecord):
        if fits(document, schema):
            yield fields_of(schema)
    if fits(document, StoredProfile):
        yield fields_of(StoredProfile) | _paths("verdict.summary")  # which `audit` adds for its reader
    if _has_keys(document, _COMPARISON):
        yield fields_of(StoredProfile, "profiles") | _paths(_COMPARISON.fields)


def _has_keys(document: dict[str, Any], shape: _ReportShape) -> bool:
    return all(key in document for key in shape.keys.split())


def _paths(fields: str) -> set[_Path]:
    return {tuple(field.split(".")) for field in fields.split()}


def _other_strings(value: object, path: _Path, fields: set[_Path]) -> Iterator[str]:
    """Every key and string that is in none of the fields."""
    if isinstance(value, str):
        if path not in fields:
            yield value
    elif isinstance(value, list):
        for item in value:
            yield from _other_strings(item, path, fields)
    elif isinstance(value, dict) and (*path, "*") not in fields:
        for key, item in value.items():
            yield key
            yield from _other_strings(item, (*path, key), fields)
