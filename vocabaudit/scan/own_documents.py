"""Recognises the JSON that vocabaudit writes. It names markers on purpose, and escapes them so that agents can read it.

No single key makes a file ours. It needs every key of one kind of document, and its markers must all stand in the
fields where that kind has them.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..core.stored import SCHEMA_VERSION

MAX_SIZE = 64_000_000  # characters; a document is parsed whole

_Path = tuple[str, ...]  # the keys that lead to a value; lists add none


class _Kind(NamedTuple):
    keys: str  # those that every such document has
    fields: str  # those that may name a marker; a * stands for all keys from there on


_SKIPS = "notes skipped.path skipped.reason"
_PROFILE = (
    "name source notes verdict.summary problems.* unchecked.* setup.* "
    "markers.text markers.reason markers.not_after markers.not_before"
)
_IN_PROFILES = " ".join(f"profiles.{field}" for field in _PROFILE.split())
_KINDS = (
    _Kind("baseline", "baseline.path baseline.marker"),
    _Kind("name source evidence markers", _PROFILE),
    _Kind("models differences profiles", f"verdict.summary problems.* comparison.* differences.text {_IN_PROFILES}"),
    _Kind("model evidence notes results", "notes results.text results.markers results.tokens.text"),
    _Kind(
        "models summary notes skipped stale files",
        f"{_SKIPS} stale.path stale.marker files.path files.findings.marker files.findings.accepted",
    ),
    _Kind(
        "models written summary notes failures skipped files",
        f"{_SKIPS} failures files.path files.fixed.marker files.left.marker files.left.accepted files.edits.text",
    ),
    _Kind(
        "base changed damage fixed skipped notes",
        f"{_SKIPS} damage.path damage.marker damage.found damage.before damage.after",
    ),
    _Kind("servers interrupted notes checks", "notes checks.*"),
    _Kind("denied files written notes", "denied notes"),
    _Kind("rules denied", "rules.rule denied.path"),
)
_SARIF = _Kind(
    "$schema version runs",
    "runs.invocations.toolExecutionNotifications.message.text runs.results.message.text "
    "runs.results.properties.marker runs.results.suppressions.justification runs.results.fixes.*",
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
        for kind in _kinds_of(document):
            fields = {tuple(field.split(".")) for field in kind.fields.split()}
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


def _kinds_of(document: Any) -> list[_Kind]:
    match document:
        case {"schema_version": version} if version == SCHEMA_VERSION:
            return [kind for kind in _KINDS if all(key in document for key in kind.keys.split())]
        case {"$schema": str(), "version": str(), "runs": [{"tool": {"driver": {"name": "vocabaudit"}}}]}:
            return [_SARIF]
    return []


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
