"""`vocabaudit query`, which shows how a model tokenizes a text."""

import sys

import click

from ..query import MAX_TEXT, Answers, query
from ..report import registry
from ..support.files import decode
from ..support.harmless import without_surrogates
from . import console
from .options import budget_option, complete_model
from .output import Output, reporting

# UTF-8 takes up to 4 bytes a character. Reading a little more lets `query` see that a text is over its limit.
_MAX_STDIN_BYTES = 4 * MAX_TEXT + 8


@click.command("query")
@click.argument("model", shell_complete=complete_model)
@click.argument("texts", nargs=-1, metavar="[TEXT|-]...")
@click.option("--chat", is_flag=True, help="Send each text to the server as a user message.")
@budget_option
@reporting(registry.QUERY)
def command(output: Output[Answers], model: str, texts: tuple[str, ...], chat: bool, max_requests: int) -> None:
    """Show how a model tokenizes a text. With no TEXT, read stdin."""
    if not texts and sys.stdin.isatty():
        raise click.UsageError("Give a TEXT, or pipe one in.")
    given = [_read_text(argument) for argument in texts or ["-"]]
    with console.progress() as progress:
        answers = query(model, given, chat, progress, max_requests)
    console.remember([answers.profile])
    console.warn_of_unknown_roles([answers.profile])
    output.write(answers, [answers.profile])


def _read_text(argument: str) -> str:
    if argument == "-":
        return decode(sys.stdin.buffer.read(_MAX_STDIN_BYTES), "replace")
    return without_surrogates(argument)
