"""Fixes a copy of a Python tree for the whole catalog, and checks the result: fix.py FOLDER."""

import ast
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import VOCABAUDIT, run

from vocabaudit.tokenizer import catalog

MODELS = [f"--model={name}" for name in catalog.names()]
GOAL_SHARE_FIXED = 0.9


def scan(folder):
    return run([VOCABAUDIT, "scan", "--no-config", "--format", "json", *MODELS], folder)


def findings_in_strings(scan_run):
    files = [file for file in json.loads(scan_run.output)["files"] if file["path"].endswith(".py")]
    return sum(finding["context"] in ("string", "prompt") for file in files for finding in file["findings"])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.py")}


def ruff_format(folder):
    # 119 is the line length of transformers.
    command = [sys.executable, "-m", "ruff", "format", "--quiet", "--isolated", "--no-cache", "--line-length=119"]
    subprocess.run(command, cwd=folder, check=True)


def main(tree, copy):
    for file in json.loads(scan(tree).output)["files"]:
        (copy / file["path"]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tree / file["path"], copy / file["path"])
    original = contents(copy)
    first_scan = scan(copy)
    fix = run([VOCABAUDIT, "fix", *MODELS], copy)
    fixed = contents(copy)
    found, left = findings_in_strings(first_scan), findings_in_strings(scan(copy))
    share = 1 - left / found
    print(f"fixed {found - left} of {found} findings in Python strings ({share:.1%}; goal {GOAL_SHARE_FIXED:.0%})")
    print(f"fix {fix.seconds:.2f} s, scan {first_scan.seconds:.2f} s, ratio {fix.seconds / first_scan.seconds:.1f}")

    changed = [path for path in original if fixed[path] != original[path]]
    damaged = [path for path in changed if ast.dump(ast.parse(fixed[path])) != ast.dump(ast.parse(original[path]))]
    print(f"{len(changed)} files changed, {len(damaged)} with another AST")

    run([VOCABAUDIT, "fix", *MODELS], copy)
    is_settled = contents(copy) == fixed
    print(f"a second run changed {'nothing' if is_settled else 'files'}")

    ruff_format(copy)
    returned = findings_in_strings(scan(copy)) - left
    reformatted = sum(text != fixed[path] for path, text in contents(copy).items())
    print(f"ruff format changed {reformatted} files, and brought back {returned} findings")
    return left < found and not damaged and is_settled and not returned


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(sys.argv[1]), Path(folder)) else 1)
