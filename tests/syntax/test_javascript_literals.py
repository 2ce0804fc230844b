import pytest
from literals import HOLE, NoSafeFixError, PieceKind, read_values

from vocabaudit.support.text import apply
from vocabaudit.syntax import language_for, parse


def values(text, suffix=".tsx"):
    source = parse(suffix, text)
    assert not source.root.has_error
    return read_values(language_for(suffix), source)


def texts(text, suffix=".tsx"):
    return [value.text for value in values(text, suffix)]


def respelt(text, marker):
    offset = text.index(marker)
    source = parse(".tsx", text)
    (literal,) = [
        literal
        for value in read_values(language_for(".tsx"), source)
        for literal in value.literals
        if any(piece.kind is PieceKind.PLAIN and piece.start <= offset < piece.end for piece in literal.pieces)
    ]
    return apply(text, language_for(".tsx").respell(literal, [offset], source))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r'a = "\x3c\u003c\u{3c}\74\<\\\n\0\8"', ["<<<<<\\\n\x008"]),
        (r'a = "\ud83d\ude00 \u{d83d}\u{de00} \ud83d"', ["😀 😀 \ud83d"]),
        ('a = "<\\\r\n/think>"', ["</think>"]),
        ("a = `a\r\nb${c}\\``", [f"a\nb{HOLE}`"]),
        ('a = ("</" /* c */ + `think`) + ">" + b + "c"', ["</think>", "c"]),
        ('a = "b" - "c" + /d/ + "e"', ["b", "c", "d", "e"]),
        ('a = `${"<"}/think>`', ["</think>"]),
        (r"a = String.raw`\x3c${`\x3c`}`", [rf"\x3c{HOLE}", "<"]),
        (r'a = tag`\x3c${"b"}`', [rf"\x3c{HOLE}", "b"]),
        (r"a = /\x3c\/think>\x5b\[[\d]/g", [r"</think>\[\[[\d]"]),
        (r"a = [/\u{3c}/u, /\u{30}/]", ["<", r"\u{30}"]),
        (r'a = <b c="\x3c&lt;&#60;&#x3c;&nope;" />', [r"\x3c<<<&nope;"]),
        ("a = <b>\n  c\r\n  &lt;d {e} f\n</b>", ["c <d ", " f"]),
        ("a = <think>b</think>", ["b"]),
    ],
)
@pytest.mark.parametrize("suffix", [".js", ".tsx"])
def test_values(text, expected, suffix):
    assert texts(text, suffix) == expected


def test_the_type_called_string_is_no_literal():
    assert texts("let a: string; type B = `${string}c` | 'd'", ".ts") == [f"{HOLE}c", "d"]


@pytest.mark.parametrize(
    ("text", "marker", "expected"),
    [
        ('a = "</think>"', "</think>", r'a = "\x3c/think>"'),
        (r"a = '\/nothink'", "/nothink", r"a = '\x2fnothink'"),
        (r"a = '\\/nothink'", "/nothink", r"a = '\\\x2fnothink'"),
        ("a = `${b}〈|EOS|〉`", "〈|EOS|〉", r"a = `${b}\u3008|EOS|〉`"),
        ("a = () => `<s>`", "<s>", r"a = () => `\x3cs>`"),
        ("a = tag`${`<s>`}`", "<s>", r"a = tag`${`\x3cs>`}`"),
        (r"a = String.raw`\d<s>`", "<s>", r'a = String.raw`\d${"\x3c"}s>`'),
        (r"a = String.raw`\[INST]`", "[INST]", r'a = String.raw`${"\x5c\x5b"}INST]`'),
        ('a = String.raw`${"<s>"}`', "<s>", r'a = String.raw`${"\x3cs>"}`'),
        ("type A = `${string}<s>`", "<s>", r'type A = `${string}${"\x3c"}s>`'),
        ('enum A { "<s>" }', "<s>", r'enum A { "\x3cs>" }'),
        ('a = <b c="<s>" />', "<s>", 'a = <b c="&#60;s>" />'),
        ("a = <b>[INST]</b>", "[INST]", "a = <b>&#91;INST]</b>"),
        ("/<s>/.test(a)", "<s>", r"/\x3cs>/.test(a)"),
        (r"a.split(/\[INST]/)", "[INST]", r"a.split(/\x5bINST]/)"),
        ("const A = /(?<=<s>)/; b.match(A)", "<s>", r"const A = /(?<=\x3cs>)/; b.match(A)"),
    ],
)
def test_respelling_keeps_the_value(text, marker, expected):
    assert respelt(text, marker) == expected
    assert texts(expected) == texts(text)


@pytest.mark.parametrize(
    ("text", "marker", "reason"),
    [
        ("a = tag`<s>`", "<s>", "has a tag"),
        ("a = `${tag`<s>`}`", "<s>", "has a tag"),
        ("a = sql<Row>`<s>`.run()", "<s>", "has a tag"),
        ("a = sql<Map<B, C>>`<s>`", "<s>", "has a tag"),
        ("(String) => String.raw`<s>`", "<s>", "has a tag"),
        (r"a = String.raw`\`a`", r"\`a", "guards"),
        ('"use strict"', "strict", "directive"),
        ("a = /<s>/.source", "<s>", "spelling"),
        ('a.replace("b", /<s>/)', "<s>", "spelling"),
        ("export const A = /<s>/; A.test(b)", "<s>", "spelling"),
        ("const A = /<s>/; A.test(b); c = { A }", "<s>", "spelling"),
        ("const A = /<s>/; A.test(b); const c = A", "<s>", "spelling"),
        ("/[INST]/.test(a)", "[INST]", "operator"),
        ("/.labelControl/.test(a)", ".labelControl", "operator"),
        ("/(?<think>a)/.test(a)", "<think>", "group's name"),
        (r"/\k<think>/.test(a)", "<think>", "group's name"),
        ("a = <b>c [d]</b>", " [d]", "white space"),
    ],
)
def test_refusals_say_why(text, marker, reason):
    with pytest.raises(NoSafeFixError, match=reason):
        respelt(text, marker)
