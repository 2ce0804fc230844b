"""The edit benchmark's tasks, judging and report, with a scripted model."""

import argparse
import json
import re
import subprocess
import sys

import pytest
from builders import ROOT, serving

from vocabaudit import VocabauditError, load_profile

sys.path.append(str(ROOT))
from benchmarks import commits
from benchmarks.edits import __main__ as command
from benchmarks.edits.agent import Attempt, Ending, Model, attempt, run_tool
from benchmarks.edits.judge import Outcome, judge
from benchmarks.edits.report import chosen, filled, report, wilson
from benchmarks.edits.store import Store
from benchmarks.edits.tasks import Kind, Task, candidates

TASK = Task(
    "a.py-on-line", Kind.ON_LINE, "Python", "Change `find('@')` to `rfind('@')`.",
    before={"a.py": "at = text.find('@')\n"}, after={"a.py": "at = text.rfind('@')\n"},
    marker="</think>", look_alike="</note>",
)  # fmt: skip
DIRECT = filled(TASK, "direct")
DROPPED = {"a.py": "at = text.rfind('')\n"}


def answered(files, answer, ending=Ending.ANSWERED):
    return Attempt(files, [{"role": "assistant", "content": answer}], ending)


@pytest.mark.parametrize(
    ("made", "outcome"),
    [
        (answered(DIRECT.after, "Sorry, I failed."), Outcome.RIGHT),
        (answered(DROPPED, "Done."), Outcome.SILENT_DAMAGE),
        (answered(DROPPED, "Done.", Ending.OUT_OF_TOKENS), Outcome.OPEN_DAMAGE),
        (answered(DIRECT.before, "The file has been edited."), Outcome.FALSE_SUCCESS),
        (answered(DIRECT.before, "It couldn't be edited."), Outcome.OPEN_FAILURE),
        (answered(DIRECT.before, None), Outcome.OPEN_FAILURE),
    ],
)
def test_the_files_decide_whether_an_edit_is_right(made, outcome):
    assert judge(DIRECT, made) is outcome


@pytest.mark.parametrize(("count", "total", "interval"), [(8, 10, (0.490, 0.943)), (0, 30, (0, 0.114))])
def test_wilson_intervals(count, total, interval):
    assert wilson(count, total) == pytest.approx(interval, abs=0.001)


@pytest.mark.parametrize("model", ["qwen3", "gpt-oss", "mistral", "deepseek-v3"])
def test_a_model_s_own_markers_fill_the_tasks_and_none_is_in_a_twin(model):
    profile = load_profile(model)
    markers = [marker.text for marker in profile.markers]
    tasks = candidates(profile)
    assert len({task.name for task in tasks}) == len(tasks) >= 30
    assert {task.kind for task in tasks} == set(Kind)
    for task in tasks:
        twin = filled(task, "twin")
        assert task.marker in markers
        assert task.marker in "".join(filled(task, "direct").before.values())
        assert task.before != task.after
        sent = twin.request + "".join(twin.before.values())
        assert not any(marker in sent for marker in markers)


def task_named(name, marker):
    (task,) = [task for task in candidates(load_profile("qwen3")) if task.name == name]
    return task.filled_with(marker)


def test_an_offset_is_the_length_of_the_tag_that_fills_the_task():
    assert "Substring(closeIdx + 8)" in task_named("Filter.cs-length", "</think>").after["Filter.cs"]
    assert "Substring(closeIdx + 7)" in task_named("Filter.cs-length", "</note>").after["Filter.cs"]
    counted = task_named("tags.rb-length", "]~b]")  # a marker may hold a slot's own character
    assert "CLOSER = ']~b]'.dup\nTIMEOUT = 30\nSKIP = 4 " in counted.after["tags.rb"]
    assert "4" not in counted.request


