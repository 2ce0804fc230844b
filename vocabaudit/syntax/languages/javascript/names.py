"""Where a file uses a name. Scopes are not told apart, so there may be too many uses, but never too few."""

from functools import lru_cache

from tree_sitter import Node

from ...source import Source

_NAME_TYPES = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")


@lru_cache(maxsize=1)
def uses_by_name(source: Source) -> dict[str, list[Node]]:
    """A declaration counts as a use."""
    uses: dict[str, list[Node]] = {}
    for node in source.nodes(_NAME_TYPES):
        uses.setdefault(source.text_of(node), []).append(node)
    return uses


def parent_type(node: Node, source: Source) -> str:
    parent = source.parent(node)
    return "" if parent is None else parent.type
