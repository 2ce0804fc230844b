"""How a command was invoked, so that its advice can name the same models and paths."""

from typing import NamedTuple

from ..core.profile import Profile


class Invocation(NamedTuple):
    """The arguments that decide a run's result. The defaults are those of a run with no arguments."""

    profiles: tuple[Profile, ...] = ()
    are_models_configured: bool = False  # no -m was given, so the same work needs none
    paths: tuple[str, ...] = ()  # as typed, so "-" is stdin
    config: str | None = None  # the file in use, whether it was named or found
    config_flags: tuple[str, ...] = ()  # --config FILE, or --no-config
    excludes: tuple[str, ...] = ()
    max_requests: int | None = None  # if it was given
    since: str | None = None
    baseline: str | None = None  # if --baseline was given
    has_baseline: bool = False  # by that flag or by the config
    unsafe: bool = False
    # Any other flags that `scan` or `verify` needs to give the same result, such as --decode-json or --base REV.
    own_flags: tuple[str, ...] = ()


NO_ARGUMENTS = Invocation()
