"""Which sentinel `probe --shield` shows to the model."""

import pytest
from builders import cli, cli_json, serving
from scripted import Scripted

SAME_LENGTH, WORD = b"</V_thk>", b"VSHIELD_CLOSE_THINK_TAG"


@pytest.mark.parametrize("check", ["marker-input", "marker-echo", "marker-tool"])
@pytest.mark.parametrize(
    ("flags", "seen", "unseen"),
    [
        ([], SAME_LENGTH, WORD),
        (["--spelling", "same-length"], SAME_LENGTH, WORD),
        (["--spelling", "word"], WORD, SAME_LENGTH),
    ],
)
def test_the_model_sees_the_chosen_spelling_and_its_copy_is_decoded(check, flags, seen, unseen):
    with serving(server := Scripted()) as url:
        found = cli_json("probe", url, "-m", "qwen3", "--marker", "</think>", "--check", check, "--shield", *flags)
    sent = b"".join(request.body for request in server.requests)
    assert seen in sent
    assert unseen not in sent
    score = found["checks"][0]["cases"][0]["scores"]["shielded"]
    assert score["exact"] == score["total"] > 0


def test_a_spelling_without_the_shield_is_refused():
    with serving(server := Scripted()) as url:
        result = cli("probe", url, "--spelling", "word")
    assert result.exit_code == 2
    assert "without --shield" in result.stderr
    assert not server.requests
