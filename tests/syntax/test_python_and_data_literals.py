"""How literals of Python, JSON, YAML and TOML are respelt, and when they are not."""

import re

import pytest
from literals import HOLE, NoSafeFixError, PieceKind, read_values

from vocabaudit.support.text import apply
from vocabaudit.syntax import language_for, parse


def values(suffix, text):
    return [value.text for value in read_values(language_for(suffix), parse(suffix, text))]


def respell(suffix, text):
    language, source = language_for(suffix), parse(suffix, text)
    edits = []
    for value in read_values(language, source):
        for literal in value.literals:
            offsets = [
                piece.start + match.start()
                for piece in literal.pieces
                if piece.kind is PieceKind.PLAIN
                for match in re.finditer("<m>|▁m|MARK", piece.value)
            ]
            if offsets:
                edits += language.respell(literal, offsets, source)
    return apply(text, sorted(edits))


@pytest.mark.parametrize(
    ("suffix", "before", "after"),
    [
        (".py", '"<m>▁m"', r'"\x3cm>\u2581m"'),
        (".py", r'b"\<m>"', r'b"\\\x3cm>"'),
        (".py", r'Rb"\d<m>\""', r'b"\\d\x3cm>\\\x22"'),
        (".py", r'rf"\{x}<m>"', r'f"\\{x}\x3cm>"'),
        (".py", 'f"{x=}<m>{y:<m>}"', r'f"{x=}\x3cm>{y:\x3cm>}"'),
        (".py", """f"{g('<m>')}\"""", """f"{g('<' r'm>')}\""""),
        (".py", 'r"<m>\\\n"', r'"\x3cm>\\\n' + '\\\n"'),
        (".py", 'r"<m>" r"b"', 'r"<" r"m>" r"b"'),
        (".py", 't"{x}<m>"', r't"{x}\x3cm>"'),
        (".py", 'type A = Literal["<m>"]', r'type A = Literal["\x3cm>"]'),
        (".py", '# coding: latin-1\n"<m>"', '# coding: latin-1\n"\\x3cm>"'),
        (".jsonc", '{"<m>": "//"} // "', r'{"\u003cm>": "//"} // "'),
        (".toml", "a.MARK = '\\<m>\"'", r'a."\u004dARK" = "\\\u003cm>\""'),
        (".toml", "a = ''''\n<m>'''", 'a = """\'\n\\u003cm>"""'),
        (".yaml", "<m>: !Ref &a 'it''s <m>'", r'''"\x3cm>": !Ref &a "it's \x3cm>"'''),
        (".yaml", "a: [<m>, b]\nc: [MARK]", 'a: ["\\x3cm>", b]\nc: ["\\x4dARK"]'),
        (".yaml", "a: >-\n  <m>\nb: 1\n", 'a: "\\x3cm>"\nb: 1\n'),
        (".yaml", "a: |\n  <m>\n   b\n", 'a: "\\x3cm>\\n\\\n  \\ b\\n"\n'),
        (".yaml", "- | # why\n  <m>\n", '- # why\n  "\\x3cm>\\n"\n'),
    ],
)
def test_respelling_keeps_the_value(suffix, before, after):
    assert respell(suffix, before) == after
    assert values(suffix, before) == values(suffix, after)
    assert language_for(suffix).means_the_same(before, after)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("""f"{g('<m>')=}\"""", "prints the expression"),
        ("""t"{g('<m>')}\"""", "t-string"),
        ('rf"{x:<m>}"', "format spec"),
        ("""x: "Literal['<m>']" = 1""", "type checkers"),
        ('#!/bin/python\n# coding: latin-1\n"▁m"', "encoding"),
    ],
)
def test_python_refuses_with_a_reason(text, reason):
    with pytest.raises(NoSafeFixError, match=reason):
        respell(".py", text)


def test_python_joins_its_strings():
    assert values(".py", 'x = ("<" "m" # c\n + f">{y}") + z + r"\\x3c"') == [f"<m>{HOLE}", "\\x3c"]


@pytest.mark.parametrize(
    ("suffix", "before", "after"),
    [
        (".py", 'x = r"<"', r'x = r"\x3c"'),
        (".py", 'print "<"', r'print "\x3c"'),
        (".json", '{"a": 1, "a": 2}', '{"a": 3, "a": 2}'),
        (".py", 'x = "<"', r'y = "\x3c"'),
        (".py", '# coding: latin-1\n"▁"', '# coding: latin-1\n"\\u2581"'),
        (".json", "[1]", '["1"]'),
        (".toml", "a = '<'", r"a = '\u003c'"),
        (".yaml", "a: yes", 'a: "yes"'),
        (".yaml", "a: [INST]", 'a: "[INST]"'),
    ],
)
def test_the_real_parser_objects(suffix, before, after):
    assert not language_for(suffix).means_the_same(before, after)
