"""Runs a user's check command with an env activated."""

import os

from provision.agent.apply.actions import ReadContext
from provision.agent.envs.activation import run_hooks, variables_before_hooks
from provision.agent.envs.layout import Env
from provision.agent.envs.model import Check
from provision.agent.failure import Failure
from provision.agent.system.process import run_process
from provision.agent.system.program_errors import last_lines
from provision.agent.system.redact import redact_settings

_MAX_OUTPUT_BYTES = 8000  # that a snapshot keeps


def run_check(env: Env, command: str, python_problem: str, context: ReadContext) -> Check:
    view, heartbeat, shown = context.view, context.heartbeat, redact_settings(command)
    if python_problem and not os.access(env.path("bin/python"), os.X_OK):
        # The shell would go on to another `python`, which might well pass.
        return Check(shown, False, python_problem)
    try:
        variables = {**variables_before_hooks(view, env.prefix), "PYTHONDONTWRITEBYTECODE": "1"}
        variables = run_hooks(view, env.prefix, variables, heartbeat)
    except Failure as failure:
        return Check(shown, False, redact_settings(f"the env can't be activated: {failure.message}"))
    argv = [view.which("bash") or "/bin/sh", "-c", f"exec 2>&1; {command}", "check"]
    ran = run_process(argv, view.home, variables, None, heartbeat, heartbeat.show)
    return Check(shown, ran.rc == 0, redact_settings(last_lines((ran.stderr + ran.stdout)[-_MAX_OUTPUT_BYTES:])))
