"""Whole scans against ripgrep and against another commit, in one run: scan.py FOLDER [COMMIT].

FOLDER holds what fetch.sh fetched. A missed goal is only printed. The run fails on a wrong result, or if a row is
clearly slower than at the commit.
"""

import json
import os
import re
import shutil
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from checkout import changed_copy
from commits import RELEASE, ROOT, code_in, copy_of
from measure import VOCABAUDIT, run

from vocabaudit.core.profile import marker_texts
from vocabaudit.tokenizer import catalog

CLEARLY_SLOWER = 1.05  # than the commit, in three rounds of four
GOAL_MEGABYTES = 200
LINUX_FILES = range(78_001, 80_000)  # any other count is not the tree that the goals were set for
CHANGED_FILES = 20
MAX_UNSCANNED = 10
FILES_OF_A_LANGUAGE = 100
ONE_FILE = ROOT / "examples/chat-app/src/ReasoningFilter.cs"
SCAN, SURVEY = [VOCABAUDIT, "scan", "-m", "qwen3"], [VOCABAUDIT, "scan"]


class Race(NamedTuple):
    title: str
    command: list
    folder: Path
    reference: list  # ripgrep's command, unless the title says otherwise
    goal: float | None = None  # for our time over the reference's
    rounds: int = 7


def keeps_up(race, other_code):
    """Prints a row. The three take turns, so that a busy moment hits them all. A first round only warms the cache."""
    runners = {"ours": (race.command, ROOT), "other": (race.command, other_code), "reference": (race.reference, ROOT)}
    runs = {name: [] for name in runners}
    for number in range(1 + race.rounds):
        for name in ("ours", "other", "reference") if number % 2 else ("other", "ours", "reference"):
            command, code = runners[name]
            with code_in(code):
                runs[name].append(run(command, race.folder))
    ours, other, reference = ([one.seconds for one in runs[name][1:]] for name in runners)
    our_time, reference_time = statistics.median(ours), statistics.median(reference)
    ratio = our_time / reference_time
    goal = "" if race.goal is None else f"{race.goal}, {'met' if ratio <= race.goal else 'missed'}"
    lower_quartile, against_commit, _ = statistics.quantiles(a / b for a, b in zip(ours, other, strict=True))
    is_slower = lower_quartile > CLEARLY_SLOWER
    megabytes = max(one.megabytes for one in runs["ours"])
    print(
        f"| {race.title} | {our_time:.3f} s | {reference_time:.3f} s | {ratio:.2f} | {goal} "
        f"| {against_commit:.2f}{', SLOWER' if is_slower else ''} | {megabytes:.0f} MB |",
        flush=True,
    )
    return not is_slower


def races(trees, scratch):
    linux, transformers, rg = trees / "linux-source-6.1", trees / "transformers", trees / "ripgrep/bin/rg"
    one_model = ripgrep_command(rg, ["qwen3"], scratch / "one")
    all_models = ripgrep_command(rg, catalog.names(), scratch / "all")
    yield Race("Linux, qwen3", SCAN, linux, one_model, goal=1.7, rounds=11)
    yield Race("Linux, whole catalog", SURVEY, linux, all_models, goal=0.8)

    copy = changed_copy(linux, CHANGED_FILES)
    scanned = scan_json(copy, "-m", "qwen3", "--since", "HEAD")["summary"]["scanned"]
    assert scanned == CHANGED_FILES, f"--since read {scanned} files"
    # Ripgrep searches the tree itself, where it has no .git folder to read.
    since = [*SCAN, "--since", "HEAD", copy]
    yield Race(f"Linux, qwen3, --since with {CHANGED_FILES} changed files", since, linux, one_model, goal=1.0)

    yield Race("transformers, qwen3", SCAN, transformers, one_model, goal=8)
    yield Race("transformers, whole catalog", SURVEY, transformers, all_models)
    fix = [VOCABAUDIT, "fix", "--check", "-m", "qwen3"]
    # Beside the wheel's RECORD, every file would count as vendored and be left alone.
    own_code = shutil.copytree(transformers / "transformers", scratch / "transformers")
    assert b"\n+++ " in run([VOCABAUDIT, "fix", "--diff", "-m", "qwen3"], own_code).output, "fix changes nothing"
    yield Race("transformers, qwen3: fix --check against scan", fix, own_code, SCAN, goal=3)
    for language, suffix in {"C": ".c", "C++": ".h", "JSON": ".json", "YAML": ".yaml"}.items():
        marked = marked_copies(linux, suffix, scratch / language)
        yield Race(f"{FILES_OF_A_LANGUAGE} files of {language}, each with a marker", SCAN, marked, one_model)
    yield Race(
        "One file, qwen3: against an empty Python", [*SCAN, ONE_FILE], ROOT, [sys.executable, "-c", "pass"], 8, 25
    )


