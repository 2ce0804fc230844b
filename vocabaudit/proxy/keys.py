"""Lends the upstream's key to the requests of one run, and to no others."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hmac import compare_digest

from ..servers.connection import KEY_VARIABLE

DUMMY_KEY = "vocabaudit-no-key"
KEY_REFUSED = (
    f"The upstream refused the key (401). Put its key in {KEY_VARIABLE}, or use --pass-key. "
    "An agent that you set up by hand must send the key that `run` gives it in VOCABAUDIT_AGENT_KEY."
)

# The headers in which a server may want the key.
_BARE_KEY_HEADERS = (b"x-api-key", b"api-key", b"x-goog-api-key")
_KEY_HEADERS = (b"authorization", *_BARE_KEY_HEADERS)
# These belong to the client's login too.
_ACCOUNT_HEADERS = (
    b"cookie",
    b"chatgpt-account-id",
    b"openai-organization",
    b"openai-project",
    b"x-amz-security-token",
)


@dataclass(frozen=True, slots=True)
class LentKey:
    """The upstream gets `real` in place of `run_key`. Headers are given as ASGI has them, with names in lower case.

    >>> key = LentKey(real="ours", run_key="random")
    >>> key.headers([(b"x-api-key", b"random"), (b"cookie", b"session=1")])
    [(b'authorization', b'Bearer ours'), (b'x-api-key', b'ours')]
    >>> key.headers([(b"authorization", b"Bearer a-stored-login")])
    [(b'authorization', b'Bearer vocabaudit-no-key')]
    """

    real: str = field(repr=False)
    run_key: str = field(repr=False)

    def is_carried_by(self, given: Iterable[tuple[bytes, bytes]]) -> bool:
        """Ask this of the client's own headers: those that `headers` returns no longer hold the run's key."""
        # The last word leaves out a scheme, such as Bearer.
        offered = (value.strip().rpartition(b" ")[2] for name, value in given if name in _KEY_HEADERS)
        return any(compare_digest(key, self.run_key.encode()) for key in offered)

    def headers(self, given: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        """A client's headers, with the real key or the dummy in place of each credential."""
        given = list(given)
        key = (self.real if self.is_carried_by(given) else DUMMY_KEY).encode()
        names = {name for name, _value in given}
        if b"anthropic-version" in names:  # that API has its own header, although its clients may use Authorization
            names.add(b"x-api-key")
        bare = [(name, key) for name in _BARE_KEY_HEADERS if name in names]
        kept = [(name, value) for name, value in given if name not in _KEY_HEADERS + _ACCOUNT_HEADERS]
        return [*kept, (b"authorization", b"Bearer " + key), *bare]
