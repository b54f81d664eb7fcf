"""Finds and ends what a trial login leaves running, such as an ssh-agent.

A daemon leaves its session and its parent, and ssh-agent hides its environment. But every process inherits its limits,
and anyone can read those. So a trial gets a random value, of weeks at least, for a limit on real-time scheduling.
"""

import contextlib
import os
import re
import resource
import signal
import time
from typing import Iterator, List

_RLIMIT_RTTIME = 15  # Linux only, like /proc
_GRACE_SECONDS = 2.0


class StrayProcesses:
    def __init__(self) -> None:
        self._tag = 2**41 + int.from_bytes(os.urandom(5), "big")
        self._pattern = re.compile(rb"Max realtime timeout +%d " % self._tag)

    @contextlib.contextmanager
    def tagging(self) -> Iterator[None]:
        """Covers the processes that are started within this, and all that they start."""
        with contextlib.ExitStack() as restore:
            with contextlib.suppress(ValueError, OSError):
                limits = resource.getrlimit(_RLIMIT_RTTIME)
                resource.setrlimit(_RLIMIT_RTTIME, (self._tag, limits[1]))
                restore.callback(resource.setrlimit, _RLIMIT_RTTIME, limits)
            yield

    def end(self) -> None:
        """Sends SIGTERM first, so that an ssh-agent removes its socket."""
        deadline, running = time.monotonic() + _GRACE_SECONDS, self._running(_all_processes())
        if not running:
            return
        _send(running, signal.SIGTERM)
        while running and time.monotonic() < deadline:
            time.sleep(0.01)
            running = self._running(running)
        _send(self._running(_all_processes()), signal.SIGKILL)

    def _running(self, processes: List[int]) -> List[int]:
        return [
            process
            for process in processes
            if self._pattern.search(_read(process, "limits")) and b"\nState:\tZ" not in _read(process, "status")
        ]


def _all_processes() -> List[int]:
    names = os.listdir("/proc") if os.path.isdir("/proc") else []
    return [int(name) for name in names if name.isdigit() and int(name) != os.getpid()]


def _read(process: int, name: str) -> bytes:
    try:
        with open(f"/proc/{process}/{name}", "rb", buffering=0) as file:
            return file.read(8192)
    except OSError:
        return b""


def _send(processes: List[int], number: int) -> None:
    for process in processes:
        with contextlib.suppress(OSError):
            os.kill(process, number)
