from pathlib import Path

import pytest
from builders import cli, cli_json, git, write


def edit(new):
    write({"a.py": 'end = find("</think>")\n'})
    git("init")
    git("add", ".")
    git("commit", "-m", "base")
    write({"a.py": new})


@pytest.mark.parametrize("leak", ["</V_thk>", "VSHIELD_CLOSE_THINK_TAG", "</VSHIELD_think>"])
def test_a_sentinel_in_a_markers_place_is_one_damage(here, leak):
    edit(f'end = find("{leak}")\n')
    [damage] = cli_json("verify", "-m", "qwen3")["damage"]
    assert (damage["kind"], damage["found"], damage["marker"]) == ("sentinel", leak, "</think>")


def test_fix_mends_the_leaks_of_every_spelling(here):
    leaks = r"<\|V_imnd\|></?V_thk> <V_thk><V_thk> <|VSHIELD_im_end|> VSHIELD_IM_END_TAG"
    edit(f'end = find("</V_thk>")\n{leaks}\n')
    assert cli("verify", "-m", "qwen3", "--fix").exit_code == 0
    mended = r"<\|im_end\|></?think> <think><think> <|im_end|> <|im_end|>"
    assert Path("a.py").read_text() == f'end = find("</think>")\n{mended}\n'


def test_an_identifier_or_another_models_stand_in_is_no_leak(here):
    edit('end = find("</think>")\nDEV_thk = a[V_thk] + <Q_unsd1>\n')
    assert cli_json("verify", "-m", "qwen3")["damage"] == []


@pytest.mark.parametrize(
    "leak", ["VSHIELD_CLOSE_THINK", "VSHIELD_THINK_TAG", "VSHIELD_user = 1", "a[VSHIELD_MAX]", "rm VSHIELD_*"]
)
def test_an_ambiguous_leak_is_reported_and_left(here, leak):
    text = f'end = find("</think>")\n{leak}\n'
    edit(text)
    result = cli("verify", "-m", "qwen3", "--fix")
    assert (result.exit_code, Path("a.py").read_text()) == (1, text)
    assert "looks like a stand-in" in result.output
    assert "--fix restores" not in result.output


@pytest.mark.parametrize(
    "leak",
    [
        "VSHIELD_VERBATIM_CLOSE_THINK_TAG",
        "VSHIELD_VERBATIM_VERBATIM_CLOSE_THINK_TAG",
        "</VSHIELDSIC_think>",
        "</VJ_sic_thk>",
        "VSHVSHIELDJOINIELD_CLOSE_THINK_TAG",
    ],
)
def test_fix_leaves_a_leak_that_would_become_another(here, leak):
    text = f'end = find("</think>")\n{leak}\n'
    edit(text)
    assert cli("verify", "-m", "qwen3", "--fix").exit_code == 1
    assert Path("a.py").read_text() == text


@pytest.mark.parametrize(
    "leak",
    [
        "VSHIELD_CLOSE_THINK",
        "vshield_close_think_tag",
        "VSHIELDCLOSE_THINK_TAG",
        "VSHIELD-CLOSE-THINK-TAG",
        "VSHIELD CLOSE THINK TAG",
        r"VSHIELD\_CLOSE\_THINK\_TAG",
        "</vshield_think>",
        "</VSHIELDthink>",
        "</VSHIELD_thinking>",
        "</VSHIELD think>",
        "</VSHIELD-think>",
        "<|VSHIELD|>",
    ],
)
def test_a_mangled_sentinel_on_a_new_line_is_a_leak(here, leak):
    edit(f'end = find("</think>")\nother = "{leak}"\n')
    assert [(one["kind"], one["line"]) for one in cli_json("verify", "-m", "qwen3")["damage"]] == [("sentinel", 2)]


def test_the_bare_word_is_no_leak(here):
    edit('end = find("</think>")\n# vShield is a firewall, and VSHIELD is its name in capitals.\n')
    assert cli_json("verify", "-m", "qwen3")["damage"] == []
