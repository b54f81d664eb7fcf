"""Runs a user's check command with an env activated."""

import json
import os
from typing import Dict

from provision.agent.apply.actions import (
    ReadContext,
)
from provision.agent.envs.layout import Env, read_text
from provision.agent.envs.model import CONDA, Check
from provision.agent.system.process import run_process
from provision.agent.system.redact import redact_settings

_LINES = 15
_CONDA = 'for hook in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do if [ -f "$hook" ]; then . "$hook"; fi; done'
_VENV = 'if [ -f "$VIRTUAL_ENV/bin/activate" ]; then . "$VIRTUAL_ENV/bin/activate"; fi'


def run_check(env: Env, command: str, problem: str, context: ReadContext) -> Check:
    """`problem` is the interpreter's."""
    if problem and not os.access(env.path("bin/python"), os.X_OK):
        # The shell would go on to another `python`, which might well pass.
        return Check(redact_settings(command), False, problem)
    view = context.view
    environment = {**view.environment, "PYTHONDONTWRITEBYTECODE": "1"}
    environment["PATH"] = f"{env.prefix}/bin:{environment.get('PATH', os.defpath)}"
    if env.kind == CONDA:
        environment.update(_stated_variables(env), CONDA_PREFIX=env.prefix)
    else:
        environment.update(VIRTUAL_ENV=env.prefix)
    script = f'provision_check=$1; shift; {_CONDA if env.kind == CONDA else _VENV}; eval "$provision_check" 2>&1'
    argv = [view.which("bash") or "/bin/sh", "-c", script, "check", command]
    ran = run_process(argv, view.home, environment, None, context.heartbeat, context.heartbeat.show)
    return Check(redact_settings(command), ran.rc == 0, last_lines(ran.stderr + ran.stdout))


def last_lines(output: bytes) -> str:
    return redact_settings("\n".join(os.fsdecode(output[-8000:]).strip().splitlines()[-_LINES:]))


def _stated_variables(env: Env) -> Dict[str, str]:
    """Those of `conda env config vars`."""
    try:
        stated = json.loads(read_text(env.path("conda-meta/state")))["env_vars"]
        return {name: str(value) for name, value in stated.items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}
