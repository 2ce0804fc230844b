"""Holds a scan's under-trained findings against the real tokenizer, and checks that the shield hides those tokens.

Usage: ordinary.py PROFILE TOKENIZER_JSON FOLDER...

PROFILE is what `vocabaudit audit MODEL --weights --format json` wrote. For each line and token, the findings are
compared with how often the tokenizer gives that token's id. Lines that lack a token's letters cannot form it.
"""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import VOCABAUDIT

from vocabaudit import Codec, load_profile
from vocabaudit.core.profile import profile_document
from vocabaudit.tokenizer.sources.encoders import JsonEncoder


def findings(profile, folder, scratch):
    """How often the command finds each marker, by path, line and marker."""
    scratch.write_text(json.dumps(profile_document(profile)))
    done = subprocess.run([VOCABAUDIT, "scan", folder, "-m", scratch, "--format", "json"], capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    files = json.loads(done.stdout)["files"]
    return Counter((file["path"], found["line"], found["marker"]) for file in files for found in file["findings"])


def lines_at(places):
    """The text of each line, with its end, by path and number."""
    files, lines = {}, {}
    for path, number, _ in places:
        if path not in files:
            files = {path: Path(path).read_text(errors="replace").split("\n")}
        lines[path, number] = files[path][number - 1] + "\n"
    return lines


def shield_faults(profile, tokenizer, lines, spelling):
    """How many lines do not come back as they were, or still hold one of the tokens when encoded."""
    codec = Codec(profile, spelling=spelling)
    token_ids = {marker.id for marker in profile.markers}
    hidden = [codec.encode(line) for line in lines]
    results = zip(lines, hidden, tokenizer.encode(hidden), strict=True)
    return sum(codec.decode(text) != line or not token_ids.isdisjoint(ids) for line, text, ids in results)


def compare(profile, tokenizer, folder, scratch):
    everywhere = replace(profile, markers=tuple(replace(marker, neighbours=None) for marker in profile.markers))
    letters = findings(everywhere, folder, scratch)
    found = findings(profile, folder, scratch)
    lines = lines_at(letters)
    texts = {marker.id: marker.text for marker in profile.markers}
    real = Counter()
    for (path, number), ids in zip(lines, tokenizer.encode(list(lines.values())), strict=True):
        real.update((path, number, texts[id]) for id in ids if id in texts)
    false, missed = found - real, real - found
    distinct = sorted(set(lines.values()))
    faults = [shield_faults(profile, tokenizer, distinct, spelling) for spelling in ("word", "same-length")]
    print(
        f"{folder}: letters {letters.total():,}, tokens {real.total():,}, findings {found.total():,}, "
        f"false {false.total():,}, missed {missed.total():,}; "
        f"shield faults in {len(distinct):,} lines: word {faults[0]}, same-length {faults[1]}"
    )
    for name, wrong in (("false", false), ("missed", missed)):
        if wrong:
            print(f"  most often {name}:", Counter(marker for _, _, marker in wrong.elements()).most_common(5))


def main():
    profile_path, tokenizer_path, *folders = sys.argv[1:]
    profile = load_profile(profile_path)
    profile = replace(profile, markers=tuple(marker for marker in profile.markers if marker.role == "undertrained"))
    tokenizer = JsonEncoder(Path(tokenizer_path).read_text())
    print(f"{profile.name}: {len(profile.markers):,} under-trained tokens")
    with TemporaryDirectory() as scratch:
        for folder in folders:
            compare(profile, tokenizer, folder, Path(scratch, "profile.json"))


if __name__ == "__main__":
    main()
