"""`previous_response_id` in front of servers of no known kind, and the bound on what is remembered."""

import json
import threading
import tracemalloc
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai
import pytest
from proxying import shielding, sse

from vocabaudit.proxy.store import Key, Store, Turn
from vocabaudit.wire.document import dump


class Counter(BaseHTTPRequestHandler):
    """Answers with the number of items in its prompt. It always claims to store, and repeats the id."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        stored, previous = self.server.stored, body.get("previous_response_id")
        if not self.path.endswith("/responses"):
            return self.send_error(404)
        count = 1 if isinstance(body["input"], str) else len(body["input"])
        if previous and self.server.manner != "drops":
            if self.server.manner == "refuses" or previous not in stored:
                return self.send_error(400)
            count += stored[previous]
        name = f"resp_{len(stored)}"
        stored[name] = count + 1
        text = {"type": "output_text", "text": str(count)}
        item = {"type": "message", "id": f"msg_{name}", "role": "assistant", "content": [text]}
        response = {"id": name, "status": "completed", "output": [item], "store": True}
        response |= {"previous_response_id": previous, "usage": {"input_tokens": 20 * count, "output_tokens": 1}}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if body.get("stream") else "application/json")
        self.end_headers()
        events = sse([{"type": "response.completed", "response": response}])
        return self.wfile.write(events[0] if body.get("stream") else json.dumps(response).encode())


@contextmanager
def proxied(manner):
    with ThreadingHTTPServer(("127.0.0.1", 0), Counter) as server:
        server.manner, server.stored = manner, {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with shielding(f"http://127.0.0.1:{server.server_port}", "-m", "qwen3") as proxy:
            yield proxy.url
        server.shutdown()


@pytest.mark.parametrize("manner", ["keeps", "drops", "refuses"])
def test_no_answer_lacks_its_history(manner):
    with proxied(manner) as url:

        def ask(previous=None, key="a", items="Hi", **more):
            api = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0).responses
            reply = api.create(model="m", input=items, previous_response_id=previous, **more)
            return list(reply)[-1].response if more.get("stream") else reply

        first = ask()
        second = ask(first.id, stream=True)
        assert [reply.output_text for reply in (second, ask(second.id), ask(first.id))] == ["3", "5", "3"]
        assert second.id.startswith("resp_va") == (manner != "keeps")
        with pytest.raises(openai.BadRequestError):
            ask("resp_unknown", stream=True)
        if manner != "keeps":
            for lost in ({"previous": second.id, "key": "b"}, {"previous": ask(store=False).id}):
                with pytest.raises(
                    openai.BadRequestError, check=lambda error: error.code == "previous_response_not_found"
                ):
                    ask(**lost)
            assert ask(items=[{"type": "item_reference", "id": first.output[0].id}]).output_text == "1"
            with pytest.raises(openai.NotFoundError):
                ask(items=[{"type": "item_reference", "id": "msg_unknown"}])


def turn(number, previous=""):
    text = b"%200d" % number
    return Turn(Key(b"%32d" % 1, f"r{number}"), previous, text, text + b" ", text + b"  ", text * 2, (f"m{number}",))


def test_what_python_holds_stays_under_the_bound():
    store = Store(limit=1_000_000)
    tracemalloc.start()
    try:
        for number in range(10_000):
            assert store.add(turn(number, f"r{number - 1}" if number % 5 else ""))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert store.limit / 2 < peak < store.limit
    assert len(store.chain(turn(9_999).key)) == 5
    assert store.chain(turn(4).key) is None


def test_the_spare_room_of_written_json_is_not_kept():
    store = Store(limit=1_000_000)
    tracemalloc.start()
    try:
        for number in range(200):
            store.add(replace(turn(number), input=dump([{"content": "x" * 2000}] * 10)))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert store.limit / 2 < held < store.limit


def test_a_chain_with_a_lost_link_is_missing():
    store = Store()
    for link in (turn(0), turn(1, "r0"), turn(2, "r1")):
        store.add(link)
    store.remove(turn(1).key)
    assert store.chain(turn(2).key) is None
