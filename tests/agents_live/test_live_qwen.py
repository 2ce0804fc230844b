"""Real Qwen Code behind `vocabaudit run`."""

import json

from builders import write
from harness import LOGIN, TASK, search_read_edit
from scripted_model import MODEL, Call, scripted_model

QUIET = {"$version": 4, "general": {"enableAutoUpdate": False}, "privacy": {"usageStatisticsEnabled": False}}
COMMAND = ["qwen", "--approval-mode", "auto-edit", TASK]


def script_for(project):
    """Qwen Code's tools take absolute paths only."""
    return search_read_edit(
        search=lambda marker: Call("grep_search", {"pattern": marker}),
        read=lambda path: Call("read_file", {"file_path": str(project / path)}),
        edit=lambda path, old, new: Call(
            "edit", {"file_path": str(project / path), "old_string": old, "new_string": new}
        ),
    )


def test_it_edits_the_line_and_the_model_sees_no_marker(workspace):
    write({".qwen/settings.json": QUIET}, workspace.home)
    with scripted_model(script_for(workspace.project)) as model:
        assert workspace.run(model, COMMAND, {}).returncode == 0
    workspace.assert_shielded_edit(model)
    assert {request.body["model"] for request in model.generations} == {MODEL}


def test_the_users_routes_and_logins_are_left_out_and_their_other_settings_apply(workspace):
    script = script_for(workspace.project)
    with scripted_model(script) as elsewhere, scripted_model(script, names=["other", MODEL]) as model:
        route = {"baseUrl": f"{elsewhere.url}/v1", "envKey": "MY_KEY"}
        settings = QUIET | {
            "security": {"auth": {"selectedType": "anthropic", "apiKey": LOGIN, "baseUrl": elsewhere.url}},
            "modelProviders": {"openai": [{"id": MODEL, **route}], "anthropic": [{"id": "small", **route}]},
            "model": {"name": "small", "generationConfig": {"samplingParams": {"max_tokens": 4321}}},
            "fastModel": "anthropic:small",
        }
        dotenv = f"MY_KEY={LOGIN}\nOPENAI_API_KEY={LOGIN}\nOPENAI_BASE_URL={elsewhere.url}/v1\n"
        write({".qwen/settings.json": settings, ".qwen/.env": dotenv}, workspace.home)
        flags = ["--model", MODEL, "--openai-api-key", LOGIN]
        assert workspace.run(model, [*COMMAND, *flags], {"OPENAI_API_KEY": LOGIN}).returncode == 0
    workspace.assert_shielded_edit(model)
    assert elsewhere.requests == []
    assert model.generations[0].body["max_tokens"] == 4321
    assert json.loads((workspace.home / ".qwen/settings.json").read_text()) == settings
