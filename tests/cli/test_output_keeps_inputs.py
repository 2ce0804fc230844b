import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from builders import cli, refusal, write

from vocabaudit import load_profile, scan_paths

pytestmark = pytest.mark.usefixtures("here")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links and devices")
SOURCE = 'END = "</think>"\n'
PROGRAM = [sys.executable, "-m", "vocabaudit"]
SCAN = ["scan", "-m", "qwen3"]
PROTECT = ["protect", "-m", "qwen3", "--agent", "cursor"]


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("committed")
    model = {"added_tokens_decoder": {"1": {"content": "<eos>", "special": True}}, "eos_token": "<eos>"}
    write({"src/a.py": SOURCE, "src/clean.py": "x = 1\n", "m/tokenizer_config.json": json.dumps(model)}, folder)
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    for arguments in (["init", "-q", "--template="], ["add", "."], [*identity, "commit", "-qm", "start"]):
        subprocess.run(["git", *arguments], check=True, cwd=folder)
    return folder


@pytest.fixture
def project(here, committed):
    shutil.copytree(committed, here, dirs_exist_ok=True)


def assert_refused(arguments, target):
    before = Path(target).read_bytes()
    assert "would overwrite" in refusal(cli(*arguments, "-o", target))
    assert Path(target).read_bytes() == before


@pytest.mark.parametrize("command", [SCAN, [*SCAN, "src"], ["fix", "-m", "qwen3"], PROTECT, ["verify"]])
def test_a_file_in_a_folder_that_is_read_stays_and_nothing_else_is_written(project, command):
    assert_refused(command, "src/clean.py")
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


@pytest.mark.parametrize("command", [["audit", "m"], ["query", "m", "a"], ["scan", "src", "-m", "m"]])
def test_a_file_of_a_model_stays(project, command):
    assert_refused(command, "m/tokenizer_config.json")


def test_a_profile_that_the_config_uses_stays_though_it_is_a_report(project):
    cli("audit", "qwen3", "--format", "json", "-o", "saved.json")
    write({"vocabaudit.toml": 'models = ["saved.json"]\n'})
    assert_refused(["scan", "src"], "saved.json")


def test_a_baseline_a_record_and_a_list_of_files_are_not_reports(project):
    cli(*SCAN, "--baseline", "b.json", "--update-baseline")
    cli("protect", "-m", "qwen3", "--agent", "opencode")
    write({"MANIFEST": "src/a.py\nsrc/clean.py\n", "own.json": '{"schema_version": 1, "models": []}'})
    write({"notes.py": "# TODO: 3 markers\nx = 1\n"})
    (record,) = Path().glob(".vocabaudit*")
    for target in ("b.json", record.name, "MANIFEST", "own.json", "notes.py"):
        assert_refused(SCAN, target)


@posix
def test_a_link_does_not_get_round_it(project):
    os.symlink("src/clean.py", "out.txt")
    os.symlink("src", "linked")
    assert_refused([*SCAN, "src"], "out.txt")
    assert_refused([*SCAN, "linked"], "src/clean.py")


def test_a_file_that_was_not_read_is_replaced(project):
    write({"src/old.txt": "old"})
    assert cli(*SCAN, "--exclude", "old.txt", "-o", "src/old.txt").exit_code == 1
    assert "unsafe" in Path("src/old.txt").read_text()


def formats_of(command):
    return re.search(r"--format \[(.+?)\]", cli(command[0], "--help").stdout)[1].split("|")


COMMANDS = [
    SCAN,
    [*SCAN, "src/clean.py"],
    ["fix", "-m", "qwen3", "--check"],
    ["audit", "qwen3"],
    ["audit", "m", "qwen3", "tiktoken"],
    [*PROTECT, "--dry-run"],
    ["verify", "-m", "qwen3"],
    ["query", "qwen3", "a</think>"],
    ["models"],
]


@pytest.mark.parametrize("command", COMMANDS)
def test_an_earlier_report_in_any_format_is_replaced(project, command):
    for format in formats_of(command):
        Path("out").unlink(missing_ok=True)
        assert cli(*command, "--format", format, "-o", "out").exit_code in (0, 1)
        assert cli(*SCAN, "--format", "paths", "-o", "out").exit_code == 1, format


