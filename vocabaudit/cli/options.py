"""Options that several commands share."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from ..core.profile import Profile
from ..models import BUDGET, Model, load_profiles
from ..project.config import Config, find_config, find_top_config
from ..project.patterns import Patterns
from ..tokenizer import catalog
from . import console, invocation

Command = Callable[..., Any]
FindConfig = Callable[[Path], Config]


def complete_model(ctx: click.Context, param: click.Parameter, start: str) -> list[CompletionItem]:
    """Completes MODEL in a shell: a built-in name if one fits, or else a path."""
    names = [name for name in [*catalog.names(), *catalog.ALIASES] if name.startswith(start)]
    if names:
        return [CompletionItem(name) for name in names]
    return [CompletionItem(start, type="file")]


def models_option(help: str) -> Callable[[Command], Command]:
    """The repeatable -m option, with the command's own help."""
    return click.option(
        "-m", "--model", "models", multiple=True, metavar="MODEL", shell_complete=complete_model, help=help
    )


budget_option = click.option(
    "--max-requests",
    type=click.IntRange(min=2),
    default=BUDGET,
    show_default=True,
    metavar="N",
    help="The most requests for the audit of a server that has no tokenizer endpoint.",
)

exclude_option = click.option(
    "--exclude", multiple=True, metavar="PATTERN", help="Leave these paths out too, in gitignore syntax."
)


def exclude_patterns(lines: tuple[str, ...]) -> list[Patterns]:
    try:
        return [Patterns(Path.cwd(), lines)] if lines else []
    except ValueError as error:
        raise click.UsageError(f"--exclude: {error}.") from error


def load(models: Iterable[Model], max_requests: int = BUDGET, weights: bool = False) -> tuple[Profile, ...]:
    """Loads models under a progress bar. From then on, messages escape their markers."""
    with console.progress() as progress:
        profiles = load_profiles(models, progress, max_requests, weights)
    console.remember(profiles)
    console.warn_of_unknown_roles(profiles)
    return profiles


def configured_from_top(function: Command) -> Command:
    """As `configured`, for a command that judges files. It gets the outermost config, to which the others add."""
    return configured(function, find_top_config)


def configured(function: Command, find: Callable[[Path, Path | None], Config] = find_config) -> Command:
    """Adds --config and --no-config, and hands over `find_config`, which takes the folder of the work."""

    @click.option("--config", "named", type=click.Path(path_type=Path), metavar="FILE", help="Use this config file.")
    @click.option("--no-config", is_flag=True, help="Use no config file.")
    @wraps(function)
    def run(named: Path | None, no_config: bool, **arguments: Any) -> Any:
        if named and no_config:
            raise click.UsageError("Give --config or --no-config, not both.")

        def config_for(folder: Path) -> Config:
            config = Config() if no_config else find(folder, named)
            invocation.remember_config(config)
            return config

        return function(find_config=config_for, **arguments)

    return run


def choose(
    models: Sequence[str], config: Config, max_requests: int = BUDGET, survey: bool = False
) -> tuple[Profile, ...]:
    """The models of the command line, or else of the config, with the config's extra markers.

    If neither names a model, a `survey` takes the whole catalog.
    """
    chosen: Sequence[Model] = models or config.local_models()
    if not chosen and survey:
        chosen = catalog.load_all()
    if not chosen:
        raise click.UsageError("Name a model with -m, such as -m qwen3, or in vocabaudit.toml.")
    profiles = tuple(map(config.extend, load(chosen, max_requests)))
    if config.markers:
        console.remember(profiles)
    return profiles


def model_files(models: Sequence[str], config: Config) -> list[str]:
    """The models of the command line and of the config that are files, such as a saved profile."""
    folder = config.path.parent if config.path else ""
    return [path for path in [*models, *(os.path.join(folder, name) for name in config.models)] if os.path.isfile(path)]
