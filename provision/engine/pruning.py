"""Ends each target's run of a playbook: records what it asked for, and prunes what it no longer does."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Any

from provision.agent.journal import claims
from provision.agent.protocol import Operation, Reply
from provision.agent.prune.asked import RunOfPlaybook
from provision.agent.system.typed_json import to_json
from provision.engine.claim_log import AccountClaims, ClaimLog
from provision.engine.events import ItemResult, Position, TaskFinished, Warned, status_of
from provision.engine.results import with_notices
from provision.engine.variables import RunVariables
from provision.errors import AgentError, InputError, Interrupted, Unreachable
from provision.playbook.files import shipped
from provision.playbook.model import Play, tasks_in
from provision.playbook.selection import Selection
from provision.source.project import current_project

TASK_NAME = "Prune what the playbook no longer asks for"

_UPDATE = "provision.agent.modules._internal.prune_record:UpdatePruneRecord"
_PRUNE = "provision.agent.modules._internal.prune:Prune"
_POSITION: Position = (1 << 61,)  # after every task


def prune_key_of(playbook: Path) -> str:
    """Two projects may each have a site.yml, and one must not prune what the other made."""
    path, project = playbook.resolve(), current_project()
    is_released = project.root != Path() and path.is_relative_to(project.root.resolve())
    return path.name if is_released or path.parent == shipped("playbooks").resolve() else str(path)


class Pruning:
    def __init__(self, known: RunVariables, plays: Sequence[Play], open_plays: Container[Play]) -> None:
        """The targets of `open_plays` may depend on results, as after `group_by`."""
        self._open_plays = open_plays
        self._known, self._pool, self._options = known, known.pool, known.pool.options
        keys = self._options.prune_keys_by_play or [self._options.prune_key] * len(plays)
        self._keys = dict(zip(plays, keys, strict=True))
        self._logs: dict[str, dict[str, ClaimLog]] = {}  # by target and playbook

    def records(self, play: Play) -> bool:
        return bool(self._keys[play]) and play.variables.get("provision_prune") is not False

    def expect(self, play: Play, targets: Iterable[str]) -> None:
        """A target's run is partial until it has been through this play."""
        self._known.claim_logs.clear()
        if not self.records(play):
            return
        key, tasks = self._keys[play], [*tasks_in(play.body), *play.exports.handlers]
        others = (other for other, its_key in self._keys.items() if its_key == key)
        unsure = [other for other in others if other in self._open_plays or not self.records(other)]
        tasks += [task for other in unsure for task in tasks_in(other.body)]
        for name in targets:
            log = self._logs.setdefault(name, {}).setdefault(key, ClaimLog())
            log.begin_play()
            log.expect(tasks)
            self._known.claim_logs[name] = log

    def conclude_all(self, is_cut_short: bool, is_last_use: bool) -> None:
        self._pool.each(list(self._logs), lambda name: self.conclude(name, is_cut_short, is_last_use))

    def conclude(self, name: str, is_cut_short: bool = False, is_last_use: bool = False) -> None:
        """Call this after the target's last recorded play. A second call does nothing.

        With `is_last_use`, the caller ends the target's run next.
        """
        logs, options = self._logs.pop(name, {}), self._options
        is_partial = options.selection != Selection() or bool(options.start_at_task)
        is_complete = not (is_cut_short or is_partial or any(log.unfinished_plays for log in logs.values()))
        if logs and options.prune and not (is_complete or name in self._pool.failed or self._pool.interrupted.is_set()):
            self._pool.emit(Warned(name, "nothing was pruned, since only a part of the playbook was run"))
        try:
            self._record_and_prune(name, logs, is_complete and name not in self._pool.failed, is_last_use)
        except Interrupted:
            pass  # the next run finds in the journal what this one made
        except (Unreachable, AgentError, InputError) as error:
            if name not in self._pool.failed:
                self._pool.lose(name, error)

    def _record_and_prune(self, name: str, logs: dict[str, ClaimLog], is_complete: bool, is_last_use: bool) -> None:
        options, with_dropped = self._options, []
        is_last_batch = is_last_use and not options.prune and sum(len(log.accounts) for log in logs.values()) == 1
        # All are recorded first, since a thing may have moved from one playbook to another.
        for key, log in logs.items():
            if options.prune and is_complete and not log.accounts:
                log.account(self._known.destination(name))
            for account in log.accounts.values():
                asked = [one for one in account.asked if one.claim.kind not in (claims.PATH, claims.TREE)]
                if (not asked and not is_complete) or account.destination.connection.is_broken:
                    continue
                run = RunOfPlaybook(options.run, key, name, is_complete, asked, log.undecided)
                if is_last_batch and not account.destination.become:
                    outcome = "failed" if name in self._pool.failed else "ok"
                    account.destination.connection.finish_after_next_batch(outcome, unless="has_dropped")
                reply = self._send(
                    name, account, _UPDATE, playbook_run=to_json(run), prune=options.prune and is_complete
                )
                with_dropped += [(key, account)] if is_complete and reply.result.get("has_dropped") else []
        for key, account in with_dropped:
            used = [
                to_json(one.claim)
                for log in logs.values()
                for other in log.accounts.values()
                for one in other.asked
                if one.exempt or one.claim.kind in (claims.PATH, claims.TREE) or other is not account
            ]
            about = {"run_id": options.run, "playbook": key, "target": name}
            if name not in self._pool.failed:
                self._send(name, account, _PRUNE, **about, used=used, remove=options.prune)

    def _send(self, name: str, account: AccountClaims, module: str, /, **arguments: Any) -> Reply:
        """It is shown and counted as a task only if it has something to say."""
        options, connection = self._options, account.destination.connection
        operation = Operation(module, arguments, name=TASK_NAME, check=options.check, diff=options.diff)
        reply = account.destination.run_one(operation, lambda output: None)
        status = status_of(reply.result)
        if status == "failed" and not options.prune:
            return reply  # as when sudo refuses, which the task that needed it has reported
        connection.changed |= status == "changed"
        if status == "failed":
            self._pool.failed.add(name)
        if status != "ok" or reply.warnings or reply.attention:
            items, result = [ItemResult(None, reply)], with_notices(reply)
            self._pool.emit(TaskFinished(name, _POSITION, TASK_NAME, status, result, items, home=connection.home))
        return reply
