"""Goes through what a playbook has dropped, and removes it or only mentions it."""

import os
from typing import List, Tuple

from provision.agent import steps
from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.failure import Failure, explain
from provision.agent.journal import claims
from provision.agent.protocol import Change, Claim
from provision.agent.prune.from_journal import RunStates
from provision.agent.prune.link_users import user_of
from provision.agent.prune.record import Item, Key, RewriteRecord, decode, encode, read_record, record_path
from provision.agent.prune.removal import Removal, described, examine
from provision.agent.prune.update import dropped_by
from provision.agent.prune.wanted import StillWanted
from provision.agent.steps import Notice, StepGenerator, Steps
from provision.agent.view import View

_MAX_NOTICES = 20


class Pruner:
    def __init__(self, view: View, run: str, playbook: str, target: str, removes: bool) -> None:
        self._view, self._run, self._playbook, self._target, self._removes = view, run, playbook, target, removes
        self._removed: List[str] = []
        self._left_over: List[str] = []
        self._notices: List[Notice] = []

    def steps(self, used: List[Claim]) -> Steps:
        view = self._view
        if self._removes:
            yield steps.Exclusive(record_path(view))  # targets that share this home take turns
        old = read_record(view)
        self._items = decode(old, record_path(view))
        wanted, states = StillWanted(view, self._items.values(), used), RunStates(view)
        dropped = dropped_by(self._items, self._playbook, self._target)
        self._dropped_paths = {item.path for item in dropped if item.kind in (claims.LINK, claims.FILE)}
        for item in sorted(dropped, key=_order):
            try:
                yield from self._settle(item, wanted, states)
            except (Failure, OSError) as error:
                reason = error.message if isinstance(error, Failure) else explain(error)
                message = f"could not prune {described(item)}" + ("" if item.hidden else f": {reason}")
                self._notices.append(Notice(message, attention=self._removes))
        can_be_undone = RunStates(view).is_kept(self._run)
        new = encode(item for item in self._items.values() if can_be_undone or item.ended != self._run)
        try:
            # If another run was quicker, the next one sees for itself what has gone.
            yield RewriteRecord(lambda now: new if now == old != new else None)
        except OSError as error:
            self._notices.append(Notice(f"could not update the record for --prune: {explain(error)}"))
        yield from self._report()
        return {"removed": self._removed, "left_over": self._left_over}

    def _settle(self, item: Item, wanted: StillWanted, states: RunStates) -> StepGenerator[None]:
        twin = wanted.twin(item)
        if item.is_wanted:
            yield from self._hand_over(item)
        elif twin:
            heir = self._items[twin.key]
            self._items[twin.key] = heir._replace(made=heir.made or item.made, hidden=heir.hidden or item.hidden)
            del self._items[item.key]
        elif states.is_undone(item.made):
            del self._items[item.key]  # whatever is there now, that run did not leave it
        elif item.kind in claims.CRON_ENTRIES and item.path != os.uname().nodename:
            self._on_another_node(item)
        elif not wanted.needs(item):
            yield from self._prune(item)

    def _hand_over(self, item: Item) -> StepGenerator[None]:
        """It goes with the last playbook that drops it."""
        others = [asker for asker in item.askers if asker[:2] != (self._playbook, self._target)]
        self._items[item.key] = item._replace(askers=others)
        if self._removes:
            asker = next(asker for asker in others if not asker.dropped)
            yield Notice(f"{described(item)} stays for as long as {asker.playbook} asks for it on {asker.target}")

    def _on_another_node(self, item: Item) -> None:
        here = self._items.get(item._replace(path=os.uname().nodename).key)
        if not (here and here.is_wanted):
            self._left_over.append(described(item))
            self._notices.append(Notice(f"{described(item)} is left over on {item.path}; use --prune on that node"))

    def _prune(self, item: Item) -> StepGenerator[None]:
        removal, obstacle = yield from examine(self._view, item)
        user = user_of(self._view, item.path, self._dropped_paths) if removal and item.kind == claims.LINK else None
        if user:
            removal, obstacle = None, f"{user} needs it"
        if not self._removes and (removal or obstacle or item.kind == claims.EDITED_FILE):
            if removal:
                self._left_over.append(described(item))
                self._notices.append(Notice(f"{described(item)} is left over; --prune removes it"))
            return
        if removal:
            yield from self._remove(item, removal)
        elif obstacle:
            self._notices.append(Notice(f"{described(item)} stays, since {obstacle}"))
        self._items[item.key] = item._replace(ended=self._run)

    def _remove(self, item: Item, removal: Removal) -> StepGenerator[None]:
        start = yield from _StartRemoval(item)
        try:
            yield from removal()
        except (Failure, OSError):
            yield _EndRemoval(item, start)
            raise
        yield _EndRemoval(item, start)
        self._removed.append(described(item))

    def _report(self) -> StepGenerator[None]:
        notices = sorted(self._notices, key=lambda notice: not notice.attention)
        yield from notices[:_MAX_NOTICES]
        if len(notices) > _MAX_NOTICES:
            yield Notice(f"and {len(notices) - _MAX_NOTICES:,} more")


def _order(item: Item) -> Tuple[bool, int, bool, Key]:
    """Parts before their files, and what lies in a folder or behind a link before that."""
    return item.kind in claims.WHOLE_ENTRIES, -item.path.count("/"), item.kind in (claims.LINK, claims.FOLDER), item.key


class _StartRemoval(Action[int]):
    """What a task with no_log made is removed under no_log too. Gives the number of changes listed so far."""

    def __init__(self, item: Item) -> None:
        self._item = item

    def preview(self, context: PreviewContext) -> int:
        return self.apply(context)

    def apply(self, context: StepContext) -> int:
        context.recorder.is_hidden = self._item.hidden
        return len(context.report.changes)


class _EndRemoval(Action[None]):
    """Says in the report which part of a file went, or hides the change."""

    def __init__(self, item: Item, start: int) -> None:
        self._item, self._start = item, start

    def preview(self, context: PreviewContext) -> None:
        self.apply(context)

    def apply(self, context: StepContext) -> None:
        item, changes = self._item, context.report.changes
        for index in range(self._start, len(changes)):
            if item.hidden:
                changes[index] = Change("remove", described(item))
            elif item.kind in (*claims.FILE_PARTS, *claims.CRON_ENTRIES):
                changes[index] = Change("remove", described(item), diff=changes[index].diff)
            elif item.kind == claims.SCHEDULE and index == self._start:
                changes[index] = Change("remove", described(item))
