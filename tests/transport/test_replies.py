"""A target's replies are data, however wrong they are."""

import functools
import os
import signal
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provision.agent.protocol import Operation, Settings
from provision.agent.runtime import frames
from provision.errors import AgentError, ProvisionError, Unreachable
from provision.transport.pipe import Pipe
from provision.transport.relayed import RelayedPipe
from provision.transport.session import OfferedFiles, Session
from tests.support.login_client import shell, sshd_above

PING = Operation("provision.agent.modules.ping:Ping", {})
RESULT = {"type": "result", "result": {}, "changes": [], "count": 0, "warnings": [], "attention": [], "uncertain": 0}


class Script(Pipe):
    def __init__(self, replies):
        self.replies = [one if isinstance(one, bytes) else frames.encode(one) for one in [{"type": "ready"}, *replies]]
        self.sent = b""

    def send(self, data, timeout):
        self.sent += data

    def receive(self, timeout):
        return self.replies.pop(0) if self.replies else b""

    def stderr(self):
        return ""

    def hang_up(self):
        pass

    close = hang_up


def converse(pipe, offers=None):
    session = Session(pipe, Settings())
    RelayedPipe(session, ["true"])
    return list(session.run([PING], offers or OfferedFiles(), lambda text: None))


def test_the_well_formed_reply_passes():
    assert [reply.result for reply in converse(Script([RESULT, {"type": "done"}]))] == [{}]


@pytest.mark.parametrize(
    "replies",
    [
        [b"Welcome to the cluster\n"],
        [struct.pack("!II", 200_000, 0) + b"[" * 200_000],
        [RESULT, RESULT],
        [{**RESULT, "result": [[1, 2]]}],
        [{**RESULT, "result": {"msg": [b"raw"]}}],
        [{**RESULT, "result": functools.reduce(lambda inner, _: {"a": inner}, range(300), {})}],
        [{**RESULT, "count": float("inf")}],
        [{"type": "relayed", "channel": 0, "stdout": 10**12}],
        [{"type": "relayed", "channel": 7, "stdout": b""}],
        *(
            [{"type": "fetch", "pieces": pieces}]
            for pieces in (
                [[1, 0, 9]],
                [[-1, 0, 9]],
                [["../secret", 0, 9]],
                [[0, 0, -1]],
                [[0, 0, 1 << 50], [0, 0, -1 << 50]],
            )
        ),
    ],
)
def test_nonsense_ends_the_target_and_reads_nothing(tmp_path, replies):
    offers, pipe = OfferedFiles(), Script(replies)
    (tmp_path / "offered").write_text("offered text")
    offers.add(str(tmp_path / "offered"))
    with pytest.raises(AgentError, match="is invalid"):
        converse(pipe, offers)
    assert b"offered text" not in pipe.sent


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3) | st.binary(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=5,
)
KINDS = st.sampled_from(["result", "error", "started", "progress", "relayed", "fetch", "beat", "finished", "answer"])
FIELDS = st.sampled_from([*RESULT, "message", "login_env", "text", "channel", "stdout", "stderr", "pieces", "ticks"])


@settings(max_examples=150)
@given(KINDS, st.dictionaries(FIELDS, VALUES, max_size=3))
def test_any_message_gives_at_worst_an_error_of_ours(kind, fields):
    with pytest.raises(ProvisionError):  # at the latest when the script ends
        converse(Script([{**RESULT, "channel": 0, "type": kind, **fields}]))


def test_sending_to_a_silent_peer_gives_up(client, sshd, account):
    session = client.session(client.connector.open(client.endpoint(sshd, account)))
    server = sshd_above(int(shell(session, "echo $PPID")))
    os.kill(server, signal.SIGSTOP)
    try:
        session._silence = 0.3
        session.post({"type": "pieces", "pieces": [bytes(32 << 20)]})
        with pytest.raises(Unreachable):
            session.flush()
        session.close()
    finally:
        os.kill(server, signal.SIGKILL)
