"""Runs a check, and notes what its Python really had."""

import concurrent.futures
import contextlib
import copy
import os
import shlex
import tempfile
from typing import Any, Callable, Dict, Iterator, List, NamedTuple

from provision.agent.apply.actions import ReadContext
from provision.agent.envs.check import run_check_after
from provision.agent.envs.diagnosis import probe
from provision.agent.envs.layout import Env, names_in, read_text
from provision.agent.envs.model import Check
from provision.agent.system.heartbeat import Heartbeat


class Observation(NamedTuple):
    check: Check
    status: int
    output: str  # not redacted
    # Of the last Python that ran. All are empty if none did, or it ignored PYTHONPATH.
    sys_path: List[str]
    variables: Dict[str, str]
    mapped: List[str]


@contextlib.contextmanager
def observing(env: Env, command: str, python_problem: str, context: ReadContext) -> Iterator[Callable[[], Observation]]:
    """Runs the check while the caller reads the env, as both can take minutes. Gives a function that waits for it."""
    own = copy.copy(context)
    own.heartbeat = Heartbeat(context.heartbeat.show)
    with concurrent.futures.ThreadPoolExecutor(1) as threads:
        running = threads.submit(_observe, env, command, python_problem, own)

        def outcome() -> Observation:
            while concurrent.futures.wait([running], 0.1).not_done:
                context.heartbeat.checkpoint(env.name)
            return running.result()

        try:
            yield outcome
        finally:
            own.heartbeat.cancelled = True


def _observe(env: Env, command: str, python_problem: str, context: ReadContext) -> Observation:
    loader: Any = probe.__loader__
    with tempfile.TemporaryDirectory(prefix="provision-doctor-") as folder:
        with open(f"{folder}/sitecustomize.py", "w", encoding="utf-8") as file:
            file.write(loader.get_source(probe.__name__))
        setup = f'export PYTHONFAULTHANDLER=1 PYTHONPATH={shlex.quote(folder)}"${{PYTHONPATH:+:$PYTHONPATH}}"'
        ran = run_check_after([setup], env, command, python_problem, context)
        notes = [f"{folder}/{name}" for name in names_in(folder) if name.endswith(".seen")]
        fields = read_text(max(notes, key=os.path.getmtime)).split("\0") if notes else []
    paths, variables, mapped = ([field[1:] for field in fields if field.startswith(tag)] for tag in "PVL")
    settings = dict(variable.partition("=")[::2] for variable in variables)
    return Observation(ran.check, ran.status, os.fsdecode(ran.output), paths, settings, mapped)
