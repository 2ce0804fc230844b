"""Real tokenizer files."""

import csv
from functools import cache

from vocabaudit import Severity, load_profile


def test_every_expected_row_holds(reference, real_profile):
    @cache
    def markers(source):
        profile = real_profile(source) if source.startswith("./") else load_profile(source)
        return {marker.text: marker for marker in profile.markers}

    def holds(row):
        marker = markers(row["source"]).get(row["text"])
        severity, expect = marker.severity if marker else Severity.NONE, row["expect"]
        rated = severity >= expect[2:] if expect.startswith(">=") else severity == expect
        return rated and (not row["id"] or marker.id == int(row["id"]))

    with (reference / "EXPECTED.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(rows) > 100
    assert [row for row in rows if not holds(row)] == []


def test_every_family_has_a_critical_or_high_marker_unless_nothing_collapses(reference, real_profile):
    def worst_structure(path):
        return max(marker.severity for marker in real_profile(path).markers if marker.kind != "character")

    worst = {path.name: worst_structure(path) for path in reference.iterdir() if path.is_dir()}
    assert {name for name, severity in worst.items() if severity < "high"} == {"mistral-v3", "mistral-v7"}
