"""Real aider behind `vocabaudit run`.

aider gives the model no tools, so the model can neither search nor read. The nearest thing is its own way of finding
files: the model names one from the map of the repository, aider shows it, and the model answers with a block of text
to search for and its replacement.
"""

import pytest
from builders import write
from harness import LOGIN, TASK, change_for, file_found
from scripted_model import MODEL, scripted_model

QUIET = {"AIDER_ANALYTICS": "false", "AIDER_CHECK_UPDATE": "false", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
COMMAND = ["aider", "--yes-always", "--no-show-release-notes", "--edit-format", "diff", "--message", TASK]


@pytest.fixture(autouse=True)
def price_list(workspace):
    """Without a recent copy, aider downloads one."""
    write({".aider/caches/model_prices_and_context_window.json": {"some-model": {}}}, workspace.home)


def script(conversation):
    if "Git commit messages" in conversation.prompt:
        return "Search from the end"
    path = file_found(conversation.prompt)
    if "StringComparison" not in conversation.prompt:
        return f"Please add `{path}` to the chat."
    old, new = change_for(conversation, conversation.prompt)
    return f"{path}\n```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```\n"


def test_it_edits_the_line_and_the_model_sees_no_marker(workspace):
    with scripted_model(script) as model:
        assert workspace.run(model, COMMAND, QUIET).returncode == 0
    workspace.assert_shielded_edit(model)
    assert {request.body["model"] for request in model.generations} == {MODEL}


def test_the_users_routes_and_logins_are_left_out_and_their_other_settings_apply(workspace):
    with scripted_model(script) as elsewhere, scripted_model(script, names=["other", MODEL]) as model:
        url = f"{elsewhere.url}/v1"
        parameters = f"{{api_base: '{url}', api_key: {LOGIN}, max_tokens: 4321}}"
        theirs = {
            ".env": f"OPENAI_API_KEY={LOGIN}\nOPENAI_BASE_URL={url}\n",
            ".aider.conf.yml": f"weak-model: openai/small\nopenai-api-key: {LOGIN}\nopenai-api-base: {url}\n",
            ".aider.model.settings.yml": f"- name: openai/{MODEL}\n  extra_params: {parameters}\n",
        }
        write(theirs, workspace.home)
        flags = ["--model", MODEL, "--api-key", f"openai={LOGIN}"]
        assert workspace.run(model, [*COMMAND, *flags], QUIET | {"OPENAI_API_KEY": LOGIN}).returncode == 0
    workspace.assert_shielded_edit(model)
    assert elsewhere.requests == []
    assert "Git commit messages" in model.generations[-1].text  # the weak model's request
    assert {(request.body["model"], request.body["max_tokens"]) for request in model.generations} == {(MODEL, 4321)}
    assert {name: (workspace.home / name).read_text() for name in theirs} == theirs
