"""The real client against a loopback Hub, for what the real one cannot be asked to do."""

import json
import time

import pytest
from builders import process, serving, token_config, write_gguf
from fake_hub import COMMIT, TOKEN, FakeHub, audit_on_hub

from vocabaudit.tokenizer.sources import hub

CONFIG = json.dumps(token_config()).encode()
TEMPLATE = b"{% for m in messages %}<|turn|>{{ m.content }}{% endfor %}"


@pytest.fixture(autouse=True)
def pauses(here, monkeypatch):
    """Ours and the library's."""
    waited = []
    monkeypatch.setattr(hub, "sleep", waited.append)
    monkeypatch.setattr(time, "sleep", waited.append)
    return waited


def markers(done):
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)["markers"]


def test_only_tokenizer_files_are_fetched_as_the_environment_says(here):
    fake = FakeHub({"tokenizer_config.json": CONFIG, "model.safetensors": b"w", "code.py": b""})
    with serving(fake) as url:
        env = {"HF_ENDPOINT": url, "HF_HOME": "hf", "HF_HUB_CACHE": "cache", "HF_HUB_OFFLINE": "0", "HF_TOKEN": TOKEN}
        done = process("audit", "org/model@v2", "--format", "json", env=env, text=True)
    fetched = {path.rpartition("/")[2] for verb, path, _, _ in fake.log if verb == "GET" and "/resolve/" in path}
    assert fetched == {"tokenizer_config.json"}
    assert any("/resolve/v2/" in path for _, path, _, _ in fake.log)
    assert any(path.endswith("/tree/v2") for _, path, _, _ in fake.log)
    assert {key for _, path, _, key in fake.log if "org/model" in path} == {f"Bearer {TOKEN}"}
    assert json.loads(done.stdout)["source"] == f"org/model@{COMMIT}"


def test_the_cache_answers_at_once_offline_and_when_the_hub_is_gone(pauses):
    with serving(fake := FakeHub({"tokenizer_config.json": CONFIG})) as url:
        online = audit_on_hub(url, "org/model@v2")
        fake.log.clear()
        offline = audit_on_hub(url, "org/model@v2", offline=True)
        assert "HF_HUB_OFFLINE" in audit_on_hub(url, "org/other", offline=True).stderr
    assert markers(online)
    assert (offline.stdout, fake.log) == (online.stdout, [])
    assert audit_on_hub(url, "org/model@v2").stdout == online.stdout
    assert "Cannot reach the Hub" in audit_on_hub(url, "org/other").stderr
    assert pauses == []


def test_a_gguf_repository_is_read_by_ranges():
    tokens = [f"piece-{n:0240}" for n in range(20_000)] + ["<think>"]
    data = write_gguf("m.gguf", tokens, [1] * 20_000 + [4]).read_bytes() + bytes(10 << 20)
    with serving(fake := FakeHub({"m-Q4.gguf": data, "m-Q8.gguf": data})) as url:
        done = audit_on_hub(url)
        assert fake.ranges() == ["bytes=0-4194303", "bytes=4194304-8388607"]
    assert [(marker["text"], marker["id"]) for marker in markers(done)] == [("<think>", 20_000)]


def test_a_gguf_that_ends_in_its_header_is_cut_short():
    data = write_gguf("m.gguf", ["a", "<think>"], [1, 4]).read_bytes()
    with serving(FakeHub({"m.gguf": data[:40]})) as url:
        assert "cut short" in audit_on_hub(url).stderr


@pytest.mark.parametrize(("model", "folder"), [("org/model", ""), ("hf://org/model@v2/chat", "chat/")])
def test_a_mirror_that_lists_nothing_gives_the_same_markers_and_says_so(model, folder):
    files = {f"{folder}tokenizer_config.json": CONFIG, f"{folder}chat_template.jinja": TEMPLATE}
    with serving(FakeHub(files)) as url:
        listed = audit_on_hub(url, model, cache="listed")
    with serving(FakeHub(files, lists=False)) as url:
        unlisted = audit_on_hub(url, model)
    offline = audit_on_hub(url, model, offline=True)
    assert markers(listed) == markers(unlisted) == markers(offline) != []
    assert "did not list the files" in unlisted.stdout
    assert "did not list" not in listed.stdout


@pytest.mark.parametrize(
    ("failures", "is_listed"), [([(503, b"")], True), ([(429, b"")] * 2, False), ([(200, b"<html>")], False)]
)
def test_a_list_that_fails_is_asked_for_only_once_more(pauses, failures, is_listed):
    fake, left = FakeHub({"tokenizer_config.json": CONFIG}), list(failures)
    with serving(lambda request: left.pop() if left and "/tree/" in request.path else fake(request)) as url:
        done = audit_on_hub(url)
    assert markers(done)
    assert ("did not list" not in done.stdout) == is_listed
    assert sum(pauses) < 1


def test_a_template_of_any_name_is_fetched_from_any_page_of_the_list_but_none_from_another_folder(here):
    files = {"tokenizer_config.json": CONFIG, "additional_chat_templates/odd.jinja": TEMPLATE, "old/a.jinja": TEMPLATE}
    fake = FakeHub(files)

    def in_two_pages(request):
        if request.path.endswith("?recursive=true"):
            return 200, [{"type": "directory", "path": "a.jinja"}], {"Link": f'<{url}{request.path}&p=2>; rel="next"'}
        return fake(request)

    with serving(in_two_pages) as url:
        assert markers(audit_on_hub(url))
    assert [path.name for path in here.glob("cache/*/snapshots/**/*.jinja")] == ["odd.jinja"]


def test_without_a_list_a_gguf_is_read_by_its_address_and_is_not_called_missing():
    files = {"m-Q4.gguf": write_gguf("m.gguf", ["a", "<think>"], [1, 4]).read_bytes()}
    with serving(FakeHub(files, lists=False)) as url:
        named = audit_on_hub(url, f"{url}/org/model/blob/main/m-Q4.gguf")
        unnamed = audit_on_hub(url)
    assert [marker["text"] for marker in markers(named)] == ["<think>"]
    assert unnamed.exit_code == 2
    assert "did not list the files of org/model (404)" in unnamed.stderr
    assert "has no model" not in unnamed.stderr


def test_a_quantization_of_a_repository_without_ggufs_is_noted():
    with serving(FakeHub({"tokenizer_config.json": CONFIG})) as url:
        assert "No GGUF for Q4 was found" in audit_on_hub(url, "org/model:Q4").stdout


def test_a_file_that_fails_is_not_taken_for_absent():
    fake = FakeHub({"tokenizer_config.json": CONFIG}, lists=False)
    with serving(lambda request: (503, b"") if request.path.endswith("/tokenizer.json") else fake(request)) as url:
        done = audit_on_hub(url)
    assert (done.exit_code, done.stdout) == (2, "")
    assert "answered 503" in done.stderr


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (403, "GatedRepo", "is gated"),
        (401, "RepoNotFound", "has no model"),
        (404, "RevisionNotFound", "no such revision"),
    ],
)
def test_refusals_name_their_cause(status, code, cause):
    with serving(lambda request: (status, {"error": "no"}, {"X-Error-Code": code})) as url:
        done = audit_on_hub(url)
    assert (done.exit_code, done.stdout) == (2, "")
    assert cause in done.stderr
    assert TOKEN not in done.stderr
