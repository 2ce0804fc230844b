"""A profile's JSON form: what `audit --format json` writes, and what a saved or built-in profile is read from."""

from dataclasses import asdict
from typing import Any, get_args

from .errors import VocabauditError
from .profile import (
    MARKER_FIELDS,
    MAX_MARKER_LENGTH,
    MAX_NEIGHBOUR_LENGTH,
    OTHER_SPELLING,
    Evidence,
    FaultIn,
    Kind,
    Level,
    Marker,
    Neighbours,
    Problem,
    Profile,
    Setup,
    Severity,
    TokenType,
    Unchecked,
    is_marker_text,
    marker_fields,
)
from .roles import Role, parse_role

# The version that every JSON document of ours carries: profiles, baselines, protect records and reports.


SCHEMA_VERSION = 1


def check_version(document: dict[str, Any], origin: str) -> None:
    """Refuses a document that this release cannot read. `origin` names its file in the message."""
    version = document.get("schema_version")
    # Not isinstance(): JSON's `true` would pass for 1.
    if type(version) is not int or version != SCHEMA_VERSION:
        raise VocabauditError(
            f"{origin} has schema_version {version!r:.20}, and this release reads {SCHEMA_VERSION}. "
            "Upgrade vocabaudit, or write the file again."
        )


_MAX_TOKEN_ID = 2**63 - 1  # the most that the id column of `Profile.to_frame` holds
_KINDS = get_args(Kind)
_SEVERITIES = {severity.value: severity for severity in Severity}


def profile_document(profile: Profile) -> dict[str, Any]:
    """The profile as data for `json.dumps`. A model's profile needs no `fault_in`."""
    fault_in = {} if profile.fault_in == "model" else {"fault_in": profile.fault_in}
    return {
        "schema_version": SCHEMA_VERSION,
        "name": profile.name,
        "source": profile.source,
        "evidence": profile.evidence,
        **fault_in,
        "partial": profile.partial,
        "notes": profile.notes,
        "problems": [asdict(problem) for problem in profile.problems],
        "checked": profile.checked,
        "unchecked": [asdict(check) for check in profile.unchecked],
        "setup": _setup_document(profile.setup),
        "markers": [_marker_document(marker) for marker in profile.markers],
    }


def _setup_document(setup: Setup) -> dict[str, Any]:
    token_types = None if setup.token_types is None else dict(setup.token_types)
    return {**asdict(setup), "token_types": token_types}


def _marker_document(marker: Marker) -> dict[str, Any]:
    document = marker_fields(marker)
    if marker.neighbours is not None:
        document["not_after"] = list(marker.neighbours.not_after)
        document["not_before"] = list(marker.neighbours.not_before)
    return document


def parse_profile(document: dict[str, Any], origin: str) -> Profile:
    """Checks a document from `json.loads`, and makes its profile. `origin` names the file in an error.

    >>> marker = {"text": "<eos>", "id": 2, "kind": "token", "role": "stop", "severity": "critical", "reason": "stops"}
    >>> document = {"schema_version": 1, "name": "mine", "source": "us", "evidence": "declared", "markers": [marker]}
    >>> parse_profile(document, "mine.json").markers[0].role
    <Role.STOP: 'stop'>
    """
    check_version(document, origin)
    try:
        _check_header(document)
        markers = _parse_markers(document.get("markers"))
        problems = tuple(_parse_problem(entry) for entry in _objects(document, "problems"))
        checked = _strings(document, "checked") or ()
        unchecked = tuple(_parse_unchecked(entry) for entry in _objects(document, "unchecked"))
        setup = _parse_setup(document.get("setup", {}))
        fault_in = _parse_fault_in(document, markers)
    except ValueError as error:
        raise VocabauditError(
            f"{origin} is not a valid profile: {error}. Write it again with `vocabaudit audit MODEL --format json`."
        ) from error
    return Profile(
        name=document["name"],
        source=document["source"],
        evidence=document["evidence"],
        markers=markers,
        partial=bool(document.get("partial")),
        notes=tuple(document.get("notes", [])),
        problems=problems,
        checked=checked,
        unchecked=unchecked,
        setup=setup,
        fault_in=fault_in,
    )


def _check_header(document: dict[str, Any]) -> None:
    if "profiles" in document:
        raise ValueError("it compares several models, and a profile holds one")
    name = document.get("name")
    if not (isinstance(name, str) and name and isinstance(document.get("source"), str)):
        raise ValueError("it needs a name and a source")
    if document.get("evidence") not in get_args(Evidence):
        raise ValueError("evidence must be measured, declared or inferred")
    notes = document.get("notes", [])
    if not (isinstance(notes, list) and all(isinstance(note, str) for note in notes)):
        raise ValueError("notes must be a list of strings")


