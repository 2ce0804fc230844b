r"""Which of Rust's macros and attributes see only a literal's value.

A macro gets tokens. `stringify!("<")` and `stringify!("\x3c")` differ, and any unknown macro may do the like.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from ..interface import NoSafeFixError
from ..source import Source

# By the crate that defines them. A macro is known by its name alone, or with that crate before it.
_MACROS_BY_CRATE = {
    "std": """assert assert_eq assert_ne compile_error concat debug_assert debug_assert_eq debug_assert_ne env eprint
        eprintln format format_args include_bytes include_str matches option_env panic print println thread_local todo
        unimplemented unreachable vec write writeln""",
    "anyhow": "anyhow bail",
    "lazy_static": "lazy_static",
    "log": "debug error info trace warn",
    "serde_json": "json",
    "tracing": "debug error info trace warn",
}
_KNOWN_MACROS = frozenset(
    spelling
    for crate, names in _MACROS_BY_CRATE.items()
    for name in names.split()
    for spelling in (name, f"{crate}::{name}")
)
_KNOWN_ATTRIBUTES = frozenset(
    """allow async_trait async_trait::async_trait bench cfg cold default deny deprecated derive doc expect forbid ignore
    inline macro_export macro_use must_use no_mangle non_exhaustive repr rustfmt::skip serde should_panic target_feature
    test tokio::main tokio::test track_caller unsafe used warn""".split()
)
_KNOWN_DERIVES = frozenset(
    "Clone Copy Debug Default Deserialize Eq Hash Ord PartialEq PartialOrd Serialize serde".split()
)
_STANDARD_CRATE = re.compile(r"^(?:std|core|alloc)::")
_WORD = re.compile(r"\w+")
_ATTRIBUTE_NAME = re.compile(r"#\s*!?\s*\[\s*([\w:$]*)")
_MACRO_DEFINITION = re.compile(r"\bmacro_rules\s*!\s*(?:r#)?(\w+)")
_READS_PANICS = re.compile(r"\b(?:catch_unwind|set_hook|should_panic\s*[(=])")
# In `if !(a)`, what stands before the `!` is no macro's name.
_KEYWORDS = frozenset("break else if in match return while".split())
_COMMENTS = ("line_comment", "block_comment")


def refuse_if_spelling_is_seen(literal: Node, source: Source) -> None:
    if reason := source.inherited(literal, _why_spelling_is_seen, None):
        raise NoSafeFixError(reason)


def _why_spelling_is_seen(node: Node, parent: Node, reason_in_parent: str | None, source: Source) -> str | None:
    if reason_in_parent:
        return reason_in_parent
    if node.type == "extern_modifier":
        return "it names a calling convention"
    if node.type == "token_tree_pattern":
        return "it is in a pattern of macro_rules!, which matches a literal by its spelling"
    if node.type == "token_tree" and (reason := _doubt_about_macro(node, source)):
        return reason
    return next(filter(None, map(_doubt_about_attribute, _attributes_that_see(node, source))), None)


def macro_name(arguments: Node, source: Source) -> str | None:
    """The macro that is called with a token tree, as `log::info` or `vec`. The standard library's have no path."""
    before = _tokens_before(arguments, source)
    bang = next(before, None)
    if bang is None or bang.type != "!":
        return None
    # Inside another macro's arguments, a path is a row of loose tokens.
    name = ""
    for token in before:
        text = source.text_of(token)
        is_name = token.type in ("identifier", "scoped_identifier", "metavariable") or text.isidentifier()
        expects_name = not name or name.startswith("::")
        if text in _KEYWORDS or not (is_name if expects_name else text == "::"):
            break
        name = text + name
    return _STANDARD_CRATE.sub("", name.removeprefix("::")) or None


def _doubt_about_macro(arguments: Node, source: Source) -> str | None:
    name = macro_name(arguments, source)
    if name is None:
        if _is_nested_definition(arguments, source):
            return "it is in a macro that another macro defines, which may match it by its spelling"
        return None
    if name not in _KNOWN_MACROS or name in _macros_defined_in(source.text):
        return f"the macro {name}! may see how it is spelt"
    if name in ("assert", "debug_assert") and _reads_panics(source.text):
        return f"{name}! quotes its spelling when it panics, and this file reads the messages of panics"
    return None


def _is_nested_definition(body: Node, source: Source) -> bool:
    before = _tokens_before(body, source)
    _name, bang, keyword = (next(before, None) for _ in range(3))
    return bang is not None and bang.type == "!" and keyword is not None and source.text_of(keyword) == "macro_rules"


def _doubt_about_attribute(attribute: str) -> str | None:
    opening = _ATTRIBUTE_NAME.match(attribute)
    name = opening[1] if opening else ""
    if name not in _KNOWN_ATTRIBUTES:
        return f"the attribute #[{name}] may be a macro that sees how it is spelt"
    if name == "derive":
        for trait in _WORD.findall(attribute)[1:]:
            if trait not in _KNOWN_DERIVES:
                return f"#[derive({trait})] may see how it is spelt"
    return None


def _attributes_that_see(node: Node, source: Source) -> Iterator[str]:
    """The text of each attribute that a node is, or that stands on it, or on the same item as it."""
    if node.type == "token_tree":
        yield from _attributes_among_tokens(node, source)
        return
    if node.type == "inner_attribute_item":
        yield source.text_of(node)
        return
    item = node
    for following in source.siblings_after(node):
        if item.type not in ("attribute_item", *_COMMENTS):
            break
        item = following
    for before in _tokens_before(item, source):
        if before.type == "attribute_item":
            yield source.text_of(before)
        elif before.type != "visibility_modifier":
            break


def _attributes_among_tokens(tree: Node, source: Source) -> Iterator[str]:
    """In a macro's arguments nothing tells which item an attribute stands on, so every one of them counts."""
    for token in tree.children:
        if token.type == "#":
            brackets = next((after for after in source.siblings_after(token) if after.type != "!"), token)
            yield "#" + source.text_of(brackets)


def _tokens_before(node: Node, source: Source) -> Iterator[Node]:
    """The nearest first, and without comments."""
    return (token for token in source.siblings_before(node) if token.type not in _COMMENTS)


@lru_cache(maxsize=1)
def _macros_defined_in(text: str) -> frozenset[str]:
    return frozenset(_MACRO_DEFINITION.findall(text))


@lru_cache(maxsize=1)
def _reads_panics(text: str) -> bool:
    return _READS_PANICS.search(text) is not None
