"""Brings the prune record up to date with what one run asked for."""

from typing import Dict, List, Optional, Set

from provision.agent.journal import claims
from provision.agent.prune.asked import Asked, RunOfPlaybook
from provision.agent.prune.from_journal import RunStates, UnrecordedWork
from provision.agent.prune.record import MAX_ITEMS, Asker, Item, Items, Key, key_of
from provision.agent.view import View

_MAX_DIGESTS = 8


class RecordUpdate:
    def __init__(self, view: View, run: RunOfPlaybook) -> None:
        self._run = run
        self._undecided: Dict[str, Set[str]] = {}  # by each of a task's marks, all of them
        for marks in run.undecided:
            for mark in marks:
                self._undecided.setdefault(mark, set()).update(marks)
        self._states, self._unrecorded = RunStates(view), UnrecordedWork(view, run.playbook, run.run)
        self.is_full = False

    def applied_to(self, old: Items) -> Items:
        items = dict(old)
        for key, item in old.items():
            if item.ended and self._states.is_undone(item.ended):
                items[key] = item._replace(ended="")
            elif item.ended and not self._states.is_kept(item.ended):
                del items[key]
        tasks: Dict[Key, Set[str]] = {}
        for asked in self._run.asked:
            key = key_of(*asked.claim[:4])
            if key not in items and len(items) >= MAX_ITEMS:
                self.is_full = True
            elif key in items or not asked.exempt:
                items[key] = self._claimed(items, key, asked)
                tasks.setdefault(key, set()).update(asked.tasks)
        updated = (self._with_askers(item, tasks.get(key)) for key, item in items.items())
        return {item.key: item for item in updated if item.askers}

    def _claimed(self, items: Items, key: Key, asked: Asked) -> Item:
        claim, item = asked.claim, items.get(key)
        if item is None or item.ended:
            # After a prune, the same thing at the same place is the user's own.
            origin = None if item or claim.made else self._unrecorded.origin(claim)
            digests = [origin.digest] if origin and origin.digest and claim.kind == claims.FILE else []
            item = Item(claim.kind, claim.path, claim.name, digests, [], origin.run if origin else "")
        if claim.made:
            item = item._replace(made=self._run.run, digests=[])
        elif claim.replaces and not item.made:
            replaced = items.get(key_of(claim.kind, claim.path, claim.name, claim.replaces))
            item = item._replace(made=replaced.made if replaced and not replaced.ended else "")
        if claim.digest and claim.digest not in item.digests:
            item = item._replace(digests=[*item.digests, claim.digest][-_MAX_DIGESTS:])
        return item._replace(made="" if asked.exempt else item.made, hidden=item.hidden or asked.hidden)

    def _with_askers(self, item: Item, tasks: Optional[Set[str]]) -> Item:
        run = self._run
        own = next((asker for asker in item.askers if asker[:2] == (run.playbook, run.target)), None)
        if item.ended or (tasks is None and not (own and run.is_complete)):
            return item
        askers = [asker for asker in item.askers if asker is not own]
        # With their present marks, so that a task can be renamed in one run and edited in the next.
        undecided = {new for old in (own.tasks if own else []) for new in self._undecided.get(old, ())}
        if tasks is not None:
            askers.append(Asker(run.playbook, run.target, sorted(tasks | undecided)))
        elif own and undecided:
            askers.append(Asker(run.playbook, run.target, sorted(undecided.union(own.tasks))))
        elif own and item.made:
            askers.append(own._replace(dropped=True))
        return item._replace(askers=sorted(askers))


def dropped_by(items: Items, playbook: str, target: str) -> List[Item]:
    live = (item for item in items.values() if not item.ended)
    return [item for item in live if any(one.dropped and one[:2] == (playbook, target) for one in item.askers)]
