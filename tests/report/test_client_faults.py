import json
from pathlib import Path

import pytest
from builders import cli, refusal, serving, write
from fakes import Generic
from proxying import shielding

from reports import formats_of
from vocabaudit import load_profile, scan_paths
from vocabaudit.core.profile import marker_texts
from vocabaudit.tokenizer import catalog

CLIENTS = ["tiktoken", "gpt-tokenizer", "cline"]
SHIELD = ("vocabaudit shield", "the shield", "vocabaudit run")


@pytest.fixture(autouse=True)
def project(here):
    write({"a.py": 'A = "<|endofprompt|> <task>"  # <|endofprompt|> <task>\n', "b.py": 'B = "</think>"\n'})


def advises_shield(text):
    return any(words in text for words in SHIELD)


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    "command",
    [
        *(["scan", "--format", format, "-m"] for format in ("text", "markdown", "html", "sarif", "github")),
        *(["audit", "--format", format] for format in formats_of("audit") if format != "json"),
        ["protect", "--agent", "cursor", "-m"],
        ["fix", "-m"],
    ],
)
def test_the_advice_for_a_client_is_never_the_shield(command, client):
    text = cli(*command, client).stdout
    assert "lies in the client" in text
    assert not advises_shield(text)


@pytest.mark.parametrize("command", [["scan"], ["scan", "--format", "sarif"], ["protect", "--agent", "cursor"]])
def test_in_a_mix_each_gets_its_own(command):
    text = cli(*command, "-m", "qwen3", "-m", "cline").stdout
    assert "The fault of cline lies in the client" in text
    assert advises_shield(text)


def test_only_what_was_found_gets_advice():
    assert not advises_shield(cli("scan", "a.py", "-m", "qwen3", "-m", "cline").stdout)
    assert "lies in the client" not in cli("scan", "b.py", "-m", "qwen3", "-m", "cline").stdout


def test_json_says_where_the_fault_lies():
    expected = {"qwen3": "model", "sglang": "server", "cline": "client"}
    scan = cli("scan", "--format", "json", *(f"--model={name}" for name in expected))
    assert json.loads(scan.stdout)["summary"]["fault_in"] == expected
    listed = json.loads(cli("models", "--format", "json").stdout)["models"]
    assert {model["name"] for model in listed if model["fault_in"] == "client"} == set(CLIENTS)
    for name, place in expected.items():
        cli("audit", name, "--format", "json", "-o", "saved.json")
        assert json.loads(Path("saved.json").read_text())["fault_in"] == load_profile("saved.json").fault_in == place


def test_a_profile_saved_without_the_field_opens_and_a_wrong_value_does_not():
    document = json.loads(cli("audit", "tiktoken", "--format", "json").stdout)
    del document["fault_in"]
    write({"old.json": json.dumps(document), "bad.json": json.dumps({**document, "fault_in": "agent"})})
    assert load_profile("old.json").fault_in == "client"
    assert "in fault_in, the value must be one of" in refusal(cli("audit", "bad.json"))


def test_an_agents_tags_count_only_where_it_is_named():
    tags = marker_texts([load_profile("cline")])
    assert tags.isdisjoint(marker_texts([catalog.fallback_profile()]))
    with serving(Generic([*sorted(tags), "<|im_start|>", "<|im_end|>"])) as url:
        assert {*tags, "<|im_end|>"} & marker_texts([load_profile(url)]) == {"<|im_end|>"}
    assert set(CLIENTS).isdisjoint(profile.name for profile in catalog.models())  # which a server is matched against
    write({"build.xml": "<task><feedback/><user_message></task>"})
    assert scan_paths("build.xml").files == ()
    assert scan_paths("build.xml", "cline").files[0].unsafe_for == ("cline",)


def test_the_proxy_warns_of_a_client():
    with serving(Generic()) as url, shielding(url, "-m", "qwen3", "-m", "small=tiktoken") as proxy:
        assert "The fault of tiktoken lies in the client" in proxy.log
