"""Asks the upstream what a model's name stands for, and finds the profiles for it. All of this blocks."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from urllib.parse import quote

from ....core.errors import VocabauditError
from ....core.profile import Profile
from ....core.progress import silent
from ....models.fallback import fallback_profile
from ....models.load import BUDGET, rate
from ....servers import connect
from ....servers.address import parse_address
from ....servers.connection import UnavailableError
from ....servers.interface import Server
from ....servers.ollama import full_name
from ...log import Log
from ...status import Origin, ProfileInUse
from .structure import Exemption

FRESH_SECONDS = 30  # after that, the upstream is asked whether it still serves the same
RETRY_SECONDS = 300  # after an audit that found nothing, which is too costly to repeat for each request


@dataclass(frozen=True, slots=True)
class ShieldSettings:
    """What the user asked for. `extend` adds the config's extra markers to a profile that the proxy found."""

    for_every_model: Sequence[Profile] = ()
    by_model_name: Mapping[str, Sequence[Profile]] = field(default_factory=dict)
    exemptions: Collection[Exemption] = ()
    extend: Callable[[Profile], Profile] = lambda profile: profile
    spelling: str = "same-length"
    kept_fields: Collection[str] = ()

    @property
    def given_profiles(self) -> list[Profile]:
        return [*self.for_every_model, *(profile for own in self.by_model_name.values() for profile in own)]


@dataclass(frozen=True, slots=True)
class Finding:
    """A model's profiles, which hold for `seconds`."""

    profiles: tuple[ProfileInUse, ...]
    seconds: float
    audited: object = None  # if they come from an audit, what the upstream said about the model
    problem: str = ""  # if they are the fallback, why


class Lookup:
    def __init__(self, upstream: str, log: Log, settings: ShieldSettings) -> None:
        self._url, _, _ = upstream.partition("#")
        self._name_in_url = parse_address(upstream).model
        self._log = log
        self._settings = settings

    def given(self, model: str) -> tuple[ProfileInUse, ...]:
        """The profiles of -m that apply, as far as the name alone tells. To Ollama, `Coder` is `coder:latest`."""
        wanted = full_name(model or self._name_in_url)
        return self._given_to(name for name in self._settings.by_model_name if full_name(name) == wanted)

    def find(self, model: str, credentials: dict[str, str], earlier: Sequence[Finding]) -> Finding:
        """Raises UnavailableError if the upstream cannot tell just now. An `earlier` audit is not repeated."""
        try:
            with ExitStack() as stack:
                server = self._connect(stack, model, credentials)
                names = [name for name in self._settings.by_model_name if self._means(name, server, credentials)]
                given = tuple(dict.fromkeys(self.given(model) + self._given_to(names)))
                if given:
                    return _with_reserved(given, server)
                return self._audit(server, earlier)
        except UnavailableError as error:
            if error.status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise
            # A key may be good for chat alone. If it is good for nothing, the client gets the upstream's own answer.
            return self._without_server(model, f"The upstream refused the audit ({error.status}).")
        except VocabauditError as error:
            return self._without_server(model, _cause(error))

    def _connect(self, stack: ExitStack, model: str, credentials: dict[str, str]) -> Server:
        """To the model that the request names or, if the upstream has no such model, to the one in URL#name."""
        try:
            return stack.enter_context(connect(self._url, model or self._name_in_url, credentials or None))
        except VocabauditError as error:
            if isinstance(error, UnavailableError) or not (model and self._name_in_url):
                raise
        return stack.enter_context(connect(self._url, self._name_in_url, credentials or None))

    def _means(self, name: str, server: Server, credentials: dict[str, str]) -> bool:
        """Whether the upstream takes a name of -m for this model, be it by an alias."""
        if name == server.model:
            return True
        try:
            # As part of the URL, the name must be one that the server has, even if it would answer to any.
            with connect(f"{self._url}#{quote(name)}", "", credentials or None) as named:
                return named.url == server.url
        except UnavailableError:
            raise
        except VocabauditError:
            return False

    def _given_to(self, names: Iterable[str]) -> tuple[ProfileInUse, ...]:
        profiles = list(self._settings.for_every_model)
        for name in names:
            profiles += self._settings.by_model_name[name]
        return tuple(ProfileInUse(profile, Origin.GIVEN) for profile in profiles)

    def _audit(self, server: Server, earlier: Sequence[Finding]) -> Finding:
        identity = server.url, server.identity()
        for finding in earlier:
            if finding.audited == identity:
                return finding
        try:
            audited = replace(rate(server.vocabulary(silent, BUDGET)), argument=server.url)
            profile = self._settings.extend(audited)
        except UnavailableError:
            raise
        except VocabauditError as error:
            return self._fallback(_cause(error), RETRY_SECONDS)
        self._log.note(f"Shielding {len(profile.markers):,} markers of {profile.name} ({profile.source}).", [profile])
        if profile.partial:
            for note in profile.notes:
                self._log.warn(f"{profile.name}: {note}", [profile])
        return Finding((ProfileInUse(profile, Origin.AUDIT),), FRESH_SECONDS, identity)

    def _without_server(self, model: str, problem: str) -> Finding:
        if given := self.given(model):
            return Finding(given, FRESH_SECONDS)
        if given := self.given(self._name_in_url):
            return Finding(given, 0)
        return self._fallback(problem, 0)  # the model may be pulled at any moment, and the next key may be right

    def _fallback(self, problem: str, seconds: float) -> Finding:
        profile = self._settings.extend(fallback_profile())
        return Finding((ProfileInUse(profile, Origin.FALLBACK),), seconds, problem=problem)


def _with_reserved(given: tuple[ProfileInUse, ...], server: Server) -> Finding:
    with suppress(VocabauditError):
        markers = server.reserved_markers()
        if not markers:
            return Finding(given, FRESH_SECONDS)
        reserved = Profile(server.model, server.source, "declared", markers, argument=server.url)
        return Finding((*given, ProfileInUse(reserved, Origin.RESERVED)), FRESH_SECONDS)
    return Finding(given, 0)  # the next request asks again


def _cause(error: VocabauditError) -> str:
    cause, _, _advice_for_other_commands = str(error).partition("\n")
    return cause
