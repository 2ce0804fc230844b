"""Says whether a place in source text is a string, a comment or code.

This runs in a bounded worker, which must start fast. So it stands outside the scan's package, and imports little.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .grammars import DATA_GRAMMARS, GRAMMARS

if TYPE_CHECKING:
    from ..core.findings import Context


def contexts_at(name: str, suffix: str, text: str, offsets: Sequence[int]) -> list[Context]:
    """The context at each offset, in a file of that name. The offsets count characters, and must be in rising order.

    >>> contexts_at("a.py", ".py", "x = 'y'  # z", [0, 5, 11])
    ['code', 'string', 'comment']
    """
    # Each branch imports only the library that it needs.
    if suffix in GRAMMARS or suffix in DATA_GRAMMARS:
        from .parsing import parsed_contexts

        contexts = parsed_contexts(suffix, text, offsets)
        if contexts is not None:
            return contexts

    from .lexing import lexed_contexts

    return lexed_contexts(name, text, offsets)
