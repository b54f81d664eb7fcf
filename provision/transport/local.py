"""The `local` transport: the agent as a child of the controller."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from provision.transport.bootstrap import Bootstrap
from provision.transport.endpoint import Endpoint
from provision.transport.pipe import Pipe, ProcessPipe


def open_local(endpoint: Endpoint, checkpoint: Callable[[], None] = lambda: None) -> Pipe:
    bootstrap = Bootstrap(endpoint.python)
    argv = bootstrap.argv if endpoint.python else [sys.executable, "-I", "-S", "-c", bootstrap.argv[-1]]
    pipe = ProcessPipe(argv, endpoint.environment or os.environ)
    try:
        bootstrap.start(pipe, checkpoint)
    except BaseException:
        pipe.close()
        raise
    return pipe
