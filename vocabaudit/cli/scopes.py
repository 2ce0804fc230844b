"""Chooses the models of the commands that read a project's files, where a subfolder may have a config of its own."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.errors import VocabauditError
from ..core.findings import Report, each_finding
from ..core.profile import Profile
from ..models import BUDGET
from ..project.config import CONFIG_NAMES, Config, read_config
from ..project.git import git_paths
from ..project.patterns import repository_root
from ..scan.scopes import Scopes
from . import console
from .options import choose
from .output import Output


def choose_scopes(
    models: Sequence[str],
    config: Config,
    folder: Path,
    max_requests: int = BUDGET,
    may_survey: bool = False,
    read_earlier: Callable[[Path], Config | None] | None = None,
) -> Scopes:
    """`folder` holds all the paths of the work. A config on the way down to it must be sound, like the top one.

    If no model is named for that folder, `may_survey` takes the whole catalog.
    """
    is_named = bool(models or config.models)
    profiles = choose(models, config, max_requests) if is_named else ()
    scopes = Scopes(config, profiles, add_models=not models, read_earlier=read_earlier)
    scope = scopes.of_folder(str(folder))
    if scopes.problems:
        raise VocabauditError("\n".join([*scopes.problems, "Mend it, or use --config FILE, which reads no other."]))
    if scope.profiles:
        return scopes
    return Scopes(config, choose(models, config, max_requests, may_survey), is_survey=True, read_earlier=read_earlier)


def require_inner_model(config: Config) -> None:
    """Refuses a survey, unless a config in a subfolder names a model: a commit need not touch that folder."""
    root = repository_root(Path.cwd())
    if root and config.allows_inner:
        for name in git_paths(str(root), "ls-files", "-z", "--", *(f":(glob)**/{name}" for name in CONFIG_NAMES)):
            with suppress(VocabauditError):  # a scan that needs this config says what is wrong with it
                inner = read_config(root / name)
                if inner and inner.models:
                    return
    raise VocabauditError(
        "No model is named, so this scan could never fail. `vocabaudit models` lists the built-in ones.\n"
        'Put models = ["qwen3"] in vocabaudit.toml, or give the pre-commit hook `args: [--model=qwen3, --]`.'
    )


def profiles_met(scopes: Scopes, output: Output[Any]) -> tuple[Profile, ...]:
    """Call this after the work, which finds the configs in subfolders. Like the top one, they are no place for -o."""
    profiles = scopes.profiles()
    if scopes.inner:
        console.remember(profiles)
        output.refuse_to_overwrite(scopes.config_paths())
    return profiles


def fails_survey(report: Report, scopes: Scopes) -> bool:
    """A survey has no gate, but the files for which a config names a model fail as they would if they were named."""
    if not scopes.inner:
        return False
    return any(
        scopes.of_file(file.path).is_unsafe(finding.marker) and not finding.accepted
        for file, finding in each_finding(report)
    )
