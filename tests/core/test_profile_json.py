import json

import pytest

from vocabaudit import Marker, Profile, Severity
from vocabaudit.core.profile import profile_document
from vocabaudit.core.roles import Role
from vocabaudit.core.stored import parse_profile


def stored_and_read(marker):
    document = profile_document(Profile("mine", "a test", "declared", (marker,)))
    (read,) = parse_profile(json.loads(json.dumps(document)), "mine.json").markers
    return read


@pytest.mark.parametrize(
    ("role", "reason", "effect"),
    [
        ("stop", "stops generation (stop id)", "stops generation"),
        ("stop", "another spelling; stops generation (stop id)", "stops generation"),
        ("stop", "breaks our parser (see (a) and (b))", "breaks our parser"),
        ("our own role", "is ours", "is ours"),
    ],
)
def test_a_stored_marker_keeps_its_wording(role, reason, effect):
    marker = Marker("<a>", 1, "token", role, Severity.HIGH, reason)
    read = stored_and_read(marker)
    assert read == marker
    assert read.effect == effect


def test_a_known_role_is_read_as_a_member():
    assert stored_and_read(Marker("<a>", 1, "token", "stop", Severity.HIGH, "stops")).role is Role.STOP
