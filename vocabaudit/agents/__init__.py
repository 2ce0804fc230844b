"""What we know about each coding agent.

`interface` says what an agent provides, each agent has a module of its own, and `registry` lists them all. The package
`deny` holds the machinery that their deny rules share.
"""

from collections.abc import Mapping, Sequence

from .agents_md import AgentsMd
from .aider import Aider
from .claude import ClaudeCode
from .codex import Codex
from .cursor import Cursor
from .interface import Agent, AgentCommand, Launchable, Protectable
from .opencode import OpenCode
from .qwen import QwenCode

# The one list of agents, by name: those that `protect` writes rules for, and those that `run` starts.
#
# >>> PROTECTABLE["cursor"].name
# 'cursor'


_ALL: tuple[Agent, ...] = (OpenCode(), ClaudeCode(), Codex(), Aider(), Cursor(), QwenCode(), AgentsMd())

PROTECTABLE: Mapping[str, Protectable] = {agent.name: agent for agent in _ALL if isinstance(agent, Protectable)}
LAUNCHABLE: Mapping[str, Launchable] = {agent.name: agent for agent in _ALL if isinstance(agent, Launchable)}


def recognise(words: Sequence[str]) -> Launchable | None:
    """The agent that a command starts, by its name, its full path, or its package after a runner such as npx."""
    program = AgentCommand.parse(words).program
    return next((agent for agent in LAUNCHABLE.values() if program in agent.programs), None)
