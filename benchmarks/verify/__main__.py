"""Makes edits to published code, and counts those that `vocabaudit verify` calls damage."""

import argparse
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from random import Random

from vocabaudit.project.git import git

from ..measure import VOCABAUDIT
from . import cases
from .packages import MODELS, SETS, markers_in, releases_of
from .sites import sites_in

CASES_OF_A_KIND = 30
_MODEL_OPTIONS = [f"--model={model}" for model in MODELS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="the folder that keeps the packages' files")
    parser.add_argument("--set", choices=SETS, action="append", help="measure only this set of packages")
    parser.add_argument("--kind", default="", help="measure only the kinds whose names hold this text")
    parser.add_argument("--checkout", type=Path, help="measure the `verify` of this other checkout")
    parser.add_argument("--keep", type=Path, help="keep the repositories in this folder, and name each wrong verdict")
    options = parser.parse_args()
    for name in options.set or SETS:
        releases = {package.name: releases_of(package, options.cache) for package in SETS[name]}
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=options.keep or scratch))
            print(f"\n{name}: " + ", ".join(releases))
            _measure(releases, folder, options)


def _measure(releases, folder, options):
    sites = {"string": [], "comment": []}
    for versions in releases.values():
        for path, text in versions[-1].items():
            for site in sites_in(path, text):
                sites[site.token.kind].append(site)
    damage = _draw(cases.DAMAGE_IN_STRINGS, sites["string"]) | _draw(cases.DAMAGE_IN_COMMENTS, sites["comment"])
    refactorings = _draw(cases.REFACTORINGS_OF_STRINGS, sites["string"])
    refactorings |= _draw(cases.REFACTORINGS_OF_COMMENTS, sites["comment"])
    if options.kind in "fix":
        refactorings["fix"] = _fixed(sites["string"], folder / "to-fix")

    _report("Damage caught", damage, True, folder, options)
    _report("False alarms", refactorings, False, folder, options)
    _report_releases(releases, folder, options)


def _draw(edits, sites):
    """Cases of each kind. The files take turns, so that one with hundreds of markers does not decide the result."""
    drawn = {}
    for kind, edit in edits.items():
        random = Random(kind)
        by_file = defaultdict(list)
        for site in random.sample(sites, len(sites)):
            by_file[site.path].append(site)
        waiting = [by_file[path] for path in random.sample(sorted(by_file), len(by_file))]
        drawn[kind] = []
        while waiting and len(drawn[kind]) < CASES_OF_A_KIND:
            of_file = waiting.pop(0)
            while of_file:
                if case := edit(of_file.pop(), random):
                    drawn[kind].append(case)
                    waiting.append(of_file)
                    break
    return drawn


def _fixed(sites, folder):
    """A case for each file that `vocabaudit fix` changes."""
    texts = {site.path: site.text for site in sites}
    _write(folder, texts)
    done = subprocess.run([VOCABAUDIT, "fix", "--no-config", *_MODEL_OPTIONS, "."], cwd=folder, capture_output=True)
    if done.returncode not in (0, 1):
        print(f"`fix` failed, so its edits are not measured: {done.stderr.decode().strip()}")
    results = {path: (folder / path).read_bytes().decode() for path in texts}
    return [cases.Case({path: text}, {path: results[path]}) for path, text in texts.items() if results[path] != text]


def _report(title, batches, is_damage, folder, options):
    """The cases of one kind share a repository, each in a folder of its own."""
    print(title)
    all_flagged = all_cases = 0
    for kind, batch in batches.items():
        if options.kind not in kind or not batch:
            continue
        before, after = {}, {}
        for number, case in enumerate(batch):
            before |= {f"{number}/{path}": text for path, text in case.before.items()}
            after |= {f"{number}/{path}": text for path, text in case.after.items()}
        repository = folder / kind.replace(",", "").replace(" ", "-")
        flagged = {int(path.partition("/")[0]) for path in _verify(repository, before, after, options.checkout)}
        _print_row(kind, len(flagged), len(batch))
        wrong = set(range(len(batch))) - flagged if is_damage else flagged
        if options.keep and wrong:
            print(f"      wrong in {repository}: {sorted(wrong)}")
        all_flagged += len(flagged)
        all_cases += len(batch)
    _print_row("all", all_flagged, all_cases)


def _report_releases(releases, folder, options):
    """Each step from one release to the next has a repository of its own. Any report counts as a false alarm."""
    if options.kind not in "releases":
        return
    print("False alarms between releases, of the edited files that hold markers")
    all_flagged = all_edited = others_flagged = others = 0
    for package, versions in releases.items():
        package_flagged = package_edited = 0
        for step, (before, after) in enumerate(pairwise(versions)):
            changed = {path for path in before | after if before.get(path) != after.get(path)}
            changed = {path for path in changed if markers_in(before.get(path, "") + after.get(path, ""))}
            if not changed:
                continue
            edited = changed & before.keys() & after.keys()
            repository = folder / f"{package.replace('/', '-')}-{step}"
            flagged = _verify(repository, before, after, options.checkout)
            if options.keep and flagged:
                print(f"      wrong in {repository}: {sorted(flagged)}")
            package_flagged += len(flagged & edited)
            package_edited += len(edited)
            others_flagged += len(flagged & (changed - edited))
            others += len(changed - edited)
        _print_row(package, package_flagged, package_edited)
        all_flagged += package_flagged
        all_edited += package_edited
    _print_row("all", all_flagged, all_edited)
    _print_row("besides: new and deleted files", others_flagged, others)


def _print_row(name, count, total):
    if total:
        print(f"  {name:45} {count:4} of {total:4}  {count / total:6.1%}", flush=True)


def _verify(repository, before, after, checkout):
    """The paths in which `verify` finds damage."""
    _write(repository, before)
    git(str(repository), "init", "--quiet")
    git(str(repository), "add", "--force", ".")
    git(
        str(repository),
        "-c",
        "user.name=bench",
        "-c",
        "user.email=bench@example.com",
        "commit",
        "--allow-empty",
        "--message=Before",
    )
    for path in before.keys() - after.keys():
        (repository / path).unlink()
    _write(repository, after)
    environment = os.environ | ({"PYTHONPATH": str(checkout.resolve())} if checkout else {})
    command = [VOCABAUDIT, "verify", "--no-config", "--format=json", "--all", *_MODEL_OPTIONS]
    done = subprocess.run(command, cwd=repository, env=environment, capture_output=True)
    assert done.returncode in (0, 1) and done.stdout, done.stderr.decode()
    return {damage["path"] for damage in json.loads(done.stdout)["damage"]}


def _write(folder, texts):
    folder.mkdir(exist_ok=True)
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())


if __name__ == "__main__":
    main()