def _parse_fault_in(document: dict[str, Any], markers: tuple[Marker, ...]) -> FaultIn:
    """Without the field, it is a model's profile, unless it lists only what a library refuses."""
    is_library = all(marker.role == Role.REFUSED for marker in markers)
    fault_in: FaultIn = document.get("fault_in", "client" if is_library else "model")
    if fault_in not in get_args(FaultIn):
        raise ValueError("fault_in must be model, server or client")
    return fault_in


def _objects(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = document.get(key, [])
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise ValueError(f"{key} must be a list of objects")
    return entries


def _strings(document: dict[str, Any], key: str) -> tuple[str, ...] | None:
    entries = document.get(key)
    if entries is None:
        return None
    if not (isinstance(entries, (list, tuple)) and all(isinstance(entry, str) for entry in entries)):
        raise ValueError(f"{key} must be a list of strings")
    return tuple(entries)


def _parse_problem(entry: dict[str, Any]) -> Problem:
    has_texts = isinstance(entry.get("id"), str) and isinstance(entry.get("message"), str)
    if not (has_texts and entry.get("level") in get_args(Level)):
        raise ValueError("a problem needs an id, a message, and the level error or warning")
    return Problem(entry["id"], entry["level"], entry["message"], _strings(entry, "files") or ())


def _parse_unchecked(entry: dict[str, Any]) -> Unchecked:
    if not (isinstance(entry.get("id"), str) and isinstance(entry.get("reason"), str)):
        raise ValueError("a check that was not made needs an id and a reason")
    return Unchecked(entry["id"], entry["reason"])


def _parse_setup(entry: Any) -> Setup:
    if not (
        isinstance(entry, dict) and all(isinstance(entry.get(key), str | None) for key in ("padding", "end_token"))
    ):
        raise ValueError("setup must be an object, and its padding and end_token strings")
    types = entry.get("token_types")
    if types is not None:
        if not (isinstance(types, dict) and all(name in get_args(TokenType) for name in types.values())):
            raise ValueError("token_types must give each token as control, added or ordinary")
        types = tuple(sorted(types.items()))
    return Setup(
        _strings(entry, "stop_tokens"),
        entry.get("padding"),
        types,
        _strings(entry, "templates"),
        entry.get("end_token"),
    )


def _parse_markers(entries: Any) -> tuple[Marker, ...]:
    if not isinstance(entries, list):
        raise ValueError("markers must be a list")
    listed = [_parse_marker(entry, number) for number, entry in enumerate(entries, 1)]
    markers = tuple(marker for marker in listed if marker.severity is not Severity.NONE)
    if not markers:
        raise ValueError("it lists no marker, so every scan would look clean")
    return markers


def _parse_marker(entry: Any, number: int) -> Marker:
    try:
        text, token_id, kind = entry["text"], entry["id"], entry["kind"]
        role, reason = entry["role"], entry["reason"]
        severity = _SEVERITIES[entry["severity"]]
    except (KeyError, TypeError):
        raise ValueError(f"marker {number} needs {', '.join(MARKER_FIELDS)}, with a known severity") from None
    if not is_marker_text(text):
        raise ValueError(f"the text of marker {number} must have 1 to {MAX_MARKER_LENGTH} characters")
    has_valid_id = token_id is None or (type(token_id) is int and 0 <= token_id <= _MAX_TOKEN_ID)
    if not (has_valid_id and kind in _KINDS and isinstance(role, str) and isinstance(reason, str)):
        raise ValueError(f"marker {number} has a wrong id, kind, role or reason")
    neighbours = _parse_neighbours(entry, number)
    return Marker(text, token_id, kind, parse_role(role), severity, reason, _stored_effect(reason), neighbours)


def _parse_neighbours(entry: dict[str, Any], number: int) -> Neighbours | None:
    if "not_after" not in entry and "not_before" not in entry:
        return None
    not_after, not_before = entry.get("not_after", []), entry.get("not_before", [])
    for texts in (not_after, not_before):
        # An empty text stands beside everything, so it would hide the marker from every scan.
        if not (isinstance(texts, list) and all(_is_neighbour(text) for text in texts)):
            raise ValueError(
                f"not_after and not_before of marker {number} must list texts of 1 to {MAX_NEIGHBOUR_LENGTH} characters"
            )
    return Neighbours(tuple(not_after), tuple(not_before))


def _is_neighbour(text: Any) -> bool:
    return is_marker_text(text) and len(text) <= MAX_NEIGHBOUR_LENGTH


def _stored_effect(reason: str) -> str:
    """The file format has no field for a marker's effect: it stores "EFFECT (EVIDENCE)" as the reason.

    The role cannot stand in for it, because a user may have reworded the reason, and reports quote that wording.
    No other code looks inside a reason.

    >>> _stored_effect("another spelling; closes reasoning (well-known name)")
    'closes reasoning'
    """
    effect, _, _evidence = reason.removeprefix(OTHER_SPELLING).partition(" (")
    return effect
