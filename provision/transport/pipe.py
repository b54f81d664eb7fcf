"""The one thing that a transport provides: a byte pipe to a shell command on the target."""

from __future__ import annotations

import contextlib
import os
import selectors
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

STDERR_TAIL_BYTES = 8192


class Pipe(ABC):
    takes_bytecode = False  # whether the agent behind it runs on the same Python as we do
    # Whether a server has just accepted our user name. A ControlMaster's session may be anybody's.
    is_authenticated = False
    _tail = b""  # of stderr

    @abstractmethod
    def send(self, data: bytes, timeout: float) -> None:
        """Raises OSError if the pipe is closed, or takes nothing for `timeout` seconds."""

    @abstractmethod
    def receive(self, timeout: float) -> bytes | None:
        """Some of the command's stdout; b"" once it has ended; None if nothing came in time."""

    def stderr(self) -> str:
        """The end of what the command, and the transport itself, wrote to stderr."""
        self._drain_stderr()
        return self._tail.decode("utf-8", "replace")

    @abstractmethod
    def hang_up(self) -> None:
        """Close the command's stdin, which tells the agent to stop. Safe from any thread, and to repeat."""

    @abstractmethod
    def close(self) -> None:
        """Hang up and free everything. Safe to repeat."""

    def _drain_stderr(self) -> None:  # noqa: B027 - optional
        """Pass the stderr that is waiting to `_take_stderr`."""

    def _take_stderr(self, data: bytes) -> None:
        self._tail = (self._tail + data)[-STDERR_TAIL_BYTES:]

    def _hang_up_and_wait(self) -> float:
        """Give the command a second to end. Returns the time that is left."""
        self.hang_up()
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline and self.receive(0.05) != b"":
            pass
        return max(0.0, deadline - time.monotonic())


class ProcessPipe(Pipe):
    """A child process of the controller, such as `ssh`."""

    def __init__(
        self, argv: Sequence[str], environment: Mapping[str, str] | None = None, cwd: str | None = None
    ) -> None:
        self.argv = argv
        # In a session of its own, Ctrl-C reaches only us, and we let the agent clean up first.
        self.process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            cwd=cwd,
            bufsize=0,
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self._stdin, self._stdout, self._stderr = self.process.stdin, self.process.stdout, self.process.stderr
        os.set_blocking(self._stdin.fileno(), False)
        os.set_blocking(self._stderr.fileno(), False)
        # poll, since select can't take descriptors above 1023.
        self._readable = selectors.PollSelector()
        for stream in (self._stdout, self._stderr):
            self._readable.register(stream, selectors.EVENT_READ)

    def send(self, data: bytes, timeout: float) -> None:
        rest = memoryview(data)
        try:
            with selectors.PollSelector() as writable:
                writable.register(self._stdin, selectors.EVENT_WRITE)
                while rest:
                    if not writable.select(timeout):
                        raise TimeoutError(f"no data was accepted for {timeout:g} s")
                    rest = rest[self._stdin.write(rest) or 0 :]
        except ValueError:
            raise BrokenPipeError("the pipe is closed") from None

    def receive(self, timeout: float) -> bytes | None:
        deadline = time.monotonic() + timeout
        while not self._stdout.closed:
            ready = [key.fileobj for key, _ in self._readable.select(max(0.0, deadline - time.monotonic()))]
            if self._stderr in ready:
                self._drain_stderr()
            if self._stdout in ready:
                return os.read(self._stdout.fileno(), 1 << 18)
            if time.monotonic() >= deadline:
                return None
        return b""

    def _drain_stderr(self) -> None:
        data = None if self._stderr.closed else self._stderr.read(1 << 16)
        if data == b"":
            self._readable.unregister(self._stderr)
            self._stderr.close()
        if data:
            self._take_stderr(data)

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._stdin.close()

    def close(self) -> None:
        if self._stdout.closed:
            return
        self._end(self._hang_up_and_wait())
        self._drain_stderr()
        self._stdout.close()
        self._stderr.close()

    def _end(self, patience: float) -> None:
        try:
            self.process.wait(patience)
        except subprocess.TimeoutExpired:
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
