"""Undo: a run's journal, reversed through the same loop that made the changes."""

import contextlib
import os
from typing import List

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.failure import Failure
from provision.agent.journal.store import StoredRun, stored_runs
from provision.agent.protocol import Operation
from provision.agent.runtime.loop import AgentState, Outcome
from provision.agent.steps import Notice, Steps
from provision.agent.undo.order import require_latest
from provision.agent.undo.recovery import ClearLeftovers
from provision.agent.undo.reverse import RunReverser
from provision.agent.view import View


class _MarkUndone(Action[None]):
    def __init__(self, parts: List[StoredRun], is_partial: bool) -> None:
        self.parts, self.is_partial = parts, is_partial

    def preview(self, context: PreviewContext) -> None:
        pass

    def apply(self, context: StepContext) -> None:
        for part in self.parts:
            with contextlib.suppress(OSError):
                part.mark_undone(self.is_partial or bool(context.report.attention))


def undo(state: AgentState, run: str, check: bool, diff: bool) -> Outcome:
    operation = Operation("", {}, name=f"undo {run}", check=check, diff=diff)

    def plan(view: View) -> Steps:
        stored = stored_runs(view.resolve(state.state_dir))  # resolving gets past an NFS client's cache
        parts = [part for part in stored if part.id == run]
        if not parts:
            raise Failure(f"there is no run {run} in {state.state_dir}; `provision history` lists them")
        for pid in filter(None, (part.living_agent for part in parts)):
            raise Failure(
                f"run {run} is still going, as process {pid} on {os.uname().nodename}; let it end, or stop it"
            )
        with contextlib.ExitStack() as held:
            # Targets that share this home undo the same run. On a full disk we go on without the lock.
            with contextlib.suppress(OSError):
                held.enter_context(state.files(operation).locked(parts[0].folder))
            if all(part.wholly_undone for part in parts):
                yield Notice(f"run {run} is undone already")
                return {"run": run}
            require_latest(run, stored, view)
            yield ClearLeftovers()  # what a program wrote after a move is in neither place
            rewind = RunReverser(parts, view, state.files(operation))
            yield from rewind.steps()
            if rewind.troubles:
                raise Failure(f"undo is not finished: {rewind.troubles[0]}")
            yield _MarkUndone(parts, _guard_objects(state))
        return {"run": run}

    outcome = state.converge(operation, plan, journaled=False)
    if diff and not outcome.result["failed"]:
        parts = [part for part in stored_runs(state.state_dir) if part.id == run]
        hidden = {record.get("path") for part in parts for record in part.records() if record.get("hidden")}
        changes = outcome.report.changes
        changes[:] = [change._replace(diff="") if change.path in hidden else change for change in changes]
    return outcome


def _guard_objects(state: AgentState) -> bool:
    """If the old state allows no login, the guard restores the run's files, so those are not undone."""
    if state.guarded:
        state.guarded.check()
    return bool(state.guarded and state.guarded.failures)
