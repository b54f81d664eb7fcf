"""Starts workers. The agent has threads and no files on disk, so each is a new interpreter that is sent its code."""

import contextlib
import marshal
import os
import signal
import subprocess
import sys
import zlib
from typing import Any, Dict, List

from provision.agent.system import memory_importer
from provision.agent.system.imports import closure, code_of
from provision.agent.tools.walk import worker
from provision.agent.tools.walk.tally import decode, encode

# Nothing more is sent until the worker says that it is ready, so reading through a buffer loses nothing.
_BOOT = """
import json, marshal, os, sys
setup = json.loads(os.fsdecode(sys.stdin.buffer.readline()))
loader, pack = map(bytes.fromhex, setup.pop("sources"))
exec(marshal.loads(loader))
importer = MemoryImporter()
importer.add(pack)
sys.meta_path.insert(0, importer)
__import__(setup["job"].partition(":")[0])
from provision.agent.tools.walk.worker import serve
serve(setup)
os._exit(0)
"""


def sources_for(job_module: str) -> List[str]:
    """The importer, and a pack of the worker and its job."""
    codes = {name: code_of(name) for name in closure([job_module, worker.__name__])}
    return [marshal.dumps(code_of(memory_importer.__name__)).hex(), zlib.compress(b"M" + marshal.dumps(codes), 0).hex()]


def local_command() -> List[str]:
    return [sys.executable, "-I", "-S", "-c", _BOOT]


class WorkerProcess:
    """The coordinator's end of one worker. It never blocks, so that a stuck worker stops nobody else."""

    def __init__(self, command: List[str], setup: Dict[str, Any], node: str) -> None:
        self.node = node
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={**os.environ, "MALLOC_ARENA_MAX": "2"},
            start_new_session=True,
            bufsize=0,
        )
        assert self._process.stdin and self._process.stdout
        self.outgoing, self.incoming = self._process.stdin.fileno(), self._process.stdout.fileno()
        os.set_blocking(self.outgoing, False)
        self.unsent, self._unread = bytearray(), bytearray()
        self.is_ready = self.was_asked = False
        self.given, self.finished = 0, -1  # messages with orders
        self.send(setup)

    @property
    def is_idle(self) -> bool:
        return self.finished == self.given

    def send(self, message: Dict[str, Any]) -> None:
        self.given += "orders" in message
        self.unsent += encode(message)
        self.flush()

    def flush(self) -> None:
        try:
            del self.unsent[: os.write(self.outgoing, self.unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # reading will find that it has gone
            self.unsent.clear()

    def receive(self) -> List[Dict[str, Any]]:
        """Raises EOFError, saying how it ended, if the worker has gone."""
        data = os.read(self.incoming, 1 << 20)
        if not data:
            code = self._process.wait()
            names = {number.value: number.name for number in signal.Signals}
            raise EOFError(f"was killed by {names.get(-code, -code)}" if code < 0 else f"ended with exit {code}")
        self._unread += data
        if b"\n" not in data:
            return []
        *lines, self._unread = self._unread.split(b"\n")
        return [decode(bytes(line)) for line in lines if line.startswith(b"{")]  # a site's task prolog may print

    def hang_up(self) -> None:
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe
            pipe.close()

    def wait(self) -> None:
        for _ in range(2):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
                return
            self._process.kill()
