"""How agents are recognised, and the launches of OpenCode and Claude Code. tests/agents_live tries the real ones."""

import json
import shlex
from pathlib import Path

import pytest

from vocabaudit.agents import LAUNCHABLE, AgentCommand, LaunchRequest, recognise
from vocabaudit.core.errors import VocabauditError


@pytest.fixture
def launch(tmp_path):
    def prepare(line, served=("only",), key="secret", **environment):
        agent = recognise(line.split())
        request = LaunchRequest(
            command=AgentCommand.parse(line.split()),
            environment={"PATH": str(tmp_path), **environment},
            upstream_url="http://localhost:8080/team",
            proxy_url="http://127.0.0.1:1",
            model=served[0] if len(served) == 1 else None,
            served_models=served,
            key=key,
            temporary_folder=tmp_path,
        )
        return agent.launch(request)

    return prepare


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("opencode run hello", "opencode"),
        ("/opt/bin/claude -p opencode", "claude"),
        ("npx -y @anthropic-ai/claude-code@2", "claude"),
        ("npx -p opencode-ai opencode", "opencode"),
        ("pnpm dlx opencode-ai@latest", "opencode"),
        ("echo claude", None),
        ("npx -y", None),
    ],
)
def test_an_agent_is_recognised_by_the_program_that_starts(line, name):
    assert recognise(line.split()) is LAUNCHABLE.get(name)


@pytest.mark.parametrize("agent", ["opencode", "claude"])
def test_the_key_is_in_the_environment_and_not_on_the_command_line(launch, agent):
    started = launch(agent)
    assert "secret" in started.environment.values()
    assert "secret" not in repr(started)


@pytest.mark.parametrize("agent", ["opencode", "claude"])
def test_of_several_models_the_user_must_name_one(launch, agent):
    with pytest.raises(VocabauditError, match=r"--model NAME.*a, b"):
        launch(agent, served=("a", "b"))


@pytest.mark.parametrize(("named", "model"), [("b", "b"), ("ollama/b", "b"), ("org/a", "org/a"), ("hf/org/a", "org/a")])
def test_opencode_gets_the_named_model_from_our_provider(launch, named, model):
    started = launch(f"opencode run -m {named} hello", served=("org/a", "b"))
    assert started.command == ["opencode", "run", "-m", f"vocabaudit/{model}", "hello"]


@pytest.fixture
def opencode(launch, tmp_path):
    """Launches an OpenCode that shows `config` as its own. Returns the launch, and the config that it is given."""

    def prepare(config, line="opencode", **options):
        program = tmp_path / "opencode"
        shown = shlex.quote(json.dumps(config, indent=2))
        program.write_text(f"#!/bin/sh\necho 'a plugin speaks'\n[ $1 = debug ] && printf '%s\\n' {shown}\nexit 0\n")
        program.chmod(0o700)
        started = launch(line, **options)
        return started, json.loads(started.environment["OPENCODE_CONFIG_CONTENT"])

    return prepare


def provider(url="http://localhost:8080/team/v1", **models):
    return {"options": {"baseURL": url}, "models": models}


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("http://127.0.0.1:8080/team/v1/", "/v1"),
        ("http://LOCALHOST:8080/team", ""),
        ("http://127.0.0.1:1/v1", "/v1"),  # the proxy's own, from OPENAI_BASE_URL
        ("http://localhost:8080/teams/v1", None),
        ("http://localhost:8081/team/v1", None),
        ("http://localhost:port", None),
        ("***", None),
    ],
)
def test_opencode_keeps_only_a_provider_for_the_upstream(opencode, url, path):
    started, config = opencode({"provider": {"mine": provider(url, only={})}})
    if path is None:
        assert config["enabled_providers"] == ["vocabaudit"]
        assert "has no provider for" in started.notes[0]
    else:
        assert (config["enabled_providers"], started.notes) == (["mine"], [])
        assert config["provider"]["mine"]["options"]["baseURL"] == f"http://127.0.0.1:1{path}"


