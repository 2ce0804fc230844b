"""Real processes on a machine that misbehaves."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from builders import EXAMPLE, PATIENCE, ROOT, cli, process, refusal, write

from vocabaudit.scan import reader

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, /dev/full and resource limits")

SCAN = [sys.executable, "-P", "-m", "vocabaudit", "scan", "-m", "qwen3"]
# tree-sitter would take half a minute and 7 GB.
HARD = '"<think>";' + "a<" * 10_000


def capped(limit, size):
    import resource

    number = {"file size": resource.RLIMIT_FSIZE, "memory": resource.RLIMIT_DATA}[limit]
    return lambda: resource.setrlimit(number, (size, size))


def complaint(done):
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1), done.stderr
    return done.stderr.decode()


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def busy_workers(scan):
    """Waits until all the workers are set up and one has started a parser, so that no signal comes too early."""
    while True:
        assert scan.poll() is None
        workers = children(scan.pid)
        if any(children(worker) for worker in workers) and all(map(ignores_ctrl_c, workers)):
            return workers
        time.sleep(0.01)


def ignores_ctrl_c(pid):
    mask = re.search(r"SigIgn:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return bool(int(mask, 16) & (1 << (signal.SIGINT - 1)))


@contextmanager
def busy_scan():
    """A scan that will go on for minutes, and the ids of its workers."""
    write({f"{n}.cs": HARD for n in range(300)})
    out = Path("../out")  # in the scanned folder, -o would refuse to replace it
    out.write_text("old")
    with subprocess.Popen([*SCAN, "-o", out], stderr=subprocess.PIPE, text=True, start_new_session=True) as child:
        try:
            yield child, busy_workers(child)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
    assert out.read_text() == "old"


def test_ctrl_c_ends_the_workers_and_keeps_the_old_report(here):
    with busy_scan() as (child, workers):
        os.killpg(child.pid, signal.SIGINT)
        _, stderr = child.communicate(timeout=PATIENCE)
        assert (stderr.strip(), child.returncode) == ("error: Interrupted.", 130)
        assert not any(Path(f"/proc/{pid}").exists() for pid in workers)


def test_the_tests_of_ctrl_c_pass_in_a_background_job(tmp_path):
    def ignore_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    test = f"{__file__}::{test_ctrl_c_ends_the_workers_and_keeps_the_old_report.__name__}"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--no-cov", "--basetemp", tmp_path, test]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, preexec_fn=ignore_ctrl_c)
    assert done.returncode == 0, done.stdout


def test_a_killed_worker_is_no_clean_result(here):
    with busy_scan() as (child, workers):
        os.kill(workers[0], signal.SIGKILL)
        _, stderr = child.communicate(timeout=PATIENCE)
        assert "worker process died" in stderr
        assert child.returncode == 2


def test_a_file_that_stalls_the_parser_costs_only_its_own_context(here):
    write({"a.cs": HARD, "b.cs": 'var b = "<think>";'})
    report = json.loads(process("scan", "a.cs", "b.cs", "-m", "qwen3", "--format", "json").stdout)
    assert {file["path"]: file["findings"][0]["context"] for file in report["files"]} == {
        "a.cs": "text",
        "b.cs": "string",
    }
    assert "too hard to parse" in report["notes"][0]


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("target", ["/dev/full", "out"])
def test_a_full_disk_under_stdout_is_an_error(here, target, unbuffered):
    env = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with open(target, "wb") as out:
        done = subprocess.run(
            [*SCAN, EXAMPLE], stdout=out, stderr=subprocess.PIPE, env=env, preexec_fn=capped("file size", 100)
        )
    assert "Cannot write the output" in complaint(done)


@pytest.mark.parametrize("options", [["-o", "kept"], ["--update-baseline", "--baseline", "kept"]])
def test_a_full_disk_leaves_the_old_file(here, options):
    old = '{"schema_version": 1, "baseline": []}'
    write({"kept": old})
    done = process("scan", EXAMPLE, "-m", "qwen3", *options, preexec_fn=capped("file size", 100))
    assert "Cannot write kept" in complaint(done)
    assert (os.listdir(), Path("kept").read_text()) == (["kept"], old)


def test_a_closed_pipe_is_quiet_and_keeps_the_exit_code():
    theirs, ours = os.pipe()
    os.close(theirs)
    done = subprocess.run([*SCAN, EXAMPLE], stdout=ours, stderr=subprocess.PIPE)
    os.close(ours)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize("count", [0, 300], ids=["alone", "with workers"])
def test_odd_names_give_the_same_report_in_the_c_locale(here, count):
    names = ["é/日本.py", "-a.py", " b ", "c\nd", os.fsdecode(b"\xff.py"), "e\\f", "%41", "x" * 255]
    write(dict.fromkeys(names, "'é<think>'") | {f"clean/{n}": "" for n in range(count)})
    usual, plain = (
        process("scan", "-m", "qwen3", "--format", "json", env={"LANG": name, "LC_ALL": name}).stdout
        for name in ("C.UTF-8", "C")
    )
    assert usual == plain
    assert sorted(file["path"] for file in json.loads(plain)["files"]) == sorted(names)


@pytest.mark.parametrize("name", ["tokenizer.json", "chat_template.jinja", "tokenizer.model"])
def test_a_huge_model_file_is_refused_without_being_read(here, name):
    os.truncate(write({name: "{"}) / name, 40 << 30)
    assert "limit of 512 MB" in complaint(process("audit", name, preexec_fn=capped("memory", 300 << 20)))


def test_too_many_findings_are_refused(here, monkeypatch):
    monkeypatch.setattr(reader, "MAX_FINDINGS", 3)
    write({"a.txt": "<think>" * 2, "b.txt": "<think>"})
    assert cli("scan", "-m", "qwen3").exit_code == 1
    write({"b.txt": "<think>" * 2})
    assert "limit of 3 findings" in refusal(cli("scan", "-m", "qwen3"))


def test_endless_input_is_refused(here, monkeypatch):
    monkeypatch.setattr(reader, "MAX_FILE", 1000)
    assert "past the limit" in refusal(cli("scan", "-", "-m", "qwen3", input="a" * 1001))
