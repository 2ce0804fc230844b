"""The checks, one module each. A new one gets a module with a `Check`, a line here, and a section in docs/probe.md."""

from . import copy_length, cuts, markers, state
from .interface import Check

# By id, in the order in which they run.
CHECKS: dict[str, Check] = {
    check.id: check
    for check in (
        markers.CHECK,
        markers.CHECK_MARKER_ECHO,
        markers.CHECK_MARKER_TOOL,
        markers.CHECK_MARKER_REASONING,
        copy_length.CHECK,
        cuts.CHECK,
        cuts.CHECK_CHAT_TRUNCATION,
        state.CHECK,
        cuts.CHECK_CONTEXT_OVERFLOW,
    )
}
