"""Running a program in a process group of its own, which ends if the task is cancelled or times out."""

import contextlib
import os
import select
import signal
import subprocess
import time
from typing import Callable, Dict, Iterator, List, Optional, Union

from provision.agent.steps import Ran
from provision.agent.system.heartbeat import Heartbeat

MAX_OUTPUT_BYTES = 16 * 1024 * 1024  # per stream; beyond it the middle is dropped
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 2.0
_WATCHDOG = 'read -r _; kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"'


class _Capture:
    def __init__(self) -> None:
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0

    def add(self, data: bytes) -> None:
        half = MAX_OUTPUT_BYTES // 2
        room = half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = max(0, len(self._tail) - half)
        del self._tail[:excess]
        self._dropped += excess

    def all(self) -> bytes:
        gap = b"\n[provision: %d bytes of output left out]\n" % self._dropped if self._dropped else b""
        return bytes(self._head + gap + self._tail)


def run_process(
    argv: List[str],
    cwd: str,
    environment: Dict[str, str],
    stdin: Union[bytes, Iterator[bytes], None],
    heartbeat: Heartbeat,
    show: Optional[Callable[[str], None]] = None,
    sink: Optional[Callable[[bytes], None]] = None,
) -> Ran:
    """`show` gets the latest line now and then. `sink` gets all of stdout, of any size, in place of the result."""
    started, chunks = time.time(), iter([stdin]) if isinstance(stdin, bytes) else stdin or iter(())
    process = subprocess.Popen(
        argv,
        cwd=cwd,
        env=environment,
        stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        bufsize=0,
    )
    with process, _watchdog_for(process.pid):
        try:
            stdout, stderr = _exchange(process, chunks, lambda: heartbeat.checkpoint(argv[0]), show, sink)
        except BaseException:
            end_group(process)
            raise
    return Ran(process.returncode, stdout, stderr, started, time.time())


def start_watchdog(script: str, arguments: List[str], environment: Dict[str, str]) -> "subprocess.Popen[bytes]":
    """A shell that outlives us. The script waits on its stdin, which ends even if we are killed outright."""
    return subprocess.Popen(
        ["/bin/sh", "-c", script, "provision-watchdog", *arguments],
        cwd="/",
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        bufsize=0,
    )


@contextlib.contextmanager
def _watchdog_for(group: int) -> Iterator[None]:
    try:
        watchdog = start_watchdog(_WATCHDOG, [str(group)], {"PATH": "/usr/bin:/bin"})
    except OSError:  # at the process limit, run the command without a watchdog
        yield
        return
    with watchdog:
        try:
            yield
        finally:
            watchdog.kill()


def _exchange(
    process: "subprocess.Popen[bytes]",
    stdin: Iterator[bytes],
    checkpoint: Callable[[], None],
    show: Optional[Callable[[str], None]],
    sink: Optional[Callable[[bytes], None]],
) -> List[bytes]:
    assert process.stdout and process.stderr
    stdout, stderr = _Capture(), _Capture()
    reading = {process.stdout.fileno(): sink or stdout.add, process.stderr.fileno(): stderr.add}
    unsent = memoryview(next(stdin, b""))
    if process.stdin:
        os.set_blocking(process.stdin.fileno(), False)
    exited_at, shown_at, latest = None, time.monotonic(), b""
    while reading or unsent:
        checkpoint()
        if exited_at is None and process.poll() is not None:
            exited_at = time.monotonic()
        writing = [process.stdin] if unsent and process.stdin else []
        readable, writable, _ = select.select(list(reading), writing, [], _POLL_SECONDS)
        # A daemon that the command left behind may hold the pipes open for ever. A slow sink must still get everything.
        if exited_at is not None and (not readable or (not sink and time.monotonic() - exited_at > 1)):
            break
        for descriptor in readable:
            data = os.read(descriptor, 65536)
            reading[descriptor](data)
            latest = (latest + data)[-2048:]
            if not data:
                del reading[descriptor]
        for pipe in writable:
            try:
                unsent = unsent[os.write(pipe.fileno(), unsent[:65536]) :] or memoryview(next(stdin, b""))
            except BrokenPipeError:
                unsent = unsent[:0]
            if not unsent:
                pipe.close()
        if show and latest.strip() and time.monotonic() - shown_at > 0.25:
            show(os.fsdecode(latest.strip().splitlines()[-1]))
            shown_at, latest = time.monotonic(), b"" if latest.endswith(b"\n") else latest
    while process.poll() is None:
        checkpoint()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
    return [stdout.all(), stderr.all()]


def end_group(process: "subprocess.Popen[bytes]") -> None:
    """Send SIGTERM to a process and all that it started, then SIGKILL."""
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal_number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
