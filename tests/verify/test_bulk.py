from pathlib import Path

from builders import cli_json, git, write

from vocabaudit.codec import SPELLINGS, Encoder
from vocabaudit.verify.diff import ChangedFile, added_lines, bulk_hunks

ROWS = [f"{number},{'Zürich' * 20}" for number in range(10_000)]


def damage_after(before, after):
    write(before)
    git("init")
    git("add", ".")
    git("commit", "-m", "base")
    for name in before:
        Path(name).unlink()
    write(after)
    return [(one["kind"], one["line"]) for one in cli_json("verify", "-m", "qwen3")["damage"]]


def test_only_the_lines_near_a_marker_are_kept():
    encoder = Encoder({"</think>"}, SPELLINGS["word"]({"</think>"}))
    hunks = list(bulk_hunks(encoder, [ChangedFile("a.csv", [], [*ROWS, "</think>"])]))
    assert [(line.number, line.text) for line in added_lines(hunks)] == [(10_001, "</think>")]


def test_the_leaks_in_a_large_new_file_are_found(here):
    rows = [*ROWS[:150], "VSHIELD_CLOSE_THINK_TAG", *ROWS[150:], "</\u200bthink>"]
    assert damage_after({"a": "a"}, {"a.csv": "\n".join(rows)}) == [("sentinel", 151), ("broken", 10_002)]


def test_a_large_file_that_was_renamed_is_still_compared(here):
    before = {"a.csv": "\n".join(['first,"</think>",last', *ROWS])}
    assert damage_after(before, {"b.csv": "\n".join(['first,"",last', *ROWS])}) == [("dropped", 1)]
