"""The real client against a loopback Hub, for what the real one cannot be asked to do."""

import hashlib
import json
import re

import pytest
from builders import process, serving, token_config, write_gguf

COMMIT = "a" * 40


def hub_with(files, log, lists=True):
    def answer(request):
        path = request.path.partition("?")[0]
        log.append((request.command, path, request.headers["Range"], request.headers["Authorization"]))
        if path.startswith("/api/") and not lists:
            return 404, b""
        if "/tree/" in path:
            return 200, [
                {"type": "file", "path": name, "size": len(data), "oid": "b" * 40} for name, data in files.items()
            ]
        if path.startswith("/api/models/"):
            return 200, {"id": "org/model", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        data = files.get(path.partition("/resolve/")[2].partition("/")[2])
        if data is None:
            return 404, b""
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["Range"] or ""):
            return 206, data[int(span[1]) : int(span[2]) + 1]
        return 200, data, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(data).hexdigest()}

    return answer


def audit(url, here, model="org/model", **env):
    env = {"HF_ENDPOINT": url, "HF_HOME": str(here / "hf"), "HF_HUB_OFFLINE": "0", "HF_TOKEN": "hf_secret", **env}
    return process("audit", model, "--format", "json", env=env | {"HF_HUB_CACHE": str(here / "cache")}, text=True)


def test_only_tokenizer_files_are_fetched_and_then_work_offline(here):
    log = []
    files = {"tokenizer_config.json": json.dumps(token_config()).encode(), "model.safetensors": b"w", "code.py": b""}
    with serving(hub_with(files, log)) as url:
        online = audit(url, here, "org/model@v2")
        fetched = {path.rpartition("/")[2] for verb, path, _, _ in log if verb == "GET" and "/resolve/" in path}
        assert any("/resolve/v2/" in path for _, path, _, _ in log)
        assert {key for _, path, _, key in log if "org/model" in path} == {"Bearer hf_secret"}
        log.clear()
        offline = audit(url, here, "org/model@v2", HF_HUB_OFFLINE="1")
        assert "HF_HUB_OFFLINE" in audit(url, here, "org/other", HF_HUB_OFFLINE="1").stderr
    assert fetched == {"tokenizer_config.json"}
    assert json.loads(online.stdout)["source"] == f"org/model@{COMMIT}"
    assert (offline.stdout, log) == (online.stdout, [])
    assert audit(url, here, "org/model@v2").stdout == online.stdout  # the server is gone, and the cache answers
    assert "Cannot reach the Hub" in audit(url, here, "org/other").stderr


def test_a_gguf_repository_is_read_by_ranges(here):
    tokens = [f"piece-{n:024}" for n in range(150_000)] + ["<think>"]
    data = write_gguf("m.gguf", tokens, [1] * 150_000 + [4]).read_bytes() + bytes(30 << 20)
    log = []
    with serving(hub_with({"m-Q4.gguf": data, "m-Q8.gguf": data}, log)) as url:
        done = audit(url, here)
    assert [(m["text"], m["id"]) for m in json.loads(done.stdout)["markers"]] == [("<think>", 150_000)]
    spans = [span for verb, path, span, _ in log if verb == "GET" and path.endswith(".gguf")]
    assert spans == ["bytes=0-4194303", "bytes=4194304-8388607"]


CONFIG = json.dumps(token_config()).encode()
TEMPLATE = b"{% for m in messages %}<|turn|>{{ m.content }}{% endfor %}"


@pytest.mark.parametrize(("model", "folder"), [("org/model", ""), ("hf://org/model@v2/chat", "chat/")])
def test_a_mirror_that_lists_nothing_gives_the_same_markers_and_says_so(here, model, folder):
    files = {f"{folder}tokenizer_config.json": CONFIG, f"{folder}chat_template.jinja": TEMPLATE}
    with serving(hub_with(files, [])) as url:
        listed = audit(url, here / "listed", model)
    with serving(hub_with(files, [], lists=False)) as url:
        unlisted = audit(url, here, model)
    offline = audit(url, here, model, HF_HUB_OFFLINE="1")
    assert markers(listed) == markers(unlisted) == markers(offline) != []
    assert "did not list the files" in unlisted.stdout
    assert "did not list" not in listed.stdout


def markers(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["markers"]


def test_a_template_of_any_name_is_fetched_but_none_from_another_folder(here):
    files = {"tokenizer_config.json": CONFIG, "additional_chat_templates/odd.jinja": TEMPLATE, "old/a.jinja": TEMPLATE}
    with serving(hub_with(files, [])) as url:
        assert markers(audit(url, here))
    assert [path.name for path in here.glob("cache/*/snapshots/**/*.jinja")] == ["odd.jinja"]


def test_without_a_list_a_gguf_is_read_by_its_address_and_is_not_called_missing(here):
    files = {"m-Q4.gguf": write_gguf("m.gguf", ["a", "<think>"], [1, 4]).read_bytes()}
    with serving(hub_with(files, [], lists=False)) as url:
        named = audit(url, here, f"{url}/org/model/blob/main/m-Q4.gguf")
        unnamed = audit(url, here)
    assert [marker["text"] for marker in markers(named)] == ["<think>"]
    assert unnamed.returncode == 2
    assert "did not list the files of org/model (404)" in unnamed.stderr
    assert "has no model" not in unnamed.stderr


def test_a_file_that_fails_is_not_taken_for_absent(here):
    answer = hub_with({"tokenizer_config.json": CONFIG}, [], lists=False)
    with serving(lambda request: (503, b"") if request.path.endswith("/tokenizer.json") else answer(request)) as url:
        done = audit(url, here)
    assert (done.returncode, done.stdout) == (2, "")
    assert "answered 503" in done.stderr


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (403, "GatedRepo", "is gated"),
        (401, "RepoNotFound", "has no model"),
        (404, "RevisionNotFound", "no such revision"),
    ],
)
def test_refusals_name_their_cause(here, status, code, cause):
    with serving(lambda request: (status, {"error": "no"}, {"X-Error-Code": code})) as url:
        done = audit(url, here)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "hf_secret" not in done.stderr
