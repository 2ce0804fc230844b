"""Each command that changes a user's files, on a full disk, under an interrupt, and as root."""

import contextlib
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from builders import cli, write

resource = pytest.importorskip("resource")

PROTECT = ["protect", "--agent", "opencode", "--agent", "cursor"]
COMMANDS = {
    "report": ["scan", "-m", "qwen3", "src", "-o", "out.txt"],
    "baseline": ["scan", "-m", "qwen3", "src", "--baseline", "b.json", "--update-baseline"],
    "protect": [*PROTECT, "-m", "qwen3"],
    "remove": [*PROTECT, "--remove"],
    "verify": ["verify", "-m", "qwen3", "--fix"],
    "fix": ["fix", "-m", "qwen3", "src"],
}
SOURCE = 'END = "</think>"\n'


def files():
    found = (path for path in Path().rglob("*") if path.is_file() and path.parts[0] != ".git")
    return {str(path): path.read_bytes() for path in found}


def restore(contents):
    for name in files():
        os.unlink(name)
    for name, data in contents.items():
        Path(name).write_bytes(data)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    with contextlib.chdir(folder):
        prepare()
    return folder


def prepare():
    write({"src/a.py": SOURCE * 3, "opencode.json": '{"theme": "' + "x" * 99 + '"}\n', ".cursorignore": "mine/\n" * 20})
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    for arguments in (["init", "-q", "--template="], ["add", "."], [*identity, "commit", "-qm", "start"]):
        subprocess.run(["git", *arguments], check=True)
    for name in ("report", "baseline", "protect"):
        cli(*COMMANDS[name])
    write({"src/b.py": SOURCE * 9, "src/leak.py": 'END = "VSHIELD_CLOSE_THINK_TAG"\n' + "# more\n" * 9000})


@pytest.fixture(params=COMMANDS)
def command(request, here, prepared):
    """A command that has something to change in files that exist."""
    shutil.copytree(prepared, here, dirs_exist_ok=True)
    return COMMANDS[request.param]


def test_a_full_disk_loses_nothing(command):
    # verify needs room for git's own temporary files, or it would fail before it writes.
    room = 50_000 if command[0] == "verify" else 50
    before = files()
    done = subprocess.run(
        [sys.executable, "-B", "-m", "vocabaudit", *command],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2
    assert "Cannot write" in done.stderr
    assert "Traceback" not in done.stderr
    assert files() == before


def test_an_interrupt_at_any_write_leaves_whole_files_and_a_second_run_finishes(command, monkeypatch):
    before = files()
    cli(*command)
    after = files()
    assert after != before
    for survived in itertools.count():
        restore(before)
        writes = []

        def interrupt(descriptor, writes=writes, survived=survived):
            writes.append(descriptor)
            if len(writes) > survived:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", interrupt)
            code = cli(*command).exit_code
        if len(writes) <= survived:
            break
        assert code not in (0, 1)
        for name, data in files().items():
            assert data in (before.get(name), after.get(name)), name
        cli(*command)
        assert files() == after
    assert survived > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write a file that it then gives away")
def test_root_keeps_the_owner_and_the_mode(command):
    before = files()
    for name in before:
        os.chown(name, 1234, 5678)
        os.chmod(name, 0o640)
    cli(*command)
    assert files() != before
    for name in files():
        status = os.stat(name)
        assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640), name