@pytest.mark.parametrize("flag", ["--raw", "--escape"])
def test_a_diff_replaces_an_earlier_diff(project, flag):
    for _ in range(2):
        assert cli("fix", "-m", "qwen3", "--diff", flag, "-o", "out.patch").exit_code == 0


def test_a_signed_patch_applies(project):
    cli("fix", "-m", "qwen3", "--diff", "--raw", "-o", "out.patch")
    subprocess.run(["git", "apply", "out.patch"], check=True)
    assert cli(*SCAN, "src").exit_code == 0


def test_a_list_of_paths_is_known_after_its_files_are_gone_but_a_users_list_stays(project):
    write({"mine": "src/a.py\n"})
    assert_refused([*SCAN, "--format", "paths"], "mine")
    cli(*SCAN, "--format", "paths", "-o", "out")
    Path("src/a.py").unlink()
    assert cli(*SCAN, "--format", "paths", "-o", "out").exit_code == 0


@pytest.mark.parametrize("format", ["text", "markdown", "html", "json", "sarif"])
def test_a_report_is_known_after_a_copy_and_a_checkout_that_changes_its_line_ends(project, format):
    cli(*SCAN, "--format", format, "-o", "out")
    shutil.copyfile("out", "copy")
    subprocess.run(["git", "add", "out"], check=True)
    Path("out").unlink()
    subprocess.run(["git", "-c", "core.autocrlf=true", "checkout", "-q", "--", "out"], check=True)
    assert b"\r\n" in Path("out").read_bytes()
    assert [cli(*SCAN, "-o", name).exit_code for name in ("out", "copy")] == [1, 1]


@pytest.mark.parametrize("format", formats_of(SCAN))
def test_a_file_that_quotes_a_report_or_adds_to_it_stays(project, format):
    cli(*SCAN, "--format", format, "-o", "out")
    report, signed = Path("out").read_text(), Path("out").stat()
    for text in (f"My notes\n{report}", f"{report}My notes\n", report.replace("a.py", "b.py")):
        write({"out": text})
        os.utime("out", ns=(signed.st_atime_ns, signed.st_mtime_ns))
        assert_refused(SCAN, "out")


@pytest.mark.parametrize("format", ["json", "sarif", "csv", "paths", "github"])
def test_a_program_reads_from_the_file_what_it_reads_from_stdout(project, format):
    printed = cli(*SCAN, "--format", format).stdout
    cli(*SCAN, "--format", format, "-o", "out")
    read = json.loads if format in ("json", "sarif") else str
    assert read(Path("out").read_text()) == read(printed)


def test_a_report_without_the_sign_stays_and_the_refusal_says_what_to_do(project):
    write({"out": cli(*SCAN).stdout})
    assert "delete this one if it is only an old report" in refusal(cli(*SCAN, "-o", "out"))


@posix
@pytest.mark.parametrize("device", ["/dev/stdout", "/dev/fd/1"])
def test_a_log_behind_stdout_is_appended_to(device):
    write({"a.py": SOURCE, "log": "earlier\n"})
    with open("log", "ab") as log:
        subprocess.run([*PROGRAM, *SCAN, "--format", "paths", "-o", device], stdout=log, check=False)
    assert Path("log").read_text() == "earlier\na.py\n"


@posix
def test_a_pipe_stays_a_pipe():
    write({"a.py": SOURCE})
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        cli(*SCAN, "--format", "paths", "-o", "pipe")
        assert (reader.read(), Path("pipe").is_fifo()) == (b"a.py\n", True)


@pytest.mark.skipif(sys.platform != "linux", reason="only there is /dev/stdin a link to its file")
def test_the_file_behind_stdin_stays():
    write({"a.py": SOURCE})
    with open("a.py", "rb") as source:
        done = subprocess.run([*PROGRAM, *SCAN, "-", "-o", "a.py"], stdin=source, check=False)
    assert (done.returncode, Path("a.py").read_text()) == (2, SOURCE)


def test_frames_compare_severities_by_gravity():
    profile = load_profile("llama3")
    write({"a.txt": " ".join(marker.text for marker in profile.markers), "b.txt": "clean"})
    for frame in (profile.to_frame(), scan_paths("a.txt", profile).to_frame()):
        assert set(frame.severity) == {"critical", "high", "medium"}
        assert set(frame[frame.severity >= "high"].severity) == {"critical", "high"}
    assert scan_paths("b.txt", "qwen3").to_frame().severity.cat.ordered
