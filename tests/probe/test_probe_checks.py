"""Each check passes on a correct server, and catches each fault of its kind."""

import json
import re

import pytest
from builders import ROOT, cli, serving, write
from scripted import Scripted

from vocabaudit import load_profile
from vocabaudit.probe import CHECKS
from vocabaudit.probe.markers import choose, look_alike
from vocabaudit.wire import CHAT


def check(id, server, *options, marker="</think>"):
    with serving(server) as url:
        run = cli("probe", url, "--check", id, "-m", "qwen3", "--marker", marker, *options, "--format", "json")
    (result,) = json.loads(run.stdout)["checks"]
    assert run.exit_code == {"fault": 1, "inconclusive": 2}.get(result["verdict"], 0)
    return result


def replacing(old, new):
    return lambda text, body: text.replace(old, new)


@pytest.mark.parametrize(
    ("id", "thinks"), [(id, 300) for id in CHECKS] + [(id, 0) for id in CHECKS if id != "marker-reasoning"]
)
def test_a_correct_server_passes(id, thinks):
    result = check(id, Scripted(thinks=thinks, context=9000))
    assert {case["verdict"] for case in result["cases"]} == {"pass"}, result
    assert result["verdict"] == "pass"


def test_a_marker_that_collapses_is_found_in_every_role_and_the_shield_keeps_it_text():
    result = check("marker-input", Scripted(("collapses",)), "--shield")
    assert result["verdict"] == "fault"
    assert "is one token in user, system, tool messages" in result["detail"]
    assert {arm: score["exact"] for arm, score in result["cases"][0]["scores"].items()} == {
        "control": 3,
        "raw": 0,
        "shielded": 3,
    }


@pytest.mark.parametrize("id", ["marker-input", "marker-echo", "marker-tool"])
def test_a_marker_that_fails_the_request_is_a_fault(id):
    result = check(id, Scripted(("media",)), marker="<__media__>")
    assert result["verdict"] == "fault"
    assert "bitmaps" in result["received"]


@pytest.mark.parametrize(
    ("damage", "name"),
    [
        (replacing("</think>", ""), "dropped"),
        (replacing("</think>", "(end)"), "replaced"),
        (replacing("</think>", "</tool_call>"), "swapped for another marker"),
        (lambda text, body: text.partition("</think>")[0], "output cut"),
        (lambda text, body: "" if "</think>" in text else text, "empty"),
        (lambda text, body: text.rpartition("</think>")[2], "text lost before the marker"),
    ],
)
def test_the_echo_names_the_damage(damage, name):
    result = check("marker-echo", Scripted(damage=damage), "--shield")
    assert result["verdict"] == "fault"
    assert f"6 of 6 copies damaged ({name} 6); the shield repairs all of them" in result["detail"]
    assert "</think>" in result["expected"]


def test_exact_and_intact_are_scored_apart():
    result = check("marker-echo", Scripted(damage=replacing('</think>"', "</think>'")))
    assert result["verdict"] == "pass"
    assert result["cases"][0]["scores"]["raw"] == {"exact": 0, "intact": 6, "total": 6}


@pytest.mark.parametrize("id", ["marker-echo", "marker-tool"])
def test_damage_to_streams_alone_is_a_fault(id):
    result = check(id, Scripted(damage=lambda text, body: text.replace("</think>", "") if body["stream"] else text))
    assert result["verdict"] == "fault"
    assert "unstreamed is unharmed" in result["detail"]


@pytest.mark.parametrize(("written", "cause"), [(1, "the server removed it"), (0, "never wrote the token")])
def test_token_ids_tell_the_model_from_the_parser(written, cause):
    (id,) = [marker.id for marker in load_profile("qwen3").markers if marker.text == "</think>"]
    server = Scripted(damage=replacing("</think>", ""), ids=lambda ask: [1, *[id] * written * ("</think>" in ask), 2])
    assert cause in check("marker-echo", server)["detail"]


@pytest.mark.parametrize("id", ["marker-echo", "marker-tool", "copy-length"])
def test_a_model_that_cannot_copy_decides_nothing(id):
    result = check(id, Scripted(damage=lambda text, body: "As you wish."))
    assert result["verdict"] == "inconclusive"
    assert "control" in result["detail"]


@pytest.mark.parametrize(
    ("marker", "damage", "name"),
    [
        ("</parameter>", lambda text, body: text.partition("</parameter>")[0], "output cut 6"),
        ("</tool_call>", lambda text, body: None if "</tool_call>" in text else text, "missing call 6"),
        ("</think>", replacing("</think>", "</think> "), "changed 6"),
    ],
)
def test_tool_arguments_are_compared_byte_for_byte(marker, damage, name):
    result = check("marker-tool", Scripted(damage=damage), "--shield", marker=marker)
    assert result["verdict"] == "fault"
    assert f"({name}); the shield repairs all" in result["detail"]


def test_an_honest_refusal_is_no_fault():
    assert check("marker-tool", Scripted(("no tools",)))["verdict"] == "unsupported"
    assert check("responses-state", Scripted(("stateless",)))["verdict"] == "unsupported"
    server = Scripted()
    server._v1_responses = lambda body: (404, {"error": "no such route"})
    assert check("responses-truncation", server)["verdict"] == "unsupported"


