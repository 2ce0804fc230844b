import re

import pytest
from literals import HOLE, NoSafeFixError, read_values

from vocabaudit.support.text import apply
from vocabaudit.syntax import language_for, parse

MARKER = re.compile("<eos>|▁|🙂|\x85")


def values(suffix, text):
    return [value.text for value in read_values(language_for(suffix), parse(suffix, text))]


def respelt(suffix, text):
    language, source = language_for(suffix), parse(suffix, text)
    edits = []
    for value in read_values(language, source):
        for literal in value.literals:
            offsets = [found.start() for found in MARKER.finditer(text, literal.start, literal.end)]
            if offsets:
                edits += language.respell(literal, offsets, source)
    return apply(text, edits)


def in_file(suffix, expression):
    if suffix in (".java", ".cs"):
        return f"class A {{ String s = {expression}; }}"
    return f"int s = {expression};"


@pytest.mark.parametrize(
    ("suffix", "expression", "value"),
    [
        (".c", r'"\074\x3c" "e\0741"', "<<e<1"),
        (".c", r'L"\x3ce"', "\u03ce"),
        (".c", r'"\xe2\x96\201"', "▁"),
        (".c", '"<e\\\r\nos>"', "<eos>"),
        (".cpp", r'u"\xd83d\xde42"', "🙂"),
        (".cpp", 'R"x(\\x3c)"\r\n)x"', '\\x3c)"\n'),
        (".cpp", '"<"s + /* and */ ("eos" ">")', "<eos>"),
        (".java", r'"\u003c\\u003c\74\s" + "\ud83d\ude42"', "<\\u003c< 🙂"),
        (".java", '""" \r\n    a \r\n\r\n     b\\\r\n    c\\s\r\n   """', " a\n\n  b c \n"),
        (".cs", r'"\x3ce\x3c/" + @"\x3c"""', '\u03ce</\\x3c"'),
        (".cs", '$"{{{a:N2}}}"', "{" + HOLE + "}"),
        (".cs", '$$"""\r\n  {{{a}}}\r\n \r\n   "\r\n  """', "{" + HOLE + '}\r\n\r\n "'),
    ],
)
def test_a_literal_has_the_value_that_its_program_sees(suffix, expression, value):
    assert values(suffix, in_file(suffix, expression)) == [value]


@pytest.mark.parametrize(
    ("suffix", "text", "expected"),
    [
        (".java", 'class A { String a = """\n /*""", b = """\n */"""; }', ["/*", "*/"]),
        (".java", 'class A { String a = """\n //""", b = "\\uu003c"; }', ["//", "<"]),
        (".c", '#define GLOB "src/*"\r\nchar *a = "a\\\r\nb";', ["src/*", "ab"]),
        (".h", '#ifdef __cplusplus\nextern "C" {\n#endif\nint a;\n#ifdef __cplusplus\n} // C\n#endif\n', ["C"]),
    ],
)
def test_valid_code_that_the_grammar_alone_would_misread_is_parsed(suffix, text, expected):
    assert not parse(suffix, text).root.has_error
    assert values(suffix, text) == expected


def test_strings_are_found_in_the_body_of_a_macro():
    assert values(".c", '#define A(x) f(\'"\', "<" \\\n "eos>", x)\n') == ['"', "<eos>"]


@pytest.mark.parametrize(
    ("suffix", "before", "after"),
    [
        (".c", '"<eos>▁🙂"', r'"\074eos>\u2581\U0001f642"'),
        (".h", 'TEXT("<eos>")', r'TEXT("\074eos>")'),
        (".cpp", 'u8R"x(a<eos>)x"_s', 'u8R"x(a<)x" u8R"x(eos>)x"_s'),
        (".cpp", 'R"(a▁b)"', r'R"(a)" "\u2581" R"(b)"'),
        (".java", r'"\\<eos>🙂"', r'"\\\u003ceos>\ud83d\ude42"'),
        (".java", "'▁'", r"'\u2581'"),
        (".cs", '@"<eos>"u8', r'"\u003ceos>"u8'),
        (".cs", r'@"\s<eos>"', r'@"\s<" + @"eos>"'),
        (".cs", '"<eos>"', r'"\u003ceos>"'),
        (".cs", '@"""<eos>"', r'"\"\u003ceos>"'),
        (".cs", '$@"{a}<eos>"', r'$"{a}\u003ceos>"'),
        (".cs", r'@"\s▁"', r'@"\s" + "\u2581" + @""'),
        (".cs", r'@"\s<eos>".Trim()', r'(@"\s<" + @"eos>").Trim()'),
        (".cs", '$$"""{"<eos>{{a}}}"""', r'$"{{\"\u003ceos>{a}}}"'),
        (".cs", '"""\n  <eos>\n  """', '"""\n  <\n  """ + """\n  eos>\n  """'),
    ],
)
def test_a_marker_is_respelt(suffix, before, after):
    before, after = in_file(suffix, before), in_file(suffix, after)
    assert respelt(suffix, before) == after
    assert values(suffix, after) == values(suffix, before)


@pytest.mark.parametrize(
    "text",
    [
        '#define END "<eos>"\nint a = f(END);',
        '#define LOG(x) puts(x)\nint a = LOG("<eos>");',
        'int a = SHOW(1) + f("<eos>");',
        '/* SHOW( */ int a = f(")", "<eos>");',
    ],
)
def test_macros_that_cannot_see_the_spelling_do_not_stop_a_fix(text):
    assert respelt(".c", text) == text.replace("<eos>", r"\074eos>")


@pytest.mark.parametrize(
    ("suffix", "text", "reason"),
    [
        (".c", '#include "<eos>"\n', "#include"),
        (".c", '#define NAME "<eos>"\n#include NAME\n', "macro NAME"),
        (".c", '#pragma message("<eos>")\n', "#pragma"),
        (".c", 'void f() { _Pragma("<eos>"); }', "_Pragma"),
        (".c", 'void f() { asm volatile("<eos>"); }', "asm"),
        (".cpp", 'static_assert(1, "<eos>");', "static_assert"),
        (".cpp", '[[deprecated("<eos>")]] int a;', "deprecated"),
        (".cpp", 'extern "<eos>" {}', "extern"),
        (".c", '#define show(x) #x\nint a = show(f("<eos>"));', "macro show"),
        (".c", '#define show(x) \\\n #x\n#define outer(x) show(x)\nint a = outer("<eos>");', "macro outer"),
        (".c", '#define A "<eos>"\n#define B A\nint a = STRINGIFY(B);', "macro A"),
        (".c", 'int a = FROM_A_HEADER("<eos>");', "macro FROM_A_HEADER"),
        (".c", 'void f() { assert(g("<eos>")); }', "macro assert"),
        (".c", 'int a = "??<eos>";', "trigraph"),
        (".c", 'int a = "\x85";', "U.0085"),
        (".c", "int a = '▁';", "several bytes"),
        (".c", 'int a = R"(<eos>)";', "raw strings"),
        (".java", r'class A { String s = "\u005cn<eos>"; }', "u005c"),
        (".cs", '#line 1 "<eos>"\n', "directive"),
        (".cs", 'F($@"{a}\n<eos>");', "FormattableString"),
        (".cs", 'F($@"{a:\\d}<eos>");', "format"),
        (".cs", 'F("<eos>"); void F(string a, [CallerArgumentExpression("a")] string b = "") {}', "spelling"),
    ],
)
def test_a_doubtful_literal_is_refused_with_the_reason(suffix, text, reason):
    with pytest.raises(NoSafeFixError, match=reason):
        respelt(suffix, text)
