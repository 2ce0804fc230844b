"""What any command is given, so that it finds the proxy and not the upstream's key."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from ..agents.interface import RUN_KEY_VARIABLE
from ..servers.connection import KEY_VARIABLE, Address

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_URLS = ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL")
# Clients refuse to start without the first two.
_NEEDED_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", RUN_KEY_VARIABLE)
_OPTIONAL_KEYS = ("ANTHROPIC_AUTH_TOKEN", KEY_VARIABLE)
# A shorter key may be part of a path or a name by chance, as "lm-studio" is.
_UNMISTAKABLE_LENGTH = 12
# The other parameters of a URL are settings, such as api-version.
_SECRET_PARAMETER = re.compile("key|token|secret|sig|pass|auth|code", re.IGNORECASE)


def without_secrets(own: Mapping[str, str], upstream: Address, run_key: str | None) -> tuple[dict[str, str], list[str]]:
    """The user's `own` environment with the run's key wherever a secret of the upstream stood, and notes on that.

    With no `run_key` the agent needs its own key, which may be the same. Then only our own variable is left out.
    """
    if run_key is None:
        return {name: value for name, value in own.items() if name != KEY_VARIABLE}, []
    environment = dict(own)
    patterns = [_pattern(secret) for secret in _secrets(own, upstream)]
    if patterns:
        secret = re.compile("|".join(patterns))
        environment = {name: secret.sub(run_key, value) for name, value in own.items()}
    expected = (*_NEEDED_KEYS, *_OPTIONAL_KEYS, *_URLS)
    changed = sorted(name for name in own if environment[name] != own[name] and name not in expected)
    if not changed:
        return environment, []
    return environment, [f"The command gets this run's key in place of the upstream's in {', '.join(changed)}."]


def _secrets(own: Mapping[str, str], upstream: Address) -> list[str]:
    """The key, and those in the upstream's URL, as they are and as a URL spells them. The longest come first."""
    found = [own.get(KEY_VARIABLE, "").strip()]
    if upstream.login:
        user, password = upstream.login
        found.append(password or user)
    for parameter in upstream.query.split("&"):
        name, _, value = parameter.partition("=")
        if _SECRET_PARAMETER.search(name):
            found += [value, unquote(value)]
    spellings = {spelling for secret in found if secret for spelling in (secret, quote(secret, safe=""))}
    return sorted(spellings, key=len, reverse=True)


def _pattern(secret: str) -> str:
    """A short secret counts as a whole value, after Bearer, as a URL's login, or as a parameter."""
    text = re.escape(secret)
    if len(secret) >= _UNMISTAKABLE_LENGTH:
        return text
    return rf"""\A{text}(?=\s*\Z)|(?<=Bearer ){text}(?![\w-])|(?<=[:/]){text}(?=@)|(?<=[Kk]ey=){text}(?![\w-])"""


def behind_proxy(own: Mapping[str, str], proxy_url: str, key: str | None) -> dict[str, str]:
    """The user's `own` environment, pointed at the proxy. With no `key`, the user's keys stay in it."""
    environment = dict(own)
    environment["OPENAI_BASE_URL"] = f"{proxy_url}/v1"
    environment["ANTHROPIC_BASE_URL"] = proxy_url
    if "OPENAI_API_BASE" in own:  # the older name, which some clients would prefer
        environment["OPENAI_API_BASE"] = f"{proxy_url}/v1"
    # Clients differ in which of the two they read first, so one that we add must not hide the user's other one.
    upper, lower = own.get("NO_PROXY", ""), own.get("no_proxy", "")
    environment["NO_PROXY"] = _with_loopback(upper or lower)
    environment["no_proxy"] = _with_loopback(lower or upper)
    if key is not None:
        environment.update(dict.fromkeys(_NEEDED_KEYS, key))
        environment.update({name: key for name in _OPTIONAL_KEYS if name in own})
    return environment


def _with_loopback(hosts: str) -> str:
    """A list of the hosts that are reached without the user's HTTP proxy. `*` means all, but only when it is alone.

    >>> _with_loopback("intranet, localhost"), _with_loopback("*")
    ('intranet,localhost,127.0.0.1,::1', '*')
    """
    if hosts.strip() == "*":
        return hosts
    listed = [host.strip() for host in hosts.split(",") if host.strip()]
    return ",".join(dict.fromkeys([*listed, *_LOOPBACK]))
