"""Records how the running command was invoked, for the commands that its advice suggests."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import click
from click.core import ParameterSource

from ..core.profile import Profile
from ..project.config import Config
from ..report.commands import STDIN, Commands
from ..report.invocation import Invocation

# A key of the context's `meta`, which lasts as long as one command.
_CONFIG = "vocabaudit.project.config"


def remember_config(config: Config) -> None:
    _context().meta[_CONFIG] = config


def commands(profiles: Sequence[Profile]) -> Commands:
    """For a message that is no part of a report."""
    return Commands(profiles, current(profiles))


def current(profiles: Iterable[Profile]) -> Invocation:
    """The invocation that gave these profiles."""
    context = _context()
    given = context.params  # which lacks the options that this command does not have
    config = context.meta.get(_CONFIG, Config())
    has_budget = context.get_parameter_source("max_requests") is ParameterSource.COMMANDLINE
    return Invocation(
        profiles=tuple(profiles),
        are_models_configured=not given.get("models"),
        paths=_paths(given),
        config=config.name or None,
        config_flags=_config_flags(given),
        excludes=given.get("exclude", ()),
        max_requests=given["max_requests"] if has_budget else None,
        since=given.get("since"),
        baseline=str(given["baseline"]) if given.get("baseline") else None,
        has_baseline=bool(given.get("baseline") or config.baseline),
        unsafe=given.get("unsafe", False),
        own_flags=_own_flags(given),
    )


def _context() -> click.Context:
    """Outside a command, this is an empty one."""
    return click.get_current_context(silent=True) or click.Context(click.Command(None))


def _paths(given: dict[str, Any]) -> tuple[str, ...]:
    if "path" not in given:
        return tuple(given.get("paths", ()))
    root = os.path.relpath(given["path"])  # the project of `protect`
    if root == STDIN:
        return (f"./{root}",)
    return () if root == "." else (root,)


def _config_flags(given: dict[str, Any]) -> tuple[str, ...]:
    if given.get("named"):
        return ("--config", str(given["named"]))
    return ("--no-config",) if given.get("no_config") else ()


def _own_flags(given: dict[str, Any]) -> tuple[str, ...]:
    flags = []
    if given.get("decode_json"):
        flags.append("--decode-json")
    if given.get("stdin_filename", STDIN) != STDIN:
        flags += ["--stdin-filename", given["stdin_filename"]]
    if given.get("fail_on"):
        flags += ["--fail-on", given["fail_on"]]
    if given.get("base", "HEAD") != "HEAD":
        flags += ["--base", given["base"]]
    return tuple(flags)
