"""The table names each language and grammar in a string, which only loading can check."""

import subprocess
import sys

import pytest

from vocabaudit.syntax import LANGUAGES, grammar_for, language_for, masked


@pytest.mark.parametrize("suffix", LANGUAGES)
def test_each_entry_loads_and_its_grammar_has_the_nodes_that_its_language_reads(suffix):
    language, grammar = language_for(suffix), grammar_for(suffix)
    assert language.literal_types
    assert [name for name in language.literal_types if not grammar.id_for_node_kind(name, True)] == []
    assert masked(suffix, "a") == "a"


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        (".py", "tree_sitter_python vocabaudit.syntax.parsing vocabaudit.syntax.source"),
        (".java", "tree_sitter_java vocabaudit.syntax.parsing vocabaudit.syntax.source vocabaudit.syntax.masks"),
    ],
)
def test_a_context_loads_only_what_its_file_needs(suffix, expected):
    program = f"import sys, vocabaudit.syntax as s; s.contexts_at('a', {suffix!r}, 'a', [0]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    ours = [name for name in modules if name.startswith(("tree_sitter_", "vocabaudit.syntax.", "pygments"))]
    assert {name.removesuffix("._binding") for name in ours} == set(expected.split())