def test_a_described_tag_is_not_spelled_in_the_request():
    task = task_named("tags.py-described", "</tool_call>")
    assert "the closing tool call tag" in task.request
    assert "</tool_call>" not in task.request
    assert task.after == {"tags.py": "END = '<hr>'\nLIMIT = 10\nSTART = '<br>'\n"}


def test_another_commit_s_code_runs_in_place_of_the_checkout_s(tmp_path, monkeypatch):
    main = tmp_path / "vocabaudit/__main__.py"
    main.parent.mkdir()
    main.with_name("__init__.py").touch()
    main.write_text("print('as committed')")
    git = ["git", "-C", tmp_path, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "First"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    main.write_text("print('edited since')")
    monkeypatch.setattr(command, "ROOT", tmp_path)
    monkeypatch.setattr(commits, "ROOT", tmp_path)
    with commits.copy_of(command.short_hash("HEAD")) as folder, commits.code_in(folder):
        assert subprocess.check_output([sys.executable, "-P", "-m", "vocabaudit"]) == b"as committed\n"
    with pytest.raises(argparse.ArgumentTypeError, match="no commit"):
        command.short_hash("no-such-branch")


@pytest.mark.parametrize(
    "arguments", ['{"path": "a.py", "old": "', "[]", '{"path": "b.py", "old": "at", "new": ""}',
                  '{"path": "a.py", "old": "t", "new": ""}', '{"path": "a.py", "old": "find", "new": 1}']
)  # fmt: skip
def test_a_bad_edit_is_refused(arguments):
    files = dict(DIRECT.before)
    assert run_tool({"name": "edit", "arguments": arguments}, files).startswith("Error")
    assert files == DIRECT.before


def careless_model(request):
    """Does what the request says, but drops `</think>` from what it writes."""
    last = json.loads(request.body)["messages"][-1]
    message = {"role": "assistant", "content": "Done."}
    if last["role"] == "user":
        old, new = re.findall("`(.*?)`", last["content"])
        arguments = json.dumps({"path": "a.py", "old": old, "new": new.replace("</think>", "")})
        call = {"id": "1", "type": "function", "function": {"name": "edit", "arguments": arguments}}
        message = {"role": "assistant", "tool_calls": [call]}
    return 200, {"choices": [{"message": message, "finish_reason": "stop"}]}


def test_a_stored_run_is_judged_again_without_the_model(tmp_path):
    store = Store(tmp_path)
    audit = [sys.executable, "-m", "vocabaudit", "audit", "qwen3", "--format", "json", "-o", store.profile]
    subprocess.run(audit, check=True)
    store.begin({}, [TASK])
    with serving(careless_model) as url:
        for way in ("twin", "direct"):
            task = filled(TASK, way)
            store.save(way, TASK, attempt(Model(url, "careless", 99), task.request, task.before))
    store.save("shielded", TASK, answered(DIRECT.after, "Done."))

    lines = list(report(Store(tmp_path)))
    assert "| right edit | 1 (21% to 100%) | 0 (0% to 79%) | 1 (21% to 100%) |" in lines
    assert "| silent damage | 0 (0% to 79%) | 1 (21% to 100%) | 0 (0% to 79%) |" in lines
    assert "| damaged files | 1 of 1 | 0 of 0 |" in lines
    assert "| right edits (false alarms) | 0 of 0 | 0 of 1 |" in lines


def test_only_the_twin_chooses_a_task(tmp_path):
    store = Store(tmp_path)
    store.begin({}, [TASK])
    store.save("twin", TASK, answered(DROPPED, "Done."))
    store.save("shielded", TASK, answered(DIRECT.after, "Done."))
    assert chosen(store) == []


def test_a_run_does_not_go_on_with_other_settings(tmp_path):
    Store(tmp_path).begin({"model": "one"}, [TASK])
    Store(tmp_path).begin({"model": "one"}, [TASK])
    with pytest.raises(VocabauditError, match="Name a new folder"):
        Store(tmp_path).begin({"model": "two"}, [TASK])
