"""The limit of nesting in JSON, YAML and TOML, whose parsers recurse or slow down with each level."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..interface import NoSafeFixError
from ..source import Source

MAX_NESTING = 1000
_FRAMES_FOR_A_LEVEL = 4  # tomllib takes three for an inline table


def refuse_deep_nesting(source: Source, containers: tuple[str, ...]) -> None:
    """`containers` are the types of the nodes that each make a level."""
    waiting = [(source.root, 0)]
    while waiting:
        node, depth = waiting.pop()
        depth += node.type in containers
        if depth > MAX_NESTING:
            raise NoSafeFixError(f"the file is over the limit of {MAX_NESTING:,} levels of nesting")
        waiting += [(child, depth) for child in node.children if depth + child.descendant_count > MAX_NESTING]


@contextmanager
def room_to_recurse() -> Iterator[None]:
    """Lets a parser reach MAX_NESTING. The setting is the whole process's, which is a worker with one thread."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(usual + _FRAMES_FOR_A_LEVEL * MAX_NESTING)
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)
