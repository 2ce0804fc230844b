"""Requests and their replies as bytes, and their recordings. Nothing here knows how they are sent."""

import gzip
import json
import re
from dataclasses import dataclass, replace

from builders import ROOT

CHAT, RESPONSES, MESSAGES, OLLAMA = PATHS = ("/v1/chat/completions", "/v1/responses", "/v1/messages", "/api/chat")
JSON = (("Content-Type", "application/json"),)
RECORDINGS = ROOT / "tests/recordings"
# These describe one connection or the packing of a body on it, so each hop sets its own.
PER_HOP = {"host", "connection", "keep-alive", "transfer-encoding", "content-length", "accept-encoding"}


@dataclass(frozen=True)
class Answer:
    chunks: tuple  # the body, as the server writes it
    headers: tuple = JSON
    status: int = 200

    @property
    def body(self):
        return b"".join(self.chunks)


@dataclass(frozen=True)
class Case:
    name: str
    path: str
    request: bytes
    answer: Answer
    headers: tuple = JSON
    answer_with_usage: Answer | None = None  # what the server says if someone adds `include_usage`
    may_repair: frozenset = frozenset()  # the kinds of repair for which this traffic gives cause


def end_to_end(headers):
    return tuple((name, value) for name, value in headers if name.lower() not in PER_HOP)


def answer_of(response):
    """Reads a streamed response of httpx2."""
    return Answer(tuple(response.iter_raw()), end_to_end(response.headers.multi_items()), response.status_code)


def _stored(answer):
    # Latin-1 has a character for each byte, so a chunk may end inside a character.
    return answer and [[chunk.decode("latin-1") for chunk in answer.chunks], answer.headers, answer.status]


def _opened(stored):
    if stored is None:
        return None
    chunks, headers, status = stored
    return Answer(tuple(chunk.encode("latin-1") for chunk in chunks), tuple(map(tuple, headers)), status)


def save_recording(name, version, routes, cases):
    """`routes` has the answers, by path, from which a server is recognised."""
    rows = [
        {
            "name": case.name,
            "path": case.path,
            "headers": case.headers,
            "request": case.request.decode(),
            "answer": _stored(case.answer),
            "answer_with_usage": _stored(case.answer_with_usage),
        }
        for case in cases
    ]
    document = {"version": version, "routes": {path: _stored(answer) for path, answer in routes.items()}, "cases": rows}
    (RECORDINGS / f"traffic-{name}.json.gz").write_bytes(gzip.compress(json.dumps(document).encode(), mtime=0))


def open_recording(name):
    """The routes and the cases."""
    document = json.loads(gzip.decompress((RECORDINGS / f"traffic-{name}.json.gz").read_bytes()))
    cases = [
        Case(
            row["name"],
            row["path"],
            row["request"].encode(),
            _opened(row["answer"]),
            tuple(map(tuple, row["headers"])),
            _opened(row["answer_with_usage"]),
        )
        for row in document["cases"]
    ]
    return {path: _opened(stored) for path, stored in document["routes"].items()}, cases


def with_causes(case, is_ollama):
    """A real server's case, with the kinds of repair that it may call for."""
    limit = re.search(rb'"(?:max_\w*tokens|num_predict)": (\d+)', case.request)
    counted = (case.answer_with_usage or case.answer).body
    counts = re.findall(rb'"(?:completion_tokens|output_tokens|eval_count)": ?(\d+)', counted)
    kinds = set()
    if any(int(count) >= int(limit[1]) for count in counts) or "/cut-call/" in case.name:
        kinds.add("cut-reply")
    if case.path == RESPONSES:
        kinds |= {"contradiction", "null-output", "missing-index"}
    if is_ollama and b"max_completion_tokens" in case.request:
        kinds.add("ignored-limit")
    return replace(case, may_repair=frozenset(kinds))
