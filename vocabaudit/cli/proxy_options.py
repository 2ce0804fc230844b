"""The flags of every command that runs the proxy, and the proxy's log on the console."""

import os
from collections.abc import Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..codec import DEFAULT_SPELLING, WRITTEN_SPELLINGS
from ..core.profile import Profile, marker_texts
from ..project.config import Config
from ..report import cures
from . import console, invocation
from .options import Command, FindConfig, choose, configured, models_option

if TYPE_CHECKING:
    from ..proxy.lookup import ShieldSettings
    from ..proxy.proxy import ProxySettings


def proxy_options(function: Command) -> Command:
    """Adds the proxy's flags, and hands them over as `settings`, which `Proxy` takes, with the `config`."""

    @click.option("--upstream", required=True, metavar="URL", help="The model server.")
    @models_option(
        "MODEL for every request, or NAME=MODEL for those that name that model. Repeatable. "
        "Without one, the config's models are used, beside what the upstream shows."
    )
    @click.option(
        "--keep", multiple=True, metavar="MARKER[:ROLE]", help="Leave a marker as it is, in one role or in all."
    )
    @click.option(
        "--keep-field",
        multiple=True,
        metavar="PATH",
        help="Leave a field of each request as it is, such as chat_template_kwargs.prefix. Repeatable.",
    )
    @click.option(
        "--spelling",
        type=click.Choice(WRITTEN_SPELLINGS),
        default=DEFAULT_SPELLING,
        show_default=True,
        help="How a sentinel is written: as the marker with another name, or as one word.",
    )
    @click.option("--no-repair", is_flag=True, help="Only shield: pass on cut replies and lost history as they are.")
    @click.option(
        "--verbose", is_flag=True, help="Log a line for each request: model, markers encoded and decoded, time."
    )
    @configured
    @wraps(function)
    def run(
        upstream: str,
        models: tuple[str, ...],
        keep: tuple[str, ...],
        keep_field: tuple[str, ...],
        spelling: str,
        no_repair: bool,
        verbose: bool,
        find_config: FindConfig,
        **arguments: Any,
    ) -> Any:
        # Other commands must start without the HTTP libraries.
        from ..proxy.proxy import ProxySettings

        config = find_config(Path.cwd())
        shield = _shield_settings(models, keep, keep_field, spelling, config)
        settings = ProxySettings(upstream, shield, verbose, repair=not no_repair)
        return function(settings=settings, config=config, **arguments)

    return run


def describe_models(settings: "ProxySettings") -> None:
    """Says which requests get which markers."""
    common, by_name = settings.shield.for_every_model, settings.shield.by_model_name
    if common:
        console.note(f"Every model gets {_markers_of(common)}.")
    for name, own in by_name.items():
        console.note(f"Model {name!r} gets {_markers_of([*common, *own])}.")
    if not common:
        configured = settings.shield.configured
        beside = f", and also gets {_markers_of(configured)}, which the config names" if configured else ""
        console.note(f"{'Any other' if by_name else 'Each'} model is audited on its first request{beside}.")


def _markers_of(profiles: Sequence[Profile]) -> str:
    return f"the {len(marker_texts(profiles)):,} markers of {' and '.join(profile.name for profile in profiles)}"


def _shield_settings(
    models: Sequence[str], keep: Sequence[str], keep_field: Sequence[str], spelling: str, config: Config
) -> "ShieldSettings":
    from ..proxy.lookup import ShieldSettings
    from ..proxy.structure import parse_exemption
    from ..wire.request_texts import parse_path

    kept_fields = [parse_path(text) for text in keep_field]
    exemptions = [parse_exemption(text) for text in keep]
    by_name = {name: choose(own, config) for name, own in _by_name(models).items()}
    configured = choose((), config) if config.models and "" not in by_name else ()
    profiles = [*configured, *(profile for own in by_name.values() for profile in own)]
    console.warn_if_partial(profiles)
    for step in cures.client_advice(dict.fromkeys(cures.client_names(profiles)), invocation.commands(profiles)):
        console.warn(step)
    markers = marker_texts(profiles)
    for exemption in exemptions:
        if profiles and exemption.marker not in markers:
            console.warn(f"--keep names {exemption.marker}, which is no marker of the models given.")
    for_every_model = by_name.pop("", ())
    return ShieldSettings(for_every_model, by_name, exemptions, config.extend, spelling, kept_fields, configured)


def _by_name(models: Sequence[str]) -> dict[str, list[str]]:
    """The values of -m, by the name that a request gives. The name is empty for those that apply to every request.

    >>> _by_name(["qwen3", "big=mistral"])
    {'': ['qwen3'], 'big': ['mistral']}
    """
    groups: dict[str, list[str]] = {}
    for given in models:
        name, model = "", given
        before, equals, _after = given.partition("=")
        is_in_address = "://" in before or "?" in before  # as in hf.co/org/name?download=true
        if equals and not is_in_address and not os.path.exists(given):
            name, model = given.split("=", 1)
        groups.setdefault(name, []).append(model)
    return groups


class ConsoleLog:
    def note(self, message: str, profiles: Sequence[Profile] = ()) -> None:
        console.remember(profiles)
        console.note(message)

    def warn(self, message: str, profiles: Sequence[Profile] = ()) -> None:
        console.remember(profiles)
        console.warn(message)
