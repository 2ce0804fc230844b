"""A reply is cut into the same events wherever the network cuts it, and no byte is lost."""

import json
from codecs import BOM_UTF8

import pytest
from builders import cut
from hypothesis import given
from hypothesis import strategies as st

from vocabaudit import VocabauditError
from vocabaudit.wire import framing
from vocabaudit.wire.framing import Framer, Framing

CUTS = st.lists(st.integers(0, 1000), max_size=30)
SCRAPS = [b"data:", b"data: {}", b"event: x", b":", b"\n", b"\r", b"\r\n", b" ", b"{", b"\xff", b"\xef", BOM_UTF8]


def frames_of(chunks, kind=Framing.SERVER_SENT_EVENTS):
    framer = Framer(kind)
    return [*(frame for chunk in chunks for frame in framer.feed(chunk)), *framer.end()]


@pytest.mark.parametrize("kind", Framing)
@given(st.lists(st.sampled_from(SCRAPS), max_size=20).map(b"".join), CUTS)
def test_no_byte_is_lost_and_the_cuts_change_no_data(kind, data, places):
    frames = frames_of(cut(data, places), kind)
    assert b"".join(frame.raw for frame in frames) == data
    assert [frame.data for frame in frames if frame.data] == [f.data for f in frames_of([data], kind) if f.data]


@given(
    st.lists(st.tuples(st.sampled_from(["", ": ping\n", ": ping\n\n", "event: x\n", "id: 1\n", "\n"]), st.booleans())),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff"]),
    CUTS,
)
def test_each_event_is_found_and_can_be_given_other_data(events, newline, lead, places):
    def write(word):
        text = lead
        for number, (before, has_several_lines) in enumerate(events):
            lines = json.dumps({word: number}, indent=1 if has_several_lines else None).splitlines()
            text += before + "".join(f"data: {line}\n" for line in lines) + "\n"
        return text.replace("\n", newline).encode()

    frames = frames_of(cut(write("old"), places))
    assert [json.loads(frame.data) for frame in frames if frame.data] == [{"old": n} for n in range(len(events))]
    changed = [frame.with_data(frame.data.replace(b"old", b"newer")) if frame.data else frame.raw for frame in frames]
    assert b"".join(changed) == write("newer")


def test_an_event_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(framing, "MAX_EVENT", 100)
    assert len(frames_of([b"data: 1\n\n" * 50])) == 50
    with pytest.raises(VocabauditError, match="over the limit"):
        frames_of([b"data: ", b"1" * 100])