def marked_copies(tree, suffix, folder):
    """Real files with a marker in the last line, so that each is parsed."""
    files = sorted(tree.rglob(f"*{suffix}"))
    folder.mkdir()
    for number, file in enumerate(files[:: len(files) // FILES_OF_A_LANGUAGE][:FILES_OF_A_LANGUAGE]):
        text = file.read_bytes()
        if suffix == ".json":
            text = b'[%s,\n"</think>"]\n' % text
        else:
            text += b"\n# </think>\n" if suffix == ".yaml" else b"\n// </think>\n"
        (folder / f"{number}{suffix}").write_bytes(text)
    found = scan_json(folder, "-m", "qwen3")["files"]
    assert len(found) == FILES_OF_A_LANGUAGE, f"{len(found)} marked {suffix} files were found"
    return folder


def scan_json(tree, *options):
    return json.loads(run([VOCABAUDIT, "scan", "--format", "json", *options], tree).output)


def cross_check(tree):
    """Every finding of a survey against one regular expression for each model and kind."""
    report = scan_json(tree)
    ours = Counter(
        (file["path"], finding["line"], finding["column"], finding["marker"], model)
        for file in report["files"]
        for finding in file["findings"]
        for model in finding["models"]
    )
    searches = []
    for profile in catalog.load_all():
        for kind in ("token", "delimiter", "character"):
            if texts := sorted((m.text for m in profile.markers if m.kind == kind), key=len, reverse=True):
                searches.append((profile.name, re.compile("|".join(map(re.escape, texts)))))
    skipped = {skip["path"] for skip in report["skipped"]}
    theirs = Counter()
    for path in tree.rglob("*"):
        name = path.relative_to(tree).as_posix()
        if path.is_file() and name not in skipped:
            text = path.read_text("utf-8-sig")
            for model, search in searches:
                for match in search.finditer(text):
                    at = match.start()
                    line = text.count("\n", 0, at) + 1
                    column = at - text.rfind("\n", 0, at)
                    theirs[name, line, column, match[0], model] += 1
    missed, invented = (theirs - ours).total(), (ours - theirs).total()
    print(
        f"\ntransformers: {report['summary']['findings']:,} findings in {len(report['files']):,} of "
        f"{report['summary']['scanned']:,} files; {theirs.total():,} by model in the independent search; "
        f"{missed} missed, {invented} invented"
    )
    return bool(theirs) and not missed and not invented


def ripgrep_command(rg, models, list_file):
    """A search for the markers of some models, which it reads from a file that this writes."""
    markers = marker_texts(catalog.load(name) for name in models)
    list_file.write_text("\n".join(markers), "utf-8")
    return [rg, "-F", "--hidden", "-f", list_file, "."]


def main(trees, commit=RELEASE):
    trees = Path(trees).absolute()
    linux = trees / "linux-source-6.1"
    files = sum(path.is_file() for path in linux.rglob("*"))
    scanned = scan_json(linux, "-m", "qwen3")["summary"]["scanned"]
    assert files in LINUX_FILES, f"the Linux tree has {files} files"
    assert files - MAX_UNSCANNED < scanned <= files, f"{scanned} of {files} files were scanned"
    print(f"Linux: {scanned:,} files scanned; {os.cpu_count()} cores; medians of 7 to 25 rounds\n")
    print(
        f"| Work | vocabaudit | Reference | Ratio | Goal | Against {commit} | Peak memory (goal {GOAL_MEGABYTES} MB) |"
    )
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, copy_of(commit) as other_code:
        slower = [race.title for race in races(trees, Path(scratch)) if not keeps_up(race, other_code)]
    if not cross_check(trees / "transformers"):
        return "The scan and the independent search disagree."
    return f"Clearly slower than {commit}: {'; '.join(slower)}." if slower else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
