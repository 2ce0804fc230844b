from builders import cli

from vocabaudit.cli import COMMANDS


def test_the_list_of_commands_has_a_whole_sentence_for_each():
    lines = cli("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in lines] == list(COMMANDS)
    assert [line for line in lines if line.endswith("...") or not line.endswith(".")] == []
