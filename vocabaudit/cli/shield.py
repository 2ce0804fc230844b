"""`vocabaudit shield`: the proxy, and the codec as a filter."""

import codecs
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..codec import DEFAULT_SPELLING, SPELLINGS, WRITTEN_SPELLINGS
from ..codec.codec import Codec
from ..core.errors import VocabauditError
from ..project.config import Config
from ..support.files import MB
from . import console
from .options import FindConfig, choose, configured, models_option
from .proxy_options import ConsoleLog, describe_models, proxy_options

if TYPE_CHECKING:
    from ..proxy.proxy import ProxySettings

MAX_INPUT = 512 * MB


@click.group("shield", short_help="Run the shield's proxy, or encode and decode a text.")
def command() -> None:
    """Show a model stand-ins for its markers, and give the agent the real text."""


def _stdin() -> Iterator[str]:
    """Whatever is not UTF-8 passes through, byte for byte."""
    if sys.stdin.isatty():
        raise click.UsageError("Pipe the text in.")
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    is_first = True
    while block := sys.stdin.buffer.read1(MB):  # type: ignore[union-attr]
        if is_first and block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise VocabauditError("The input is UTF-16, and this filter works on UTF-8. Convert it first.")
        is_first = False
        yield decoder.decode(block)
    yield decoder.decode(b"", final=True)


@command.command()
@models_option("Encode this model's markers. Repeat it for several.")
@click.option(
    "--spelling",
    type=click.Choice(WRITTEN_SPELLINGS),
    help=f"How a sentinel is written. The default is {DEFAULT_SPELLING}.",
)
@configured
def encode(models: tuple[str, ...], spelling: str | None, find_config: FindConfig) -> None:
    """Replace markers with sentinels, from stdin to stdout."""
    profiles = choose(models, find_config(Path.cwd()))
    console.warn_if_partial(profiles)
    pieces = []
    size = 0
    for piece in _stdin():
        pieces.append(piece)
        size += len(piece)
        if size > MAX_INPUT:
            raise VocabauditError(f"The input is over the limit of {MAX_INPUT // MB} MB.")
    console.write([Codec(profiles, spelling).encode("".join(pieces))])


@command.command()
@models_option("Decode this model's sentinels, as well as the whole catalog's.")
@click.option(
    "--spelling",
    type=click.Choice(list(SPELLINGS)),
    help=f"Read only this spelling. The default is to read both {DEFAULT_SPELLING} and word.",
)
@configured
def decode(models: tuple[str, ...], spelling: str | None, find_config: FindConfig) -> None:
    """Replace sentinels with markers, from stdin to stdout."""
    codec = Codec(choose(models, find_config(Path.cwd()), survey=True), spelling)
    for piece in codec.decode_stream(_stdin()):
        console.write([piece])


@command.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8787, show_default=True, help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@proxy_options
def serve(settings: "ProxySettings", config: Config, port: int, host: str) -> None:
    """Run the proxy. Point the agent's base URL at it, and change nothing else.

    Of the config, only the models and the extra markers count here.
    """
    # The filters above must start without the HTTP libraries.
    from ..proxy import server
    from ..proxy.proxy import Proxy
    from ..proxy.status import STATUS_ROUTE
    from ..servers.connection import parse_address

    address = parse_address(settings.upstream)
    listener = server.listen(host, port, address)
    if not listener.is_local:
        console.warn("Whoever can reach this address can reach the upstream through it.")
    proxy = Proxy(settings, ConsoleLog())
    url = listener.url
    console.note(f"Shielding {address.root} at {url} (for OpenAI clients, {url}/v1).")
    console.note(
        "Chat Completions, Responses, Anthropic Messages and Ollama's chat are shielded; other routes are not."
    )
    describe_models(settings)
    console.note(f"Set the agent's base URL: OPENAI_BASE_URL={url}/v1 or ANTHROPIC_BASE_URL={url}")
    console.note(f"To see the profiles in use and the counts, open {url}{STATUS_ROUTE}")
    server.serve(proxy, listener)
