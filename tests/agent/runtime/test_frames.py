import contextlib
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provision.agent.runtime import frames

texts = st.text() | st.binary().map(lambda data: data.decode("utf-8", "surrogateescape"))
keys = texts | st.sampled_from(["\0bytes", "\0\0bytes", "\0"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)
messages = st.dictionaries(st.text("abc"), values, max_size=3)


def has_reserved_key(value):
    if isinstance(value, dict):
        return "\0bytes" in value or has_reserved_key(list(value.values()))
    return isinstance(value, list) and any(map(has_reserved_key, value))


@given(st.lists(messages.filter(lambda message: not has_reserved_key(message)), max_size=3), st.integers(1, 50))
def test_messages_arrive_whole_in_pieces_of_any_size(sent, size):
    stream, decoder, received = b"".join(map(frames.encode, sent)), frames.Decoder(), []
    for start in range(0, len(stream), size):
        decoder.feed(stream[start : start + size])
        received += iter(decoder.next, None)
    assert received == sent


@given(messages, st.integers(0, 200), st.integers(0, 255))
def test_a_damaged_frame_gives_a_message_or_a_frame_error(message, position, byte):
    stream, decoder = bytearray(frames.encode(message)), frames.Decoder()
    stream[position % len(stream)] = byte
    decoder.feed(stream)
    with contextlib.suppress(frames.FrameError):
        assert isinstance(decoder.next(), dict | None)


@pytest.mark.parametrize(
    "text",
    [b"[]", b"\xff", b"[" * 100_000, b'{"a":[{"\\u0000bytes":[0,2]},{"\\u0000bytes":[0,2]}]}', b'{"\\u0000bytes":0}'],
    ids=["no object", "not ASCII", "too deep", "bytes used twice", "no range"],
)
def test_what_is_no_message_is_refused(text):
    decoder = frames.Decoder()
    decoder.feed(struct.pack("!II", len(text), 2) + text + b"ab")
    with pytest.raises(frames.FrameError):
        decoder.next()


def test_a_banner_is_refused_without_waiting_for_its_length():
    decoder = frames.Decoder()
    decoder.feed(b"Welcome to the cluster\n")
    with pytest.raises(frames.FrameError, match="over the limit"):
        decoder.next()
