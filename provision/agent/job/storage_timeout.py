"""Gives the job's own use of shared storage a time limit, so that it can report a dead mount instead of hanging."""

import contextlib
import errno
import json
import os
import select
import signal
from typing import Any, Callable

PATIENCE_SECONDS = 30  # less than a lock lasts without being refreshed


def with_timeout(work: Callable[[], Any]) -> Any:
    """Run `work` in a child process, and return its result, which must be a small JSON value. Raises OSError."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            try:
                answer = [None, work()]
            except OSError as error:
                answer = [[error.errno, error.strerror], None]
            os.write(writing, json.dumps(answer).encode("ascii"))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        if not select.select([pipe], [], [], PATIENCE_SECONDS)[0]:
            with contextlib.suppress(OSError):
                os.kill(child, signal.SIGKILL)
            raise OSError(errno.ETIMEDOUT, "its filesystem does not answer")
        data = pipe.read()
    os.waitpid(child, 0)
    failure, value = json.loads(data.decode("ascii")) if data else ([errno.EIO, "the attempt was killed"], None)
    if failure:
        raise OSError(*failure)
    return value