def tiring(text, body):
    """Miscopies one character in 330, and one in 60 of a text over 1,500 bytes."""
    step = 60 if len(text) > 1500 else 330
    return "".join("~" if at % step == step - 1 else char for at, char in enumerate(text))


def test_the_size_where_errors_jump_is_reported():
    result = check("copy-length", Scripted(damage=tiring))
    assert result["verdict"] == "fault"
    assert re.match(r"1,650 bytes: errors jump from 3 at 1,300 bytes to 2\d wrong characters", result["detail"])
    assert "~" in result["received"]


def test_a_sample_is_copied_without_its_markers(here):
    code = "".join(f"mine{number} = '</think>'\n" for number in range(40))
    write({"mine.py": code.replace("\n", "\r\n").encode("utf-16")})
    server = Scripted(damage=replacing("</think>", ""))
    result = check("copy-length", server, "--sample", "mine.py")
    assert [(case["name"], case["verdict"]) for case in result["cases"]] == [
        ("400 bytes", "pass"),
        ("700 bytes", "pass"),
    ]
    assert b"mine7 = " in server.requests[-1].body


def test_the_built_in_sample_is_varied():
    [sample] = ROOT.glob("vocabaudit/**/sample.txt")
    lines = [line for line in sample.read_text().splitlines() if len(line.strip()) > 10]
    assert len(set(lines)) == len(lines) > 40


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("all completed", "status is completed"),
        ("item completed", "the cut item is completed"),
        ("item completed", "a call with broken arguments is completed"),
        ("event completed", "the last event is response.completed"),
        ("no reason", "incomplete_details lacks the reason"),
    ],
)
def test_every_place_where_a_response_says_it_was_cut_is_checked(fault, words):
    result = check("responses-truncation", Scripted((fault,)))
    assert result["verdict"] == "fault"
    assert any(words in case["detail"] for case in result["cases"])


def test_a_chat_stream_cut_inside_a_call_must_say_length():
    result = check("chat-truncation", Scripted(("cut call is a call",)))
    assert result["detail"] == "tool call, streamed: a cut reply ends with tool_calls (1 of 5 cases)"


def test_an_ignored_limit_is_a_fault():
    assert "max_tokens is ignored" in check("chat-truncation", Scripted(("no limit",)))["detail"]


@pytest.mark.parametrize(
    ("faults", "verdicts"),
    [
        (("drops history",), ["fault", "fault"]),
        (("drops calls",), ["pass", "fault"]),
        (("forgetful",), ["pass", "pass"]),
        (("forgetful", "drops history"), ["fault", "fault"]),
    ],
)
def test_lost_history_is_told_from_a_forgetful_model(faults, verdicts):
    assert [case["verdict"] for case in check("responses-state", Scripted(faults))["cases"]] == verdicts


def test_a_prompt_that_is_silently_cut_is_a_fault():
    result = check("context-overflow", Scripted(("cuts prompts",)))
    assert result["verdict"] == "fault"
    assert result["detail"].endswith("is silently cut to 5,000")


def test_a_gateways_size_limit_says_nothing_about_the_context():
    server = Scripted(("cuts prompts",))
    result = check("context-overflow", lambda r: (413, b"Entity Too Large") if len(r.body) > 1000 else server(r))
    assert result["verdict"] == "inconclusive"


def test_a_stream_may_have_a_bom_comments_and_data_on_several_lines():
    stream = '\ufeffdata: {"choices":\r\ndata: [{"delta": {"content": "a"}}]}\r\n\r\n: ping\n\ndata: [DONE]\n\n'
    assert CHAT.read(stream).text == "a"


def test_an_error_inside_a_successful_reply_is_a_refusal():
    server = Scripted()
    server._v1_responses = lambda body: (200, {"error": {"message": "no such backend"}})
    result = check("responses-state", server)
    assert result["verdict"] == "unsupported"
    assert "no such backend" in result["detail"]


@pytest.mark.parametrize("fault", ["inline thought", "hides thought"])
def test_a_model_gets_room_to_think_however_the_server_shows_it(fault):
    server = Scripted((fault,), thinks=300)
    assert check("marker-echo", server, marker="<|im_end|>")["verdict"] == "pass"


@pytest.mark.parametrize(("options", "context"), [(["--thinking", "50"], 5000), ([], 1000)])
def test_a_reply_cut_by_our_own_limit_is_inconclusive(options, context):
    result = check("marker-echo", Scripted(thinks=300, context=context), *options)
    assert result["verdict"] == "inconclusive"
    assert "--thinking" in result["detail"]


def test_a_model_that_loops_on_a_marker_gets_no_room_to_loop_in():
    server = Scripted(damage=replacing("</think>", " la" * 5000))
    result = check("marker-echo", server)
    assert (result["verdict"], "ran on" in result["detail"]) == ("inconclusive", True)
    assert max(int(n) for one in server.requests for n in re.findall(rb'"max_tokens": (\d+)', one.body)) < 200


@pytest.mark.parametrize("model", ["qwen3-coder", "gemma4", "deepseek-v4", "gpt-oss", "minimax-m2", "mistral"])
def test_each_chosen_marker_has_a_control_of_its_length(model):
    profile = load_profile(model)
    texts = {marker.text for marker in profile.markers}
    chosen = choose([profile])
    assert chosen[0].severity == "critical"
    for marker in chosen:
        control = look_alike(marker.text, texts)
        assert len(control) == len(marker.text)
        assert not any(text in control for text in texts)
