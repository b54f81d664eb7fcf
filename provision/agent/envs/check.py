"""Runs a user's check command with an env activated."""

import os
import shlex
from typing import List, NamedTuple

from provision.agent.apply.actions import ReadContext
from provision.agent.envs.activation import hook_lines, variables_before_hooks
from provision.agent.envs.history import SnapshotHistory
from provision.agent.envs.layout import Env
from provision.agent.envs.model import Check
from provision.agent.failure import Failure
from provision.agent.system.process import run_process
from provision.agent.system.program_errors import last_lines
from provision.agent.system.redact import MARK, redact_settings
from provision.agent.view import View

_ACTIVATED = "@provision-activated@"
_MAX_OUTPUT_BYTES = 8000  # that a snapshot keeps


def last_check(name: str, view: View) -> str:
    """Empty if there is none. Only from the private store: in a shared one, a teammate could have written it."""
    checks = [stored.check for stored in SnapshotHistory.of(name, None, view).snapshots() if stored.check]
    if checks and MARK in checks[-1]:
        raise Failure("the last snapshot's check held a credential, which was not stored; give the check again")
    return checks[-1] if checks else ""


class CheckRun(NamedTuple):
    check: Check
    status: int = 1
    output: bytes = b""  # all of it, and not redacted


def run_check(env: Env, command: str, python_problem: str, context: ReadContext) -> Check:
    return run_check_after([], env, command, python_problem, context).check


def run_check_after(setup: List[str], env: Env, command: str, python_problem: str, context: ReadContext) -> CheckRun:
    """`setup` is shell lines that run once the env is activated."""
    view, heartbeat, shown = context.view, context.heartbeat, redact_settings(command)
    if python_problem and not os.access(env.path("bin/python"), os.X_OK):
        # The shell would go on to another `python`, which might well pass.
        return CheckRun(Check(shown, False, python_problem))
    try:
        variables = {**variables_before_hooks(view, env.prefix), "PYTHONDONTWRITEBYTECODE": "1"}
    except Failure as failure:
        return CheckRun(Check(shown, False, redact_settings(f"the env can't be activated: {failure.message}")))
    # In the hooks' own shell, as the command may use their functions.
    lines = [*hook_lines(view, env.prefix), *setup, f"printf {_ACTIVATED}", f"eval {shlex.quote(command)} 2>&1"]
    argv = [view.which("bash") or "/bin/sh", "-c", "\n".join(lines), "check"]
    ran = run_process(
        argv, view.home, variables, None, heartbeat, lambda line: heartbeat.show(line.replace(_ACTIVATED, ""))
    )
    before, has_run, output = ran.stdout.partition(_ACTIVATED.encode())
    output = ran.stderr + before + (output if has_run else b"\nthe env can't be activated: a script ended the shell")
    check = Check(shown, bool(has_run) and ran.rc == 0, redact_settings(last_lines(output[-_MAX_OUTPUT_BYTES:])))
    return CheckRun(check, ran.rc, output)
