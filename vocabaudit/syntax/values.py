"""The strings of a source file as its program sees them, with literals that are joined taken as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from tree_sitter import Node

from .interface import Language
from .literal import Literal
from .source import Source


@dataclass(frozen=True, slots=True)
class Value:
    """One literal, or several in a row that the program joins, as in `"</" + "think>"`."""

    literals: tuple[Literal, ...]

    @property
    def text(self) -> str:
        return "".join(literal.value for literal in self.literals)


def read_values(language: Language, source: Source) -> list[Value]:
    """Every string of the file, in the order in which they start."""
    nodes = source.nodes(language.literal_types)
    return values_of(nodes, language, source)


def values_of(nodes: Sequence[Node], language: Language, source: Source) -> list[Value]:
    """The strings that some nodes of `literal_types` are, or are joined into, in the order in which they start."""

    @cache
    def literals_of(node: Node) -> Sequence[Literal]:
        return language.literals(node, source) if node.is_named and node.type in language.literal_types else ()

    values: list[Value] = []
    done: set[Node] = set()
    for node in nodes:
        if node not in done and literals_of(node):
            operands = operands_of(outermost_join(node, language, source), language, source)
            done.update(operands)
            values += _runs([literals_of(operand) for operand in operands])
    return sorted(values, key=lambda value: value.literals[0].start)


def outermost_join(node: Node, language: Language, source: Source) -> Node:
    while (parent := source.parent(node)) is not None and node in language.joined_parts(parent, source):
        node = parent
    return node


def operands_of(join: Node, language: Language, source: Source) -> list[Node]:
    """From left to right. It does not recurse, since generated code joins thousands of strings."""
    operands = []
    waiting = [join]
    while waiting:
        node = waiting.pop()
        parts = language.joined_parts(node, source)
        if parts:
            waiting += reversed(parts)
        else:
            operands.append(node)
    return operands


def _runs(operands: Sequence[Sequence[Literal]]) -> list[Value]:
    """Neighbours that are one literal each make one value. Anything else, such as a variable, stands between values."""
    values = []
    run: list[Literal] = []
    for literals in [*operands, ()]:
        if len(literals) == 1:
            run += literals
            continue
        if run:
            values.append(Value(tuple(run)))
        run = []
        values += [Value((literal,)) for literal in literals]
    return values
