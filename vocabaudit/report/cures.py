"""The advice that depends on where a fault lies. Every report that names a cure asks here."""

from collections.abc import Collection, Iterable, Sequence

from ..core.profile import Profile
from .commands import Commands, NextStep, ShellCommand

CLIENT_CONSEQUENCE = "the agent or its token counter fails on the file, or changes the text that the model sees"


def client_names(profiles: Iterable[Profile]) -> list[str]:
    """The names of the profiles whose fault lies in the client."""
    return [profile.name for profile in profiles if profile.fault_in == "client"]


def no_proxy_helps(clients: Collection[str]) -> str:
    """Says where the fault lies.

    >>> no_proxy_helps(["tiktoken"])
    'The fault of tiktoken lies in the client, where no proxy can help.'
    """
    return f"The fault of {' and '.join(clients)} lies in the client, where no proxy can help."


def for_clients(clients: Collection[str], commands: Commands, fix: ShellCommand | None) -> list[NextStep]:
    """The cures for these clients, or none if there are none. `fix` is None if it would change nothing."""
    if not clients:
        return []
    if commands.reads_only_stdin:
        return [NextStep(f"{no_proxy_helps(clients)} Keep these markers out of the text.")]
    if fix is None:
        return [commands.protect().step(f"{no_proxy_helps(clients)} Keep your agent off the unsafe files.")]
    return [
        fix.step(f"{no_proxy_helps(clients)} Respell your project's literals, which keep their values."),
        commands.protect().step("Or keep your agent off the unsafe files."),
    ]


def client_advice(clients: Collection[str], commands: Commands) -> list[str]:
    """The same cures in one line, for a note or a warning."""
    steps = for_clients(clients, commands, commands.fix())
    return [" ".join(step.in_one_line() for step in steps)] if steps else []


def after_deny_rules(profiles: Sequence[Profile], commands: Commands) -> list[str]:
    """What deny rules leave open, and the cure for that."""
    clients = client_names(profiles)
    notes = ["Deny rules do not stop shell output or search results."]
    if len(clients) < len(profiles):
        whose = " for a model" if clients else ""
        notes[0] += " " + commands.run().step(f"They are a stopgap: the shield is the cure{whose}.").in_one_line()
    if clients:
        sentence = f"{no_proxy_helps(clients)} Respell the literals, so that no output holds a marker."
        notes.append(commands.fix().step(sentence).in_one_line())
    return notes
