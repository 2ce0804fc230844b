"""JavaScript and TypeScript, with JSX or without."""

from collections.abc import Sequence

from tree_sitter import Node

from ....support.text import Edit
from ...interface import Language, NoSafeFixError
from ...literal import Literal
from ...source import Source
from . import jsx, regexes, templates
from .escapes import cooked_pieces, escape_at
from .names import parent_type


class JavaScript(Language):
    """A string gets an escape and is never split, so it stays valid as a key, a type or the name of a module."""

    name = "JavaScript"
    literal_types: tuple[str, ...] = ("string", "template_string", "regex", "jsx_element")

    def literals(self, node: Node, source: Source) -> Sequence[Literal]:
        if node.type == "string":
            return _strings(node, source)
        if node.type == "regex":
            return [regexes.read(node, source)]
        if node.type == "jsx_element":
            return jsx.texts(node, source)
        return [templates.read(node, source)]

    def joined_parts(self, node: Node, source: Source) -> Sequence[Node]:
        operator = node.child_by_field_name("operator")
        is_sum = node.type == "binary_expression" and operator is not None and operator.type == "+"
        if not is_sum and node.type != "parenthesized_expression":
            return ()
        parts = [child for child in node.named_children if child.type != "comment"]
        # These two are objects: a sum does not add their text.
        return () if any(part.type in ("regex", "jsx_element") for part in parts) else parts

    def respell(self, literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
        if literal.kind in templates.KINDS:
            return templates.respell(literal, offsets, source)
        if literal.kind == regexes.KIND:
            return regexes.respell(literal, offsets, source)
        if literal.kind in (jsx.TEXT, jsx.ATTRIBUTE):
            return jsx.respell(offsets, source)
        if parent_type(literal.node, source) == "expression_statement" and literal.value.startswith("use "):
            raise NoSafeFixError('a directive such as "use strict" works only if it has no escape')
        return [escape_at(source.text, offset) for offset in offsets]


class TypeScript(JavaScript):
    name = "TypeScript"
    literal_types: tuple[str, ...] = ("string", "template_string", "regex", "template_literal_type")


class Tsx(TypeScript):
    literal_types = (*TypeScript.literal_types, "jsx_element")


def _strings(string: Node, source: Source) -> list[Literal]:
    start, end = source.start(string), source.end(string)
    if parent_type(string, source) == "jsx_attribute":
        return [jsx.attribute(string, source)]
    if templates.takes_in(string, source):
        return []
    return [Literal(string, start, end, "string", tuple(cooked_pieces(source.text, start + 1, end - 1)))]
