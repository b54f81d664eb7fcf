"""Runs the programs of a restore. The journal gets one entry for all of them, since they fill one new folder."""

import os
from typing import Dict, List, Optional, Sequence

from provision.agent.apply.actions import (
    StepContext,
)
from provision.agent.apply.programs import failure_of
from provision.agent.steps import Ran
from provision.agent.system.process import run_process
from provision.agent.system.redact import redact_url

# These would send an installer's writes, or git's, somewhere else.
_DROPPED = ("PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER", "PIP_PYTHON", "PIP_REQUIRE_VIRTUALENV")
_DROPPED_GIT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class Tools:
    def __init__(self, context: StepContext) -> None:
        self.context, self.view = context, context.view
        self.environment = {k: v for k, v in self.view.environment.items() if k not in (*_DROPPED, *_DROPPED_GIT)}
        self.environment.update(PIP_NO_CACHE_DIR="1", PIP_DISABLE_PIP_VERSION_CHECK="1", PIP_NO_INPUT="1")

    def attempt(self, argv: Sequence[str], cwd: str, environment: Optional[Dict[str, str]] = None) -> Ran:
        heartbeat, merged = self.context.heartbeat, {**self.environment, **(environment or {})}
        return run_process(list(argv), cwd, merged, None, heartbeat, lambda line: heartbeat.show(redact_url(line)))

    def run(self, what: str, argv: Sequence[str], cwd: str, environment: Optional[Dict[str, str]] = None) -> Ran:
        ran = self.attempt(argv, cwd, environment)
        if ran.rc:
            raise failure_of(what, ran)
        return ran


def last_words(ran: Ran, marks: Sequence[str] = ("fatal:", "ERROR:")) -> str:
    lines: List[str] = os.fsdecode(ran.stderr.strip() or ran.stdout.strip()).splitlines() or [f"exit {ran.rc}"]
    return redact_url(next((line for line in lines if line.startswith(tuple(marks))), lines[-1]))[:300]
