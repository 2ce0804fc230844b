"""`vocabaudit models`, which lists the built-in profiles."""

from collections.abc import Sequence

import click

from ..core.profile import Profile
from ..report import registry
from ..tokenizer import catalog
from .output import Output, reporting


@click.command("models")
@reporting(registry.MODELS)
def command(
    output: Output[Sequence[Profile]],
) -> None:
    """List the built-in profiles."""
    profiles = [catalog.load(name) for name in catalog.names()]
    output.write(profiles, profiles)
