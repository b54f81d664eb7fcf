"""Ends each run of a playbook. The removal is a module of its own, so that most runs need not load it."""

from typing import Optional

from provision.agent.failure import Failure, explain
from provision.agent.fields import BOOL, MAPPING, required
from provision.agent.module import Module
from provision.agent.prune.asked import RunOfPlaybook
from provision.agent.prune.record import MAX_ITEMS, RewriteRecord, decode, encode, record_path
from provision.agent.prune.update import RecordUpdate, dropped_by
from provision.agent.steps import Notice, Steps
from provision.agent.system.typed_json import from_json
from provision.agent.view import View


class UpdatePruneRecord(Module):
    """Gives `has_dropped`: whether the playbook made something that it no longer asks for."""

    playbook_run = required(MAPPING, "A RunOfPlaybook.")
    prune = required(BOOL, "Whether pruning was asked for.")

    def run(self, view: View) -> Steps:
        run, has_dropped = from_json(RunOfPlaybook, self.playbook_run), False
        update = RecordUpdate(view, run)

        def edit(stored: Optional[bytes]) -> Optional[bytes]:
            nonlocal has_dropped
            old = decode(stored, record_path(view))
            new = update.applied_to(old)
            has_dropped = bool(dropped_by(new, run.playbook, run.target))
            return None if new == old else encode(new.values())

        try:
            yield RewriteRecord(edit)
        except (Failure, OSError) as error:
            reason = error.message if isinstance(error, Failure) else explain(error)
            outcome = "nothing was pruned" if self.prune else "this run was not recorded for --prune"
            yield Notice(f"{outcome}: {reason}", attention=self.prune)
            return {"has_dropped": False}
        if update.is_full:
            yield Notice(f"the record for --prune holds {MAX_ITEMS:,} things, and further ones will not be pruned")
        return {"has_dropped": has_dropped}
