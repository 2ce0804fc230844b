import re

import pytest
from literals import NoSafeFixError, read_values

from vocabaudit.support.text import apply
from vocabaudit.syntax import language_for, parse

MARKER = re.compile(r"<m>|▁|\{m\}")


def values(suffix, text):
    source = parse(suffix, text)
    assert not source.root.has_error
    return [value.text for value in read_values(language_for(suffix), source)]


def respelt(suffix, text):
    source = parse(suffix, text)
    edits = []
    for value in read_values(language_for(suffix), source):
        for literal in value.literals:
            if offsets := [match.start() for match in MARKER.finditer(text, literal.start, literal.end)]:
                edits += language_for(suffix).respell(literal, offsets, source)
    fixed = apply(text, edits)
    assert values(suffix, fixed) == values(suffix, text)
    return fixed


def go(statement):
    return f"package p\nfunc f() {{\n{statement}\n}}\n"


def rust(statement):
    return f"fn f() {{ {statement}; }}"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (r'"\074\x6d\u003e\U0001F916\a\\"', ["<m>🤖\a\\"]),
        (r'"\xe2\226\x81\xff"', ["▁\udcff"]),
        ("`\\x3c\r\na\rb`", ["\\x3c\nab"]),
        (r"'\xe9'", ["é"]),
        ('("<" + /* c */ `m`) + ">" + x + "b"', ["<m>", "b"]),
        ("'a' + 'b'", ["a", "b"]),
        ('"a" == ""', ["a", ""]),
    ],
)
def test_go_values(expression, expected):
    assert values(".go", go(f"_ = {expression}")) == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('x = "<m>▁"', r'x = "\x3cm>\u2581"'),
        ("x = '▁'", r"x = '\u2581'"),
        ("x = `<m>`", r'x = "\x3cm>"'),
        (r"x = `\s<m>`", r"x = `\s<` + `m>`"),
        (r"x = `▁\s▁▁`", r'x = "\u2581" + `\s` + "\u2581" + "\u2581"'),
        (r"g(`\s<m>`, 1)", r"g(`\s<`+`m>`, 1)"),
        (r"x = y + `\s<m>`", r"x = y + `\s<` + `m>`"),
        (r"g((`\s<m>`), 1)", r"g((`\s<` + `m>`), 1)"),
        (r"x = y[`\s<m>`]", r"x = y[`\s<`+`m>`]"),
        (r"x[`\s<m>`]++", r"x[`\s<`+`m>`]++"),
        (r"x = y == `\s<m>`", r"x = y == `\s<`+`m>`"),
        (r"g(`\s<m>`[1:], 1)", r"g((`\s<` + `m>`)[1:], 1)"),
        ('type T struct{ A int `k:"<m>"` }', r'type T struct{ A int "k:\"\x3cm>\"" }'),
    ],
)
def test_go_is_respelt(before, after):
    assert respelt(".go", go(before)) == go(after)


def test_an_import_path_stays():
    with pytest.raises(NoSafeFixError, match="import path"):
        respelt(".go", 'package p\nimport "a/▁"\n')


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (r'"\x3c\u{06d}>\0\""', ['<m>\0"']),
        ('"<\\\r\n \n\tm>\r\n"', ["<m>\n"]),
        ('r##"\\x3c"#\r\n"##', ['\\x3c"#\n']),
        (r'(b"\xe2\x96\x81\xff", c"\u{2581}", br"\n", r"")', ["▁\udcff", "▁", "\\n", ""]),
        ('concat!("<", concat!("m"), r">", 1, "b")', ["<m>", "b"]),
        ('vec![std::concat!("<", "m>"), "a", "b"]', ["<m>", "a", "b"]),
        ('"<".to_owned() + "m>"', ["<m>"]),
        ('"<".repeat(2) + "m>"', ["<", "m>"]),
    ],
)
def test_rust_values(expression, expected):
    assert values(".rs", rust(expression)) == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("('▁', b\"<m>\")", r"""('\u{2581}', b"\x3cm>")"""),
        (r'cr#"\"<m>"#', r'c"\\\"\x3cm>"'),
        ('::std::println!(r"{m}<m>")', r'::std::println!("\x7bm}\x3cm>")'),
        ('vec![if !(a == "<m>") { 1 }]', r'vec![if !(a == "\x3cm>") { 1 }]'),
        ('assert!(a == "<m>")', r'assert!(a == "\x3cm>")'),
        ('macro_rules! m { () => { "<m>" } }', r'macro_rules! m { () => { "\x3cm>" } }'),
        (
            '#[derive(Serialize)] #[serde(tag = "<m>")] struct A',
            r'#[derive(Serialize)] #[serde(tag = "\x3cm>")] struct A',
        ),
    ],
)
def test_rust_is_respelt(before, after):
    assert respelt(".rs", rust(before)) == rust(after)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ('stringify!("<m>")', "stringify!"),
        ('println!("{}", stringify /* c */ !(f("<m>")))', "stringify!"),
        ('quote!(vec!["<m>"])', "quote!"),
        ('dbg!("<m>")', "dbg!"),
        ('vec![mine::format!("<m>")]', "mine::format!"),
        ('macro_rules! vec { ($a:tt) => {} } vec!["<m>"]', "vec!"),
        ('macro_rules! m { ("<m>") => {} }', "pattern"),
        ('macro_rules! m { ($n:ident) => { $n!("<m>") } }', "$n!"),
        ('macro_rules! m { () => { macro_rules! n { ("<m>") => {} } } }', "another macro"),
        ('macro_rules! m { () => { #[mine] const A: &str = "<m>"; } }', "#[mine]"),
        ('catch_unwind(|| assert!(a == "<m>"))', "panics"),
        ('#[mine("<m>")] struct A', "#[mine]"),
        ('#[mine]\n// c\n#[inline] fn g() { "<m>" }', "#[mine]"),
        ('#[doc = "<m>"] #[derive(Debug, Mine)] struct A', "derive(Mine)"),
        ('extern "<m>" fn g() {}', "calling convention"),
    ],
)
def test_rust_that_may_see_the_spelling_stays(statement, reason):
    with pytest.raises(NoSafeFixError, match=re.escape(reason)):
        respelt(".rs", rust(statement))
