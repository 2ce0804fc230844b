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
    leaks = r"<\|V_imnd\|></?V_thk> <V_thk><V_thk> <|VSHIELD_im_end|> VSHIELD_IM_END_TAG 'V_thk' </?VSHIELD_think>"
    edit(f'end = find("</V_thk>")\n{leaks}\n')
    assert cli("verify", "-m", "qwen3", "--fix").exit_code == 0
    mended = r"<\|im_end\|></?think> <think><think> <|im_end|> <|im_end|> 'think' </?think>"
    assert Path("a.py").read_text() == f'end = find("</think>")\n{mended}\n'


@pytest.mark.parametrize("spelling", ["same-length", "word"])
def test_fix_mends_a_marker_that_holds_another_models_marker(here, spelling):
    text = 'start = "<｜begin▁of▁sentence｜>"\n'
    edit(cli("shield", "encode", "-m", "deepseek-v3", "-m", "gemma3", "--spelling", spelling, input=text).stdout)
    git("rm", "--cached", "-f", "a.py")
    git("commit", "-m", "a.py is new")
    assert "▁of" not in Path("a.py").read_text()
    assert cli("verify", "-m", "deepseek-v3", "-m", "gemma3", "--fix").exit_code == 0
    assert Path("a.py").read_text() == text


OWN_TEXT = (
    "<vshield_config>a</vshield_config> <VSHIELD_config> vshield_user VSHIELD_USER VSHIELD_user = a[VSHIELD_MAX]\n"
    "rm VSHIELD_* VSHIELD_RELEASE_TAG <|VSHIELD|> DEV_thk v_thk V_thkness\n"
)


@pytest.mark.parametrize(
    ("models", "text"),
    [([], OWN_TEXT), (["-m", "qwen3"], OWN_TEXT + "<Q_unsd1> VSHIELD_SQUARE_INST_TAG [VSHIELD_INST]\n")],
)
def test_the_users_own_text_and_another_models_sentinel_are_no_leak(here, models, text):
    edit(f'end = find("</think>")\n{text}')
    result = cli_json("verify", "--fix", *models)
    assert (result["damage"], result["fixed"]) == ([], 0)


def test_a_name_that_the_file_already_had_may_be_used_again(here):
    edit("V_thk = 2\n")
    git("commit", "-am", "a thickness")
    write({"a.py": 'V_thk = 2\nprint("V_thk", V_thk, "</V_thk>")\n'})
    assert [one["found"] for one in cli_json("verify", "-m", "qwen3")["damage"]] == ["</V_thk>"]


@pytest.mark.parametrize(
    "leak",
    [
        "VSHIELD_CLOSE_THINK",
        "VSHIELD_THINK_TAG",
        "VSHIELD_CLOSE_THNK_TAG",
        "VSHIELD_IMEND_TAG",
        "</vshield_think>",
        "a[V_thk]",
        "</?(V_thk|b)>",
        "<v_thk>",
        "</V_think>",
        "<W_thk>",
    ],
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
    ],
)
def test_a_mangled_sentinel_on_a_new_line_is_a_leak(here, leak):
    edit(f'end = find("</think>")\nother = "{leak}"\n')
    assert [(one["kind"], one["line"]) for one in cli_json("verify", "-m", "qwen3")["damage"]] == [("sentinel", 2)]


def test_the_bare_word_is_no_leak(here):
    edit('end = find("</think>")\n# vShield is a firewall, and VSHIELD is its name in capitals.\n')
    assert cli_json("verify", "-m", "qwen3")["damage"] == []
