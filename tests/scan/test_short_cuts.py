"""What saves a scan time must not change its result."""

import pytest

from vocabaudit.support.matching import Sieve
from vocabaudit.syntax import contexts_at


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a = "HERE"\n\ndef f(): pass\n', "string"),
        ("class A:\n    # HERE\n\n    def f(self): pass\n", "comment"),
        ('a = """\nHERE\n\ndef f(): pass\n"""\n', "string"),
        ('a = """\n# HERE\n\nclass A: pass\n"""\n', "string"),
        ('a = f"""{HERE}\n\n@b\n"""\n', "code"),
        ('a = ("HERE"\n\n@ b)\n', "string"),
        ('a = "HERE"\n\ndef f(: """\n', "string"),
    ],
)
def test_python_is_cut_off_only_between_statements(text, expected):
    assert contexts_at("a.py", ".py", text, [text.index("HERE")]) == [expected]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".c", '#define A "a/*b"\nchar *b = "HERE"; /* c */\n'),
        (".c", '#define A "a\\\n/*b"\nchar *b = "HERE"; /* c */\n'),
        (".c", 'char *b = "a\\\r\nHERE";\r\n'),
        (".java", "class A { String a = " + '"' * 3 + "\n\\n/* HERE" + '"' * 3 + "; /* c */ }"),
    ],
)
def test_what_a_grammar_misreads_is_not_left_to_it(suffix, text):
    assert contexts_at(f"a{suffix}", suffix, text, [text.index("HERE")]) == ["string"]


@pytest.mark.parametrize("is_small_job", [False, True])
def test_both_sieves_catch_the_same(is_small_job):
    sieve = Sieve(["</think>", "<｜User｜>"], is_small_job)
    texts = ["a </think>", "<｜User｜>", "</think", "\0</think>", ""]
    assert [sieve.catches(text.encode()) for text in texts] == [True, True, False, True, False]
