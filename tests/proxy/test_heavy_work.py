"""Work on a large request must leave the event loop, even if the request was small when it came in."""

import threading

import pytest
from dialects import RESPONSES, Said, asking

from vocabaudit.proxy import heavy_work
from vocabaudit.proxy.shield import Shield


@pytest.mark.parametrize(("size", "leaves_the_loop"), [(10, False), (heavy_work.LARGE, True)])
def test_a_request_is_measured_with_its_history(ollama, monkeypatch, size, leaves_the_loop):
    threads, encode = [], Shield.encode

    def noting(shield, body):
        threads.append(threading.current_thread())
        return encode(shield, body)

    monkeypatch.setattr(Shield, "encode", noting)
    first = ollama.post(RESPONSES, asking(RESPONSES, "x" * size), Said().reply(RESPONSES))
    ollama.post(RESPONSES, asking(RESPONSES, previous_response_id=first.json["id"]), Said().reply(RESPONSES))
    assert [thread is not threading.current_thread() for thread in threads] == [leaves_the_loop] * 2
