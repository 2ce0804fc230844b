"""The tree-sitter grammar for each file suffix. A grammar is imported only when a file needs it."""

from collections.abc import Callable

# Loads a grammar, and gives the handle that `tree_sitter.Language` takes.
Grammar = Callable[[], object]


def _python() -> object:
    import tree_sitter_python

    return tree_sitter_python.language()


def _javascript() -> object:
    import tree_sitter_javascript

    return tree_sitter_javascript.language()


def _typescript() -> object:
    import tree_sitter_typescript

    return tree_sitter_typescript.language_typescript()


def _tsx() -> object:
    import tree_sitter_typescript

    return tree_sitter_typescript.language_tsx()


def _c() -> object:
    import tree_sitter_c

    return tree_sitter_c.language()


def _cpp() -> object:
    import tree_sitter_cpp

    return tree_sitter_cpp.language()


def _c_sharp() -> object:
    import tree_sitter_c_sharp

    return tree_sitter_c_sharp.language()


def _go() -> object:
    import tree_sitter_go

    return tree_sitter_go.language()


def _rust() -> object:
    import tree_sitter_rust

    return tree_sitter_rust.language()


def _java() -> object:
    import tree_sitter_java

    return tree_sitter_java.language()


def _json() -> object:
    import tree_sitter_json

    return tree_sitter_json.language()


def _yaml() -> object:
    import tree_sitter_yaml

    return tree_sitter_yaml.language()


def _toml() -> object:
    import tree_sitter_toml

    return tree_sitter_toml.language()


GRAMMARS: dict[str, Grammar] = {
    ".py": _python,
    ".pyi": _python,
    ".js": _javascript,
    ".jsx": _javascript,
    ".mjs": _javascript,
    ".cjs": _javascript,
    ".ts": _typescript,
    ".mts": _typescript,
    ".cts": _typescript,
    ".tsx": _tsx,
    ".c": _c,
    ".h": _cpp,
    ".cc": _cpp,
    ".cpp": _cpp,
    ".cxx": _cpp,
    ".hh": _cpp,
    ".hpp": _cpp,
    ".cs": _c_sharp,
    ".go": _go,
    ".rs": _rust,
    ".java": _java,
}

# Where such a file does not parse, a scan tells the context of a finding with a lexer.
DATA_GRAMMARS: dict[str, Grammar] = {
    ".json": _json,
    ".jsonc": _json,
    ".jsonl": _json,
    ".ndjson": _json,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".toml": _toml,
}
