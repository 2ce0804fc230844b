"""Whole processes against ripgrep, in one run: python benchmarks/scan.py LINUX_TREE TRANSFORMERS_TREE RG."""

import json
import os
import re
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from checkout import changed_copy
from measure import VOCABAUDIT, run

from vocabaudit.core.profile import marker_texts
from vocabaudit.tokenizer import catalog

RUNS = 7
MAX_MEGABYTES = 200
LINUX_FILES = range(78_001, 80_000)  # any other count is not the tree that the limits were set for
CHANGED_FILES = 20
MAX_UNSCANNED = 10
ONE_FILE = Path(__file__).parents[1] / "examples/chat-app/src/ReasoningFilter.cs"


def race(title, ours, theirs, folder, limit=None, runs=RUNS):
    """Alternates the two, so that a busy moment hits both. The first round only warms the cache."""
    run(ours, folder)
    run(theirs, folder)
    our_runs, their_runs = [], []
    for _ in range(runs):
        our_runs.append(run(ours, folder))
        their_runs.append(run(theirs, folder))
    our_time = statistics.median(one.seconds for one in our_runs)
    their_time = statistics.median(one.seconds for one in their_runs)
    ratio = our_time / their_time
    memory = max(one.megabytes for one in our_runs)
    print(f"| {title} | {our_time:.3f} s | {their_time:.3f} s | {ratio:.2f} | {limit or ''} | {memory:.0f} MB |")
    return (limit is None or ratio <= limit) and memory <= MAX_MEGABYTES


def race_fix(tree):
    """The reference here is our own scan of the same tree."""
    fix, scan = [VOCABAUDIT, "fix", "--check", "-m", "qwen3"], [VOCABAUDIT, "scan", "-m", "qwen3"]
    return race("transformers, qwen3: fix --check against scan", fix, scan, tree, limit=3)


def race_since(linux, ripgrep):
    """Ripgrep searches the tree itself, where it has no .git folder to read."""
    copy = changed_copy(linux, CHANGED_FILES)
    options = ["-m", "qwen3", "--since", "HEAD"]
    scanned = scan_json(copy, *options)["summary"]["scanned"]
    assert scanned == CHANGED_FILES, f"--since read {scanned} files"
    title = f"Linux, qwen3, --since with {CHANGED_FILES} changed files"
    return race(title, [VOCABAUDIT, "scan", *options, copy], ripgrep, linux, limit=1.0)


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


def main(linux, transformers, rg):
    files = sum(path.is_file() for path in linux.rglob("*"))
    scanned = scan_json(linux, "-m", "qwen3")["summary"]["scanned"]
    assert files in LINUX_FILES, f"the Linux tree has {files} files"
    assert files - MAX_UNSCANNED < scanned <= files, f"{scanned} of {files} files were scanned"
    print(f"Linux: {scanned:,} files scanned; {os.cpu_count()} cores; median of {RUNS} runs\n")
    print("| Work | vocabaudit | Reference | Ratio | Limit | Peak memory |\n|---|---|---|---|---|---|")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        one_model = ripgrep_command(rg, ["qwen3"], Path(folder, "one"))
        all_models = ripgrep_command(rg, [profile.name for profile in catalog.load_all()], Path(folder, "all"))
        scan, survey = [VOCABAUDIT, "scan", "-m", "qwen3"], [VOCABAUDIT, "scan"]
        results.append(race("Linux, qwen3", scan, one_model, linux, limit=1.7))
        results.append(race("Linux, whole catalog", survey, all_models, linux, limit=0.8))
        results.append(race_since(linux, one_model))
        results.append(race("transformers, qwen3", scan, one_model, transformers, limit=8))
        results.append(race("transformers, whole catalog", survey, all_models, transformers))
    results.append(race_fix(transformers))
    one = [VOCABAUDIT, "scan", ONE_FILE, "-m", "qwen3"]
    results.append(race("One file, qwen3", one, [sys.executable, "-c", "pass"], ".", limit=8, runs=25))
    results.append(cross_check(transformers))
    return 0 if all(results) else "A limit was passed."


if __name__ == "__main__":
    sys.exit(main(*(Path(argument).absolute() for argument in sys.argv[1:])))
