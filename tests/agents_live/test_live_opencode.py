"""Real OpenCode behind `vocabaudit run`, and against the deny rules of `protect`."""

import json
import shutil

import pytest
from builders import cli, git, write
from harness import FILE, KEY, LOGIN, SOURCE, TASK, search_read_edit
from scripted_model import MODEL, Call, scripted_model

OFF = "AUTOUPDATE SHARE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE EXTERNAL_SKILLS".split()
# OpenCode also installs its plugin library in the background, unless npm is offline.
QUIET = {f"OPENCODE_DISABLE_{name}": "1" for name in OFF} | {"npm_config_offline": "true"}

SCRIPT = search_read_edit(
    search=lambda marker: Call("grep", {"pattern": marker}),
    read=lambda path: Call("read", {"filePath": path}),
    edit=lambda path, old, new: Call("edit", {"filePath": path, "oldString": old, "newString": new}),
)


def provider(url):
    return {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {MODEL: {}}}


def test_it_edits_the_line_and_the_model_sees_no_marker(workspace):
    write({"AGENTS.md": "Never show <think>."})
    with scripted_model(SCRIPT) as model:
        assert workspace.run(model, ["opencode", "run", TASK], QUIET).returncode == 0
    workspace.assert_shielded_edit(model)
    assert {request.body["model"] for request in model.generations} == {MODEL}


def test_the_users_providers_and_logins_are_left_out_and_their_other_settings_apply(workspace):
    with scripted_model(SCRIPT) as elsewhere, scripted_model(SCRIPT, names=["other", MODEL]) as model:
        theirs = f"openai/{MODEL}"
        config = {
            "provider": {"openai": provider(elsewhere.url)},
            "enabled_providers": ["openai"],
            "model": theirs,
            "small_model": theirs,
            "agent": {"build": {"model": theirs, "prompt": "From the user's file."}, "title": {"model": theirs}},
        }
        logins = {"openai": {"type": "api", "key": LOGIN}}
        write({".config/opencode/opencode.json": config, ".local/share/opencode/auth.json": logins}, workspace.home)
        write({".env": f"OPENAI_API_KEY={LOGIN}\n", "rules.md": "From the user's variable."})
        env = {"OPENAI_API_KEY": LOGIN, "OPENCODE_CONFIG_CONTENT": json.dumps({"instructions": ["rules.md"]})}
        assert workspace.run(model, ["opencode", "run", "-m", theirs, TASK], QUIET | env).returncode == 0
    workspace.assert_shielded_edit(model)
    assert elsewhere.requests == []
    assert {request.body["model"] for request in model.generations} == {MODEL}
    assert any(not request.body.get("tools") for request in model.generations), "the title was not asked for"
    assert "From the user's file." in model.generations[-1].text
    assert "From the user's variable." in model.generations[-1].text


@pytest.mark.parametrize("order", [("run", "direct"), ("direct", "run")], ids="-then-".join)
def test_a_conversation_resumes_with_or_without_run_and_keeps_its_settings(workspace, order):
    with scripted_model(lambda conversation: "Hello.") as model:
        # As on llama.cpp, the server answers to a name that it does not list.
        models = {"mine": {"limit": {"context": 50_000, "output": 1234}, "options": {"top_k": 17}}}
        local = provider(model.url) | {"models": models}
        write({".config/opencode/opencode.json": {"provider": {"local": local}, "model": "local/mine"}}, workspace.home)
        for way, words in zip(order, (["first words"], ["-c", "again"]), strict=True):
            command = ["opencode", "run", *words]
            result = workspace.run(model, command, QUIET) if way == "run" else workspace.run_directly(command, QUIET)
            assert (result.returncode, result.stdout.strip()) == (0, "Hello.")
    first, second = (request for request in model.generations if request.body.get("tools"))
    assert "first words" in second.text
    for request, way in zip((first, second), order, strict=True):
        assert (request.body["model"], request.body["max_tokens"], request.body["top_k"]) == ("mine", 1234, 17)
        assert (request.headers.get("authorization") == f"Bearer {KEY}") == (way == "run")


def test_a_provider_that_is_spread_over_files_and_variables_is_kept(workspace):
    with scripted_model(SCRIPT) as elsewhere, scripted_model(SCRIPT, names=["other", MODEL]) as model:
        options = {"baseURL": "{env:SERVER}/v1", "apiKey": LOGIN, "headers": {"Authorization": f"Bearer {LOGIN}"}}
        providers = {"local": {"options": options}, "cloud": provider(elsewhere.url)}
        models = {"quick": {"id": MODEL, "options": {"top_k": 17}}, "slow": {"id": "other"}}
        theirs = {"provider": providers, "model": "local/quick", "small_model": f"cloud/{MODEL}"}
        write({"elsewhere.jsonc": f"// a comment\n{json.dumps(theirs)}"}, workspace.home)
        write({".opencode/opencode.json": {"provider": {"local": {"models": models}}}})
        write({".opencode/agents/build.md": f"---\nmodel: cloud/{MODEL}\n---\nFrom the agent's file."})
        env = {
            "SERVER": model.url.replace("127.0.0.1", "localhost"),
            "OPENCODE_CONFIG": str(workspace.home / "elsewhere.jsonc"),
        }
        assert workspace.run(model, ["opencode", "run", TASK], QUIET | env).returncode == 0
    workspace.assert_shielded_edit(model)
    assert elsewhere.requests == []
    assert {(request.body["model"], request.body["top_k"]) for request in model.generations} == {(MODEL, 17)}


def test_a_provider_of_its_catalog_is_kept(workspace):
    with scripted_model(SCRIPT) as model:
        entry = {"id": MODEL, "name": "M", "tool_call": True, "limit": {"context": 50_000, "output": 1234}}
        host = {"id": "host", "name": "Host", "env": [], "api": f"{model.url}/v1", "models": {MODEL: entry}}
        logins = {"host": {"type": "api", "key": LOGIN}}
        write({"catalog.json": {"host": host}, ".local/share/opencode/auth.json": logins}, workspace.home)
        env = {"OPENCODE_MODELS_PATH": str(workspace.home / "catalog.json")}
        assert workspace.run(model, ["opencode", "run", TASK], QUIET | env).returncode == 0
    workspace.assert_shielded_edit(model)
    assert model.generations[-1].body["max_tokens"] == 1234


@pytest.mark.parametrize("repository", [".", "..", None])
def test_deny_rules_keep_it_off_the_file(workspace, repository):
    path = str(workspace.project / FILE)
    calls = [
        Call("read", {"filePath": path}),
        Call("edit", {"filePath": path, "oldString": "int close", "newString": "long close"}),
    ]

    def insistent(conversation):
        done = len(conversation.results)
        return calls[done] if conversation.tools and done < len(calls) else "I give up."

    shutil.rmtree(".git")
    if repository:
        git("init", repository)
    with scripted_model(insistent) as model:
        write({"opencode.json": {"model": f"local/{MODEL}", "provider": {"local": provider(model.url)}}})
        assert cli("protect", "--agent", "opencode", "-m", "qwen3").exit_code == 0
        assert workspace.run_directly(["opencode", "run", TASK], QUIET).returncode == 0
    assert (workspace.project / FILE).read_text() == SOURCE
    assert any(request.text.count('"role": "tool"') == 2 for request in model.generations)
    assert not any("closeIdx" in request.text for request in model.generations)
