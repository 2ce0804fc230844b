"""What an agent's module provides: deny rules for `protect`, a launch for `run`, or both."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..core.errors import VocabauditError
from .command import Command
from .deny.project import Change, Project

# Holds the key that the agent must send. OPENAI_API_KEY does too, but an agent's .env file may set that again.
RUN_KEY_VARIABLE = "VOCABAUDIT_AGENT_KEY"


class Agent(ABC):
    """A coding agent, or a convention that several agents follow.

    To add one, subclass `Protectable`, `Launchable` or both in a module of its own, and list it in `registry`.
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """What users call it in `--agent`."""


class Protectable(Agent):
    """An agent that can be told to stay off files."""

    @abstractmethod
    def deny(self, project: Project, paths: Sequence[str]) -> Change:
        """The change to the agent's settings that keeps it off these paths. Nothing is written yet.

        The paths start at the project's folder. Rules that we wrote earlier for other paths are removed, and the user's
        own rules stay. Anything that could undo a denial is told in `project.notes`. Settings that cannot be changed
        safely raise VocabauditError.
        """

    @abstractmethod
    def denied_paths(self, project: Project) -> set[str]:
        """The paths for which an earlier `deny` wrote rules. Where a rule has a wildcard, they have `kept.UNKNOWN`."""

    @abstractmethod
    def remove_rules(self, project: Project) -> list[Change]:
        """The changes that take out all that `deny` put in, and leave the user's own settings as they were."""


@dataclass(frozen=True, kw_only=True)
class LaunchRequest:
    """What is known when an agent is about to start behind the proxy."""

    command: Command
    # The user's environment, with what `run` gives to any command, such as OPENAI_BASE_URL and NO_PROXY.
    environment: Mapping[str, str] = field(repr=False)
    # Both are without /v1, a final slash or a secret, as in "http://127.0.0.1:8123".
    upstream_url: str
    proxy_url: str
    # The server's name for the model to use, if that is known.
    model: str | None
    # Every model that the server lists.
    served_models: Sequence[str]
    # The run's own key, which the agent must send. None means that the user asked to pass the agent's own login.
    key: str | None = field(repr=False)
    # A folder that only the user can read. It is removed when the command ends.
    temporary_folder: Path

    @property
    def openai_url(self) -> str:
        return f"{self.proxy_url}/v1"

    def no_model_error(self, flag: str) -> VocabauditError:
        """The error for an agent that needs a model's name when neither we nor its own `flag` give one."""
        served = ", ".join(self.served_models) or "none"
        return VocabauditError(f"Name the model by adding {flag} to the agent's command. The server lists: {served}.")


@dataclass(frozen=True)
class Launch:
    """What to start, in its whole environment, and what to tell the user first."""

    command: Sequence[str]
    environment: Mapping[str, str] = field(repr=False)
    notes: Sequence[str] = ()


class Launchable(Agent):
    """An agent that can be pointed at the proxy."""

    @property
    @abstractmethod
    def programs(self) -> frozenset[str]:
        """The names by which it is started: its executable, and its package for runners such as npx."""

    @abstractmethod
    def launch(self, request: LaunchRequest) -> Launch:
        """How to start the agent so that all of its requests go through the proxy.

        Only the environment, flags and files in the temporary folder are used. The user's own flags win, and their
        other settings still apply. No key is put on a command line. What cannot be done raises VocabauditError.
        """
