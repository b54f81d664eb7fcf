"""A process that kills the agent if its link has ended and none of its threads can run.

Threads can't do this job: one long call, such as a regular expression's search, holds the GIL and blocks them all.
"""

import contextlib
import os
import select
import signal

PATIENCE_SECONDS = 10


class Watchdog:
    def __init__(self, link: int) -> None:
        """Forks, so it must come before any thread, and before stdout is copied."""
        agent = os.getpid()
        resets, self._resetting = os.pipe()
        try:
            self._pid = os.fork()
        except OSError:  # at the limit of processes, the run matters more
            self._pid = -1
        if self._pid == 0:
            try:
                os.close(self._resetting)
                _watch(agent, link, resets)
            finally:
                os._exit(0)
        os.close(resets)

    def reset(self) -> None:
        """Once the link has ended, this must be called every few seconds."""
        with contextlib.suppress(OSError):
            os.write(self._resetting, b".")

    def stop(self) -> None:
        """Leaves no zombie in a container whose first process collects none."""
        if self._pid > 0:
            with contextlib.suppress(OSError):
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
            self._pid = -1


def _watch(agent: int, link: int, resets: int) -> None:
    for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    os.closerange(0, 3)  # whoever reads the agent's output must not wait for us
    ending = select.poll()
    ending.register(link, getattr(select, "POLLRDHUP", select.POLLHUP))  # without reading; macOS has only the latter
    ending.register(resets, select.POLLIN)
    ending.poll()
    while select.select([resets], [], [], PATIENCE_SECONDS)[0]:
        if not os.read(resets, 4096):
            return
    if os.getppid() == agent:
        os.kill(agent, signal.SIGKILL)
