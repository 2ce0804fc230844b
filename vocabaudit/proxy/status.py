"""What the proxy has done so far, as the status route counts it and the log tells it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, Protocol

from ..core.profile import Profile
from ..support.harmless import Harmless

STATUS_ROUTE = "/vocabaudit/status"
MAX_MODELS = 64  # that the proxy remembers, since a client can make up any number of names
MAX_NAME_LENGTH = 200  # of a model's name, as it is shown

_MAX_TOPICS = 1000  # of warnings that are logged once


class Log(Protocol):
    """The command line decides where this goes. A message may name markers of `profiles`, which are then escaped."""

    def note(self, message: str, profiles: Sequence[Profile] = ()) -> None: ...

    def warn(self, message: str, profiles: Sequence[Profile] = ()) -> None: ...


class Origin(StrEnum):
    """Why a model has a profile."""

    GIVEN = "given"  # with -m
    CONFIG = "config"
    RESERVED = "reserved"  # the server says that it acts on these strings
    AUDIT = "audit"
    FALLBACK = "fallback"  # the model could not be audited


@dataclass(frozen=True, slots=True)
class ProfileInUse:
    profile: Profile
    origin: Origin

    def __hash__(self) -> int:
        """Hashing thousands of markers for each request would be slow."""
        return hash((self.profile.name, self.origin))


@dataclass(slots=True)
class Counts:
    """Of one request, or of many. `unshielded` and `own` are kept only in the totals."""

    requests: int = 0  # on shielded routes
    refused: int = 0  # those of them that got an error of the proxy's own
    encoded: int = 0  # markers; a history that is sent again counts again
    decoded: int = 0
    leftovers: int = 0  # sentinel-like texts that reached the client
    unshielded: int = 0  # requests on any other route that held a marker
    forwarded: int = 0  # clients' requests that were sent on, on any route
    own: int = 0  # the proxy's own requests, such as for the list of models

    def add(self, other: "Counts") -> None:
        self.requests += other.requests
        self.refused += other.refused
        self.encoded += other.encoded
        self.decoded += other.decoded
        self.leftovers += other.leftovers
        self.forwarded += other.forwarded


@dataclass(slots=True)
class Activity:
    """What was done for a model. The stages fill in one for each request, and `Status` sums those."""

    model: str = ""
    profiles: Sequence[ProfileInUse] = ()
    counts: Counts = field(default_factory=Counts)
    repairs: Counter[str] = field(default_factory=Counter)  # by kind
    warnings: Counter[str] = field(default_factory=Counter)

    @property
    def plain_profiles(self) -> list[Profile]:
        return [used.profile for used in self.profiles]


@dataclass(slots=True)
class Status:
    """`models` has the names that were used last. `totals` also covers those that dropped out."""

    upstream: str
    spelling: str
    log: Log
    totals: Counts = field(default_factory=Counts)
    models: dict[str, Activity] = field(default_factory=dict)
    repairs: Counter[str] = field(default_factory=Counter)  # by kind, of all models
    warnings: Counter[str] = field(default_factory=Counter)
    _logged: set[tuple[str, ...]] = field(default_factory=set)

    def repaired(self, request: Activity, kind: str, message: str) -> None:
        """A `kind` is a fixed name, such as "cut-reply". A `message` is whole sentences."""
        request.repairs[kind] += 1
        self.log.note(f"Repaired ({kind}, model {request.model!r}): {message}", request.plain_profiles)

    def warn(self, request: Activity, kind: str, message: str, topic: str | None = None) -> None:
        """A fault that would recur on every turn has a `topic`, and is logged once for that and the model."""
        request.warnings[kind] += 1
        if topic is None:
            self.log.warn(f"{message} ({kind}, model {request.model!r})", request.plain_profiles)
        elif self.is_new(kind, request.model, topic):
            message = f"{message} Repeats are only counted, on the status route. ({kind}, model {request.model!r})"
            self.log.warn(message, request.plain_profiles)

    def is_new(self, *topic: str) -> bool:
        """True the first time that it is asked about a topic."""
        if topic in self._logged:
            return False
        if len(self._logged) >= _MAX_TOPICS:
            self._logged.clear()
        self._logged.add(topic)
        return True

    def add(self, request: Activity) -> None:
        self.totals.add(request.counts)
        self.repairs.update(request.repairs)
        self.warnings.update(request.warnings)
        if not request.profiles and request.model not in self.models:
            return  # no shield was ever chosen for it
        known = self.models.pop(request.model, None) or Activity(request.model)
        known.profiles = request.profiles or known.profiles
        known.counts.add(request.counts)
        known.repairs.update(request.repairs)
        known.warnings.update(request.warnings)
        self.models[request.model] = known
        if len(self.models) > MAX_MODELS:
            del self.models[next(iter(self.models))]

    def to_json(self) -> str:
        """Markers are escaped, since an agent may read this."""
        document = {
            "upstream": self.upstream,
            "spelling": self.spelling,
            "totals": asdict(self.totals),
            "repairs": dict(self.repairs),
            "warnings": dict(self.warnings),
            "models": [_model_fields(activity) for activity in self.models.values()],
        }
        profiles = [used.profile for activity in self.models.values() for used in activity.profiles]
        return "".join(Harmless(profiles).json(document))


def _model_fields(activity: Activity) -> dict[str, Any]:
    profiles = [
        {
            "name": used.profile.name,
            "origin": used.origin.value,
            "source": used.profile.source,
            "markers": len(used.profile.markers),
            "partial": used.profile.partial,
        }
        for used in activity.profiles
    ]
    return {
        "model": activity.model,
        "profiles": profiles,
        "counts": asdict(activity.counts),
        "repairs": dict(activity.repairs),
        "warnings": dict(activity.warnings),
    }
