"""Lists the runs in the targets' journals, and undoes one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from provision.agent.protocol import Reply
from provision.engine.batch import Destination
from provision.engine.events import ItemResult, PlayStarted, RunNotice, TaskFinished, Warned, status_of
from provision.engine.options import Options
from provision.engine.pool import ConnectionPool
from provision.engine.results import with_notices
from provision.engine.routes import become_of, route_of
from provision.engine.variables import RunVariables
from provision.errors import AgentError
from provision.templating.scope import Scope
from provision.transport.session import Session


class RecordedRun(NamedTuple):
    run: str
    playbook: str
    time: float
    outcome: str  # ok, failed, interrupted, running, unfinished or unreadable
    changes: int
    commands: int
    undone: bool
    left: bool  # it was only partly undone
    tasks: list[str]
    became: list[str]
    scheduled: bool


class RunHistory:
    def __init__(self, pool: ConnectionPool, names: Sequence[str]) -> None:
        """Raises InputError, before any login, if a target's connection variables are wrong."""
        self._pool, self._names = pool, names
        known = RunVariables(pool)
        self._scopes = {name: Scope(known.layers(name, None)) for name in names}
        self._destinations = {name: self._destination(name, {}) for name in names}
        self.runs: dict[str, list[RecordedRun]] = {}  # oldest first

    def _destination(self, name: str, becoming: dict[str, Any]) -> Destination:
        """`becoming` holds variables, since those outrank the inventory's and the flags."""
        scope, options = self._scopes[name], self._pool.options
        route = route_of(self._pool.inventory.target(name), scope, {}, options)
        # Undo is the way out of a broken login shell, so it starts one only if the journal's place needs it.
        settings = route.settings._replace(login_env=route.settings.login_env and "$" in route.settings.state_dir)
        return Destination(
            self._pool.connection(replace(route, settings=settings)), become_of(scope.overlaid(becoming), {}, options)
        )

    def read(self, and_finish: bool) -> None:
        def read(name: str) -> None:
            self.runs[name] = self._history(self._destinations[name])

        self._pool.each_target(self._names, read, finish=and_finish)

    def _history(self, destination: Destination) -> list[RecordedRun]:
        runs = destination.connection.call(
            destination.become,
            lambda session: session.ask(list[RecordedRun], "history", "provision.agent.undo.history"),
        )
        if isinstance(runs, AgentError):
            raise runs
        return [run._replace(became=list(dict.fromkeys(run.became))) for run in runs]

    def undo(self, wanted: str | None) -> None:
        """Every target's run is chosen before any is undone, or targets that share a home would undo one each."""
        pool = self._pool
        pool.emit(PlayStarted("Undo", list(self._names)))
        self.read(and_finish=False)
        chosen = {}
        for name, runs in self.runs.items():
            matching = [run for run in runs if (run.run == wanted if wanted else not run.undone)]
            chosen.update({name: matching[-1]} if matching else {})
        if wanted and not chosen:
            for name in self.runs:
                pool.lose(name, AgentError(f"there is no run {wanted} here; `provision history` lists them"))

        if not wanted:
            self._announce(chosen)
        undos = {name: _TargetUndo(run) for name, run in chosen.items()}

        def advance(name: str) -> None:
            target_undo = undos[name]
            target_undo.accounts = target_undo.accounts or self._accounts(name, target_undo.run)
            target_undo.try_once(pool.options)

        def conclude(name: str) -> None:
            if name in undos:
                for event in undos[name].outcomes(name):
                    pool.emit(event)
            elif name not in pool.failed:
                pool.emit(Warned(name, f"run {wanted} changed nothing here" if wanted else "there is nothing to undo"))

        # Journals have no common order, so on shared storage one may have to wait for another.
        pending, left = list(undos), math.inf
        while pending:
            pool.each_target(pending, advance)
            pending = [name for name in pending if undos[name].left and name not in pool.failed]
            were_left, left = left, sum(undos[name].left for name in pending)
            if pool.options.check or left >= were_left or sum(len(one.accounts) for one in undos.values()) == 1:
                break
        pool.each_target(self._names, conclude, finish=True)

    def _announce(self, chosen: dict[str, RecordedRun]) -> None:
        """The last run may be a scheduled one, which is often not the run that the user has in mind."""
        for name, run in chosen.items():
            if not run.scheduled:
                continue
            message = f"about to undo {run.run} ({run.playbook}), which was a scheduled run"
            for other in [other for other in self.runs[name] if not other.scheduled and not other.undone][-1:]:
                message += f"; for the last one started by hand ({other.playbook}), use: provision undo {other.run}"
            self._pool.emit(RunNotice(f"{name}: {message}"))

    def _accounts(self, name: str, run: RecordedRun) -> dict[str, Destination]:
        """Each journal that holds a part of the run, by user. The login's own is last, under no name."""
        own = self._destination(name, {"ansible_become": False})
        if own != self._destinations[name]:
            # We read another user's journal, and only the login's knows all the accounts of the run.
            known = [other for other in self._history(own) if other.run == run.run]
            if not known:
                return {"": self._destinations[name]}
            run = known[0]
        others = {
            user: self._destination(name, {"ansible_become": True, "ansible_become_user": user})
            for user in reversed(run.became)
        }
        holders = {user: at for user, at in others.items() if run.run in [other.run for other in self._history(at)]}
        return {**holders, "": own}


class _TargetUndo:
    """One target's undo, over as many tries as it gets."""

    def __init__(self, run: RecordedRun) -> None:
        self.run = run
        self.accounts: dict[str, Destination] = {}
        self._replies: dict[str, Reply] = {}

    @property
    def left(self) -> int:
        """How much another try might still undo."""
        replies = self._replies.values()
        return 0 if any(reply.result.get("failed") for reply in replies) else sum(len(one.attention) for one in replies)

    def try_once(self, options: Options) -> None:
        for user, (connection, become, *_) in self.accounts.items():
            earlier = self._replies.get(user)
            if earlier and not earlier.attention:
                continue
            answer = connection.call(
                become, partial(Session.undo, run=self.run.run, check=options.check, diff=options.diff)
            )
            reply = Reply.failure(answer.message) if isinstance(answer, AgentError) else answer
            self._replies[user] = _continued(earlier, reply) if earlier else reply
            if reply.result.get("failed"):
                return  # the account's own part stays open, so that the next undo comes back to this run

    def outcomes(self, name: str) -> Iterator[TaskFinished]:
        for index, (user, reply) in enumerate(self._replies.items()):
            title = f"Undo {self.run.run} ({self.run.playbook})" + (f" as {user}" if user else "")
            result, home = with_notices(reply), self.accounts[user].connection.home
            yield TaskFinished(name, (index,), title, status_of(result), result, [ItemResult(None, reply)], home=home)


def _continued(first: Reply, second: Reply) -> Reply:
    """Two tries as one: what both did, and what the second still had to leave."""
    return second._replace(
        result={**second.result, "changed": bool(first.count + second.count)},
        changes=[*first.changes, *second.changes],
        count=first.count + second.count,
        warnings=list(dict.fromkeys([*first.warnings, *second.warnings])),
    )
