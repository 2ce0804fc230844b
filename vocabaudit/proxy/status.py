"""What the proxy has done so far: the one record behind the status route and the verbose log."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field
from enum import StrEnum
from typing import Any

from ..core.profile import Profile
from ..support.harmless import Harmless

STATUS_ROUTE = "/vocabaudit/status"
MAX_MODELS = 64  # that the proxy remembers, since a client can make up any number of names
MAX_NAME_LENGTH = 200  # of a model's name, as it is shown


class Origin(StrEnum):
    """Why a model has a profile."""

    GIVEN = "given"  # with -m
    RESERVED = "reserved"  # the server says that it acts on these strings
    AUDIT = "audit"
    FALLBACK = "fallback"  # the model could not be audited


@dataclass(frozen=True, slots=True)
class ProfileInUse:
    profile: Profile
    origin: Origin


@dataclass(slots=True)
class Counts:
    """Of one request, or of many. A field that is added here is summed, and shown on the status route."""

    requests: int = 0  # on shielded routes
    refused: int = 0  # those of them that got an error of the proxy's own
    encoded: int = 0  # markers; a history that is sent again counts again
    decoded: int = 0
    leftovers: int = 0  # sentinel-like texts that reached the client
    unshielded: int = 0  # requests that generate text on a route that is not shielded
    forwarded: int = 0  # clients' requests that were sent on, on any route
    own: int = 0  # the proxy's own requests, such as for the list of models

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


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
    totals: Counts = field(default_factory=Counts)
    models: dict[str, Activity] = field(default_factory=dict)
    repairs: Counter[str] = field(default_factory=Counter)  # by kind, of all models
    warnings: Counter[str] = field(default_factory=Counter)

    def add(self, request: Activity) -> None:
        self.totals += request.counts
        self.repairs.update(request.repairs)
        self.warnings.update(request.warnings)
        if not request.profiles and request.model not in self.models:
            return  # no shield was ever chosen for it
        known = self.models.pop(request.model, Activity(request.model))
        known.profiles = request.profiles or known.profiles
        known.counts += request.counts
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
