"""Puts a proxy together from what the user asked for."""

from dataclasses import dataclass

from ..servers.address import parse_address
from .app import Proxy
from .keys import LentKey
from .log import Log
from .notices import Notices
from .recogniser import Recogniser
from .stages.history.stage import HistoryStage
from .stages.history.trial import Trials
from .stages.interface import Stage
from .stages.repair.stage import RepairStage
from .stages.repair.warn_only import WarnOnlyStage
from .stages.shield.chooser import ShieldChooser
from .stages.shield.lookup import ShieldSettings
from .stages.shield.stage import ShieldStage
from .stages.signs.cut_prompt import CutPromptStage
from .stages.signs.leaked_markup import LeakedMarkupStage
from .status import Status
from .upstream import Upstream


@dataclass(frozen=True, slots=True)
class ProxySettings:
    """`upstream` is the URL as the user gave it, so it may hold a key. `verbose` logs a line for each request."""

    upstream: str
    shield: ShieldSettings
    verbose: bool = False
    repair: bool = True  # False leaves the server's faults as they are
    key: LentKey | None = None  # replaces each client's own; None passes those on


def build_proxy(settings: ProxySettings, log: Log, is_local: bool = True) -> Proxy:
    """`is_local` says that it will listen on loopback only. Its `status` tells what it has done."""
    address = parse_address(settings.upstream)
    upstream = Upstream(address, settings.key)
    stages: list[Stage] = []
    notices = Notices(log)
    if settings.repair:
        stages += _repairing_stages(Trials(upstream, log), Recogniser(settings.upstream), notices)
    else:
        stages.append(WarnOnlyStage(notices))
    stages.append(ShieldStage(ShieldChooser(settings.upstream, log, settings.shield), log))
    if settings.repair:  # after the shield, so that it sees the reply before sentinels become markers
        stages.append(LeakedMarkupStage(settings.shield.exemptions, notices))
    status = Status(address.root, settings.shield.spelling)
    return Proxy(upstream, stages, log, status, is_local=is_local, verbose=settings.verbose)


def _repairing_stages(trials: Trials, recogniser: Recogniser, notices: Notices) -> list[Stage]:
    """They come before the shield, so that they see the real text of a request and of its reply."""
    return [
        HistoryStage(trials, recogniser, notices),
        RepairStage(recogniser, notices),
        CutPromptStage(recogniser, notices),
    ]
