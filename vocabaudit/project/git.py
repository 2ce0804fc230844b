"""Runs git in a repository that may be a stranger's."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from ..core.errors import VocabauditError, brief

_TIMEOUT_SECONDS = 120
_YES_OR_NO = (0, 1)  # the exit codes of a question to git that was answered
# A hook that runs us sets these for its own repository; they would mislead git in any other.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


def git(
    folder: str,
    *arguments: str,
    given: bytes = b"",
    success: tuple[int, ...] = (0,),
    offline: bool = False,
    seconds: float = _TIMEOUT_SECONDS,
) -> bytes:
    """Run git in a folder, with `given` as its input, and return its output.

    An exit code that is not in `success` raises VocabauditError. With `offline`, a partial clone does not fetch an
    object that it lacks, which could run a program that its config names.
    """
    import subprocess  # slow to import, and a scan of a few files runs no git

    # A repository's config may name a program in core.fsmonitor, which git would run.
    command = ["git", "-c", "core.fsmonitor=false", "--no-optional-locks", "-C", folder, *arguments]
    environment = {key: value for key, value in os.environ.items() if key not in _HOOK_VARIABLES}
    if offline:
        environment["GIT_ALLOW_PROTOCOL"] = ""
    try:
        done = subprocess.run(command, capture_output=True, input=given, env=environment, timeout=seconds)
    except subprocess.TimeoutExpired as error:
        raise VocabauditError("git took too long") from error
    except OSError as error:
        raise VocabauditError(f"git did not run: {brief(error)}") from error
    if done.returncode not in success:
        first_line, _, _ = done.stderr.decode(errors="replace").strip().partition("\n")
        complaint = first_line.removeprefix("fatal: ")
        raise VocabauditError(f"git failed: {complaint or done.returncode}")
    return done.stdout


def git_paths(folder: str, *arguments: str) -> list[str]:
    """The fields that a command prints when it is given -z, which ends each of them with a NUL."""
    *fields, _after_last = os.fsdecode(git(folder, *arguments)).split("\0")
    return fields


def without_filters(root: str) -> list[str]:
    """Options that turn off each filter, which is a program that git runs on a file before it compares it."""
    options = []
    for name in filter_names(root):
        if "=" in name:  # git would end the option's name there
            raise VocabauditError("A git filter has an = in its name, so it cannot be turned off.")
        for setting in ("clean=", "process=", "required=false"):
            options += ["-c", f"filter.{name}.{setting}"]
    return options


def filter_names(root: str) -> set[str]:
    output = git(root, "config", "-z", "--name-only", "--get-regexp", r"^filter\.", success=_YES_OR_NO)
    keys = os.fsdecode(output).split("\0")[:-1]
    return {key.removeprefix("filter.").rpartition(".")[0] for key in keys}


# Asks git how often files have changed, within limits, in a repository that may be a stranger's.


MAX_COMMITS = 500
_SECONDS_FOR_A_QUESTION = 2

# The repository's config must neither run a program (for signatures or diffs) nor change what is printed.
# Finding renames would need the files' contents, which a partial clone lacks.
_LOG = (
    *("-c", "log.showRoot=false", "log", f"--max-count={MAX_COMMITS}", "--no-merges", "--format=", "--name-only", "-z"),
    *("--no-show-signature", "--no-ext-diff", "--no-textconv", "--no-notes", "--no-renames", "HEAD", "--"),
)


def count_changes(repository: Path, seconds: float) -> Counter[str]:
    """How many of the latest commits changed each path. The first commit, which adds everything, does not count.

    Raises VocabauditError if git fails or takes longer than `seconds`.
    """
    output = git(str(repository), *_LOG, offline=True, seconds=seconds)
    return Counter(os.fsdecode(output).split("\0")[:-1])


def is_shallow(repository: Path) -> bool:
    return _ask(repository, "--is-shallow-repository") == "true"


def short_commit(repository: Path) -> str | None:
    """The commit that is checked out, or None if there is none or git cannot tell."""
    return _ask(repository, "--verify", "--short", "HEAD")


def _ask(repository: Path, *question: str) -> str | None:
    try:
        answer = git(str(repository), "rev-parse", *question, offline=True, seconds=_SECONDS_FOR_A_QUESTION)
    except VocabauditError:
        return None
    return answer.decode(errors="replace").strip()


# Asks git what `.gitattributes` says of files, also in a tree that is no repository, such as an unpacked archive.


_FIELDS_PER_ANSWER = 3  # a path, an attribute and its value


def read_flags(root: Path, paths: Collection[str], names: Iterable[str], seconds: float) -> dict[str, dict[str, bool]]:
    """For each path from `root`, the attributes among `names` that are turned on or off. Others are left out.

    Raises VocabauditError if git fails or takes longer than `seconds`.
    """
    if not _has_attributes(root, paths):
        return {}
    question = ["check-attr", "-z", "--stdin", *names]
    given = b"".join(os.fsencode(path) + b"\0" for path in paths)
    if os.path.lexists(root / ".git"):
        output = git(str(root), *question, given=given, offline=True, seconds=seconds)
    else:
        output = _ask_without_repository(root, question, given, seconds)

    fields = os.fsdecode(output).split("\0")[:-1]
    flags: dict[str, dict[str, bool]] = {}
    for start in range(0, len(fields), _FIELDS_PER_ANSWER):
        path, name, value = fields[start : start + _FIELDS_PER_ANSWER]
        if value != "unspecified":
            flags.setdefault(path, {})[name] = value not in ("unset", "false")
    return flags


def _has_attributes(root: Path, paths: Iterable[str]) -> bool:
    """Most trees have none, and looking is quicker than starting git."""
    folders = {folder for parent in set(map(os.path.dirname, paths)) for folder in Path(parent, "file").parents}
    files = [Path(".git/info/attributes"), *(folder / ".gitattributes" for folder in folders)]
    return any(os.path.isfile(root / file) for file in files)


def _ask_without_repository(root: Path, question: list[str], given: bytes, seconds: float) -> bytes:
    """Git answers only for a repository, so an empty one is made elsewhere, with `root` as its work tree."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as empty:
        git(empty, "init", "--quiet", "--bare", "--template=", seconds=seconds)
        return git(str(root), f"--git-dir={empty}", "--work-tree=.", *question, given=given, seconds=seconds)
