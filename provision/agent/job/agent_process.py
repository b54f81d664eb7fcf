"""The job's own agent, in a child process. The job plays the controller's part, so a task runs as it always does,
and one that is killed or stuck on a dead mount costs only itself."""

import contextlib
import os
import select
import signal
import time
from typing import Callable, Dict, List, Optional

from provision.agent.protocol import Settings, stall_cause
from provision.agent.runtime import frames, server
from provision.agent.runtime.frames import Message
from provision.agent.system.disk import write_all
from provision.agent.system.wire_text import from_wire, to_wire

STALL_SECONDS = 900  # at night nobody waits, and a busy file server may take minutes
_WIND_DOWN_SECONDS = 20


class Lost(Exception):
    """The agent is gone, or as good as gone."""


class Worker:
    def __init__(
        self,
        settings: Settings,
        environment: Dict[str, str],
        add_code: Callable[[bytes], None],
        files: List[bytes],
        on_beat: Callable[[str], None],
    ) -> None:
        """`on_beat` is called about once a second, with any new line of progress."""
        self._files, self._on_beat, self._decoder = files, on_beat, frames.Decoder()
        its_input, self._output = os.pipe()
        self._input, its_output = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os.setpgid(0, 0)
                os.dup2(its_input, 0)
                os.dup2(its_output, 1)
                os.closerange(3, max(its_input, its_output, self._input, self._output) + 1)
                os.environ.clear()
                os.environ.update(environment)
                server.main(add_code)
            finally:
                os._exit(1)
        os.close(its_input)
        os.close(its_output)
        self._start: Optional[Message] = {"type": "start", "settings": to_wire(settings._asdict())}

    def run(self, operation: Message) -> Message:
        self._send({"type": "batch", "operations": [operation]})
        reply = self._await("result")
        self._await("done")
        return reply

    def finish(self, outcome: str, changed: bool) -> Message:
        self._send({"type": "finish", "outcome": outcome, "changed": changed})
        return self._await("result")

    def close(self) -> None:
        """The agent takes the end of its input as the word to clean up and go. It beats until it has, or gives up."""
        os.close(self._output)
        deadline = time.monotonic() + _WIND_DOWN_SECONDS
        while not os.waitpid(self._pid, os.WNOHANG)[0]:
            if time.monotonic() > deadline:
                with contextlib.suppress(OSError):
                    os.killpg(self._pid, signal.SIGKILL)
                break
            if select.select([self._input], [], [], 0.05)[0]:
                if os.read(self._input, 1 << 16):
                    deadline = time.monotonic() + _WIND_DOWN_SECONDS
                else:
                    time.sleep(0.002)
        os.close(self._input)

    def _send(self, message: Message) -> None:
        messages, self._start = filter(None, [self._start, message]), None
        try:
            write_all(self._output, b"".join(map(frames.encode, messages)))
        except OSError:
            raise Lost("the process that runs the tasks has ended") from None

    def _await(self, wanted: str) -> Message:
        ticks, doing, moved = None, "", time.monotonic()
        while True:
            message = self._next()
            kind = message["type"]
            self._on_beat(from_wire(message["text"]) if kind == "progress" else "")
            if kind == wanted:
                reply: Message = from_wire(message)
                return reply
            if kind == "error":
                raise Lost(from_wire(message["message"]))
            if kind == "fetch":
                pieces = [self._files[token][start : start + size] for token, start, size in message["pieces"]]
                self._send({"type": "pieces", "pieces": pieces})
            if kind != "beat" or message.get("ticks", ticks) != ticks:
                ticks, doing, moved = message.get("ticks"), message.get("doing", doing), time.monotonic()
            elif time.monotonic() - moved > STALL_SECONDS:
                raise Lost(f"stuck for {STALL_SECONDS} s on {from_wire(doing)}; {stall_cause(message)}")

    def _next(self) -> Message:
        while True:
            message = self._decoder.next()
            if message is not None:
                return message
            if not select.select([self._input], [], [], 2)[0]:
                return {"type": "beat"}
            data = os.read(self._input, 1 << 18)
            if not data:
                raise Lost("the process that ran this task was killed; does this machine limit memory or CPU time?")
            self._decoder.feed(data)