@pytest.mark.parametrize(
    ("flag", "model"),
    [("mine/fast", "mine/fast"), ("b", "mine/slow"), ("cloud/a", "mine/fast"), ("c", "mine/c"), ("mine/c", "mine/c")],
)
def test_opencode_gets_the_users_own_entry_for_a_model(opencode, flag, model):
    theirs = {"provider": {"mine": provider(fast={"id": "a"}, slow={"id": "b"})}}
    started, _ = opencode(theirs, f"opencode -m {flag}", served=("a", "b", "c"))
    assert started.command[-1] == model


@pytest.mark.parametrize("models", [{"a": {}}, {"a": {}, "b": {}}])
def test_opencode_keeps_the_users_default_and_a_conversations_model(opencode, models):
    _, config = opencode({"provider": {"mine": provider(**models)}, "model": "mine/b"})
    assert ("model" in config, config["agent"]) == (False, {})


def test_opencode_keeps_our_provider_for_a_user_who_names_it(opencode):
    theirs = {"provider": {"mine": provider(only={})}, "agent": {"review": {"model": "vocabaudit/only"}}}
    _, config = opencode(theirs)
    assert (config["enabled_providers"], config["model"]) == (["mine", "vocabaudit"], "mine/only")


def test_opencode_sends_its_own_key_when_asked(opencode):
    _, config = opencode({"provider": {"mine": provider(only={})}}, key=None)
    assert list(config["provider"]["mine"]["options"]) == ["baseURL"]


def test_a_servers_model_name_cannot_make_opencode_read_a_file(launch):
    started = launch("opencode -m a", served=("a", "{file:notes.txt}"))
    assert "notes.txt" not in started.environment["OPENCODE_CONFIG_CONTENT"]
    with pytest.raises(VocabauditError, match="cannot use a model"):
        launch("opencode", served=("{env:HOME}",))


@pytest.mark.parametrize(
    ("line", "variables", "model"),
    [
        ("claude --model b", {"ANTHROPIC_MODEL": "a"}, "b"),
        ("claude --model opus", {"ANTHROPIC_MODEL": "a"}, "a"),
    ],
)
def test_claudes_side_requests_use_the_users_model(launch, line, variables, model):
    assert launch(line, served=("a", "b"), **variables).environment["ANTHROPIC_DEFAULT_HAIKU_MODEL"] == model


def test_claudes_own_settings_file_is_copied_into_ours(launch, here):
    theirs = json.dumps({"language": "Welsh", "env": {"A": "1", "ANTHROPIC_BASE_URL": "theirs"}})
    Path("mine.json").write_text(theirs)
    _, flag, file = launch("claude --settings mine.json").command
    settings = json.loads(Path(file).read_text())
    assert (flag, settings["language"], settings["env"]["A"]) == ("--settings", "Welsh", "1")
    assert settings["env"]["ANTHROPIC_BASE_URL"] == "http://127.0.0.1:1"
    assert Path("mine.json").read_text() == theirs


def test_settings_that_cannot_be_read_are_a_clear_error(launch, here):
    for line in ("claude --settings missing.json", "claude --settings {", 'claude --settings {"env":1}'):
        with pytest.raises(VocabauditError, match="--settings"):
            launch(line)
    with pytest.raises(VocabauditError, match="OPENCODE_CONFIG_CONTENT"):
        launch("opencode", OPENCODE_CONFIG_CONTENT="[]")


def test_a_provider_from_opencodes_own_catalog_is_redirected(launch, tmp_path):
    def listed(provider, url):
        return json.dumps({"providerID": provider, "id": "m", "api": {"url": url, "id": "only"}}, indent=2)

    models = [listed("near", "http://127.0.0.1:8080/team/v1"), listed("far", "http://localhost:8081/v1")]
    program = tmp_path / "opencode"
    program.write_text(f"#!/bin/sh\n[ $1 = debug ] && printf '{{\\n}}\\n' || printf '%s\\n' {shlex.join(models)}\n")
    program.chmod(0o755)
    config = json.loads(launch("opencode").environment["OPENCODE_CONFIG_CONTENT"])
    assert (config["enabled_providers"], config["model"]) == (["near"], "near/m")
    assert config["provider"]["near"]["options"]["baseURL"] == "http://127.0.0.1:1/v1"


def test_a_server_that_opencode_attaches_to_is_said_to_be_unshielded(launch):
    assert any("not shielded" in note for note in launch("opencode attach").notes)
