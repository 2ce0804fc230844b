"""The scan where Hyperscan has no wheel: in an interpreter that has every other package."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from builders import ROOT, cli_json, write
from packaging.requirements import Requirement

from vocabaudit.scan.reader import BLOCK_SIZE


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python with links to all that is installed but Hyperscan. Workers get the same path."""
    path = [str(ROOT)]
    for entry in filter(os.path.isdir, sys.path):
        if any(Path(entry).glob("hyperscan*")):
            links = tmp_path_factory.mktemp("packages")
            for package in Path(entry).iterdir():
                if not package.name.startswith("hyperscan"):
                    (links / package.name).symlink_to(package)
            path.append(str(links))
        else:
            path.append(entry)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
        # The timeout only turns a hang into a failure.
        result = subprocess.run([sys.executable, "-S", *arguments], env=environment, capture_output=True, timeout=300)
        assert result.stdout, result.stderr
        return result.stdout.decode()

    return run


def scan(python, *options):
    return json.loads(python("-m", "vocabaudit", "scan", "--format", "json", *options))


def test_neither_the_interpreter_nor_its_workers_can_import_it(python):
    script = (
        "from importlib.util import find_spec\n"
        "from vocabaudit.support.workers import Worker\n"
        "print(find_spec('hyperscan'), Worker().call(find_spec, 'hyperscan'))"
    )
    assert python("-c", script).split() == ["None", "None"]


@pytest.mark.parametrize("clean_files", [3, 600], ids=["in one process", "in workers"])
def test_the_report_is_the_same(here, python, clean_files):
    write({f"clean/{number}.py": "think = 1" for number in range(clean_files)})
    write(
        {
            "a.py": "a = '</think>'  # <｜end▁of▁sentence｜>",
            "near_miss.txt": "<unused99999999>",
            "boundary.txt": "x" * (BLOCK_SIZE - 3) + "<|im_end|>",
            "utf16.txt": "<think>".encode("utf-16"),
            "latin1.txt": "é <think>".encode("latin-1"),
            "binary": b"\0<think>",
        }
    )
    report = scan(python)
    assert {file["path"] for file in report["files"]} == {"a.py", "boundary.txt", "utf16.txt", "latin1.txt"}
    assert report == cli_json("scan")


@pytest.mark.parametrize(
    ("pattern", "stem"),
    [("*a" * 30 + "*b", "a" * 200), ("a" + "*" * 30 + "b", "a" * 200), ("**/a/" * 30 + "b", "a/" * 80)],
    ids=["stars apart", "stars in a row", "folders"],
)
def test_a_pattern_that_would_backtrack_for_ever_is_matched(here, python, pattern, stem):
    write({stem + "b": "<think>", stem + "c": "<think>"})
    options = "-m", "qwen3", "--exclude", pattern
    report = scan(python, *options)
    assert [file["path"] for file in report["files"]] == [stem + "c"]
    assert report == cli_json("scan", *options)


@pytest.mark.parametrize(
    ("system", "machine", "implementation", "version", "has_wheel"),
    [
        ("linux", "x86_64", "CPython", "3.11", True),
        ("linux", "aarch64", "CPython", "3.15", True),
        ("darwin", "arm64", "CPython", "3.13", True),
        ("darwin", "x86_64", "CPython", "3.13", True),
        ("win32", "AMD64", "CPython", "3.13", True),
        ("win32", "ARM64", "CPython", "3.13", False),
        ("linux", "ppc64le", "CPython", "3.13", False),
        ("linux", "armv7l", "CPython", "3.13", False),
        ("freebsd14", "amd64", "CPython", "3.13", False),
        ("linux", "x86_64", "PyPy", "3.11", False),
        ("linux", "x86_64", "CPython", "3.16", False),
    ],
)
def test_it_is_required_only_where_it_has_a_wheel(system, machine, implementation, version, has_wheel):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    (requirement,) = [Requirement(line) for line in dependencies if line.startswith("hyperscan")]
    platform = {
        "sys_platform": system,
        "platform_machine": machine,
        "platform_python_implementation": implementation,
        "python_version": version,
    }
    assert requirement.marker.evaluate(platform) == has_wheel
