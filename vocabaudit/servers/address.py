"""A server's URL, in any form in which people paste it."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import httpx2

from ..core.errors import VocabauditError
from ..tokenizer.sources.addresses import NOT_A_SERVER, is_model_page

_INVALID = "That is not a valid server URL. It should look like http://localhost:8080."
# A route at the end of a pasted URL. What stands before it is the server's root.
_ROUTE = re.compile(
    r"(/v1(/(models|chat/completions|completions|responses|messages))?"
    r"|/api/(chat|generate|tags|show|version)|/(chat/completions|tokenize))$"
)


@dataclass(frozen=True, slots=True)
class Address:
    """The parts of a URL. Only `root` and `model` may be shown: the rest can hold secrets."""

    root: str
    model: str
    query: str
    login: tuple[str, str] | None  # the user and the password, as an HTTP client takes them

    @property
    def is_loopback(self) -> bool:
        return is_loopback(urlsplit(self.root).hostname or "")


def is_loopback(host: str) -> bool:
    """Whether a host name means this machine.

    >>> is_loopback("127.0.0.1"), is_loopback("127.example.com")
    (True, False)
    """
    return bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", host.lower()))


def parse_address(url: str) -> Address:
    """Split a URL into the server's root, the model named after `#`, and the parts that may be secret.

    >>> parse_address("http://localhost:8080/team/v1/chat/completions#qwen3")
    Address(root='http://localhost:8080/team', model='qwen3', query='', login=None)
    """
    if is_model_page(url):  # every client and the proxy start here, so none can send a key to such a page
        raise VocabauditError(NOT_A_SERVER)
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise VocabauditError(_INVALID)
        _login, _, host = parts.netloc.rpartition("@")
        prefix = _ROUTE.sub("", parts.path.rstrip("/"))
        root = f"{parts.scheme}://{host}{prefix}"
        httpx2.URL(root)  # the client is stricter than urlsplit
    except (ValueError, httpx2.InvalidURL):
        raise VocabauditError(_INVALID) from None  # the cause may quote a password
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    return Address(root, unquote(parts.fragment), parts.query, login)
