import ast
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest
from builders import ROOT

SOURCES = {
    path.relative_to(ROOT / "vocabaudit").with_suffix("").parts: path.read_text("utf-8")
    for path in ROOT.glob("vocabaudit/**/*.py")
}


def room(parts):
    """A package, or one part of models/: servers/ stands above most of those, and below load.py."""
    return ".".join(parts[:2]) if parts[0] == "models" else parts[0]


def imported(parts, source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = [*parts[: -node.level], *(node.module.split(".") if node.module else [])]
            for name in node.names:
                yield [*module, name.name]


def test_imports_point_one_way():
    uses = defaultdict(set)
    for parts, source in SOURCES.items():
        uses[room(parts)] |= {room(target) for target in imported(parts, source)} - {room(parts)}
    TopologicalSorter(uses).prepare()  # raises on a cycle
    assert uses["core"] == set()
    assert uses["support"] == {"core"}
    assert {name for name in uses if uses[name] & {"cli", "report"}} == {"__main__", "cli"}


def test_only_the_command_line_prints_or_exits():
    def calls(source):
        return {ast.unparse(node.func) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)}

    loud = {"print", "sys.exit", "click.echo"}
    assert {parts[0] for parts, source in SOURCES.items() if calls(source) & loud} == {"cli"}


# A named tuple's methods are public, and have an underscore only to keep clear of its fields.
NAMED_TUPLE_API = {"_asdict", "_fields", "_make", "_replace"}
# os._exit is public too, and the only way for a forked child to end.
PUBLIC_NAMES = {*NAMED_TUPLE_API, "_exit"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in PUBLIC_NAMES


def own_names(tree):
    """The functions, classes, variables and attributes that a module itself defines."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.Name(id=name, ctx=ast.Store()):
                names.add(name)
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name, ctx=ast.Store()):
                names.add(name)
    return names


def foreign_private_names(source):
    """Private names that a module imports, or reaches through an object. What a class inherits counts as its own."""
    tree = ast.parse(source)
    own = own_names(tree)
    modules = set()
    for node in ast.walk(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            modules.update(alias.asname or alias.name for alias in node.names)
            yield from (alias.name for alias in node.names if is_private(alias.name))
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and is_private(node.attr):
            holder = ast.unparse(node.value)
            if holder in modules or (holder not in ("self", "cls", "super()") and node.attr not in own):
                yield ast.unparse(node)


def lookups_by_string(source):
    """Places where a string that is not written on the spot picks an attribute, which no type checker can follow."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(), _]):
                pass  # a name that some platforms lack, with what to use there
            case ast.Call(func=ast.Name(id="getattr")):
                yield ast.unparse(node)
            case ast.Subscript(value=ast.Call(func=ast.Name(id="globals" | "vars"))):
                yield ast.unparse(node)


def offences(find):
    found = {"/".join(parts): list(find(source)) for parts, source in SOURCES.items()}
    return {module: places for module, places in found.items() if places}


def test_no_module_uses_the_private_names_of_another():
    assert offences(foreign_private_names) == {}


def test_no_string_chooses_code():
    found = offences(lookups_by_string)
    found.pop("__init__", None)  # a module's __getattr__, which keeps the public names lazy, is given a string
    assert found == {}


@pytest.mark.parametrize(
    ("find", "source", "expected"),
    [
        (foreign_private_names, "from .a import _b, c", ["_b"]),
        (foreign_private_names, "from . import a\n_b = a._b", ["a._b"]),
        (foreign_private_names, "def f(codec): return codec._keys", ["codec._keys"]),
        (foreign_private_names, "def f(self, other): self._a = other._a + self._b + other.__name__", []),
        (lookups_by_string, "getattr(formats, name)(report)", ["getattr(formats, name)"]),
        (lookups_by_string, "getattr(formats, name, None)", ["getattr(formats, name, None)"]),
        (lookups_by_string, "globals()[name]", ["globals()[name]"]),
        (lookups_by_string, "getattr(os, 'O_BINARY', 0)", []),
    ],
)
def test_the_checks_of_the_source_can_fail(find, source, expected):
    assert list(find(source)) == expected
