"""A scheduled job's agent, in a child process. The job acts as its controller, so tasks run as they always do,
and a task that is killed or stuck on a dead mount does not stop the job."""

import contextlib
import os
import select
import signal
import time
from typing import Callable, Dict, Optional

from provision.agent.protocol import Settings
from provision.agent.runtime import server
from provision.agent.runtime.client import AgentClient
from provision.agent.runtime.frames import Message
from provision.agent.system.disk import write_all
from provision.agent.system.wire_text import from_wire, to_wire

STALL_SECONDS = 900  # at night nobody waits, and a busy file server may take minutes
_SHUTDOWN_SECONDS = 20


class AgentFailed(Exception):
    """The agent has ended, is stuck, or is broken."""


class AgentProcess(AgentClient):
    error_type = AgentFailed

    def __init__(
        self,
        settings: Settings,
        environment: Dict[str, str],
        add_code: Callable[[bytes], None],
        on_beat: Callable[[], None],
    ) -> None:
        """`on_beat` is called about once a second."""
        start = {"settings": to_wire(settings._asdict())}
        super().__init__(lambda data: write_all(self._output, data), self._receive, start, STALL_SECONDS)
        self._on_beat = on_beat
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

    def close(self) -> None:
        """The end of its input tells the agent to clean up and exit. It is killed if its heartbeats stop first."""
        os.close(self._output)
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        while not os.waitpid(self._pid, os.WNOHANG)[0]:
            if time.monotonic() > deadline:
                with contextlib.suppress(OSError):
                    os.killpg(self._pid, signal.SIGKILL)
                break
            if select.select([self._input], [], [], 0.05)[0]:
                if os.read(self._input, 1 << 16):
                    deadline = time.monotonic() + _SHUTDOWN_SECONDS
                else:
                    time.sleep(0.002)
        os.close(self._input)

    def _receive(self, timeout: float) -> Optional[bytes]:
        return os.read(self._input, 1 << 18) if select.select([self._input], [], [], timeout)[0] else None

    def _next(self) -> Message:
        message: Message = from_wire(self._poll(2) or {"type": "beat"})  # silence counts as being stuck
        self._on_beat()
        return message

    def _lost(self, reason: str = "") -> Exception:
        killed = "the process that ran this task was killed; check this machine's limits on memory and CPU time"
        return AgentFailed(reason or killed)
