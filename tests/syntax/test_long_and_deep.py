"""Long sums and deep nesting are fixed whole, or refused with the limit that they pass."""

import pytest
from literals import answers, whole_strings

from vocabaudit.syntax import contexts_at

STRING = '"a<think>"'
PROGRAMS = {
    ".py": "x = ({})\n",
    ".js": "x = {};\n",
    ".ts": "x = {};\n",
    ".go": "package a\nvar x = {}\n",
    ".rs": "fn f() {{ let x = {}; }}\n",
    ".java": "class A {{ String x = {}; }}\n",
    ".cs": "class A {{ string x = {}; }}\n",
    ".cpp": "auto x = {};\n",
}
DOCUMENTS = {".json": "{}", ".yaml": "{}\n", ".toml": "a = {}\n"}


@pytest.mark.parametrize("suffix", PROGRAMS)
def test_a_sum_of_2000_strings_is_fixed_and_read_as_one_value(suffix):
    text = PROGRAMS[suffix].format(" +\n".join([STRING] * 2000))
    assert answers(suffix, text) == ["string"] * 2000
    assert whole_strings(suffix, text) == ["a<think>" * 2000]


def test_a_long_python_sum_is_fixed_where_whole_trees_must_be_compared():
    text = "# coding: utf-8\nx = " + " + ".join([STRING] + ['"b"'] * 1999)
    assert answers(".py", text) == ["string"]


def test_a_tree_deeper_than_a_query_can_count_is_read_whole():
    assert answers(".js", f"f({STRING})" + ".f()" * 33_000 + f".f({STRING})") == ["string"] * 2


@pytest.mark.parametrize("suffix", DOCUMENTS)
def test_data_is_fixed_up_to_the_limit_of_nesting(suffix):
    def nested(depth):
        return DOCUMENTS[suffix].format("[" * depth + STRING + "]" * depth)

    assert answers(suffix, nested(1000)) == ["string"]
    assert answers(suffix, nested(1001)) == ["the file is over the limit of 1,000 levels of nesting"]


@pytest.mark.parametrize(("suffix", "opening"), [(".json", '{"a":'), (".toml", "{a=")])
def test_objects_are_fixed_up_to_the_limit_too(suffix, opening):
    assert answers(suffix, DOCUMENTS[suffix].format(opening * 1000 + STRING + "}" * 1000)) == ["string"]


@pytest.mark.parametrize("level", ["a:", "- a:"])
def test_yaml_is_refused_before_its_indents_crash_the_grammar(level):
    def indented(lines):
        return "".join("  " * n + level + "\n" for n in range(lines)) + "  " * (lines + 1) + STRING + "\n"

    assert answers(".yaml", indented(99)) == ["string"]
    assert answers(".yaml", indented(300)) == ["the file is over the limit of 200 levels of indentation"]


@pytest.mark.parametrize(
    "text",
    ["[" * 201 + STRING + "]" * 201, "".join(" " * n + "if a:\n" for n in range(101)) + " " * 101 + STRING],
    ids=["brackets", "indents"],
)
def test_pythons_own_limit_is_named(text):
    [reason] = answers(".py", text)
    assert "Python's own limit of nesting" in reason


@pytest.mark.parametrize(
    ("suffix", "text", "expected"),
    [
        (".cs", "/// a <think> tag\nclass A {}\n", "comment"),
        (".cs", "/** a <think> tag */\nclass A {}\n", "comment"),
        (".cs", "class A { List<think> a; }\n", "code"),
        (".c", '#define A "é//" // <think>\n', "comment"),
        (".c", '#define A "/* <think>"\nint a; /* b */\n', "string"),
        (".cpp", '#define A R"(" // <think>)"\n', "string"),
        (".c", "#include <think>\n", "code"),
        (".java", 'class A { String a = """\n /* <think>\n """; /* b */ }', "string"),
        (".js", "<!-- <think>\nx\n", "comment"),
        (".rs", "/// <think>\nfn a() {}\n", "comment"),
        (".go", "package a // <think>\n", "comment"),
        (".py", 'f"{a:<think>}"\n', "string"),
        (".json", '{"<think>": 1}', "string"),
        (".jsonc", "// <think>\n{}", "comment"),
        (".yaml", "<think>: 1\n", "string"),
        (".yaml", "a: |\n  <think>\n", "string"),
        (".toml", "a = 1 # <think>\n", "comment"),
    ],
)
def test_scan_and_fix_give_one_answer(suffix, text, expected):
    assert contexts_at("a" + suffix, suffix, text, [text.index("<think>")]) == [expected]
    assert answers(suffix, text) == ["it is code, and not the text of a literal" if expected == "code" else expected]
