"""Packing many clones at once, and the result."""

import concurrent.futures
import os
import sys
import threading
from typing import Callable, List, NamedTuple, Optional

from provision.agent.apply.actions import Action, PreviewContext, ReadContext, StepContext
from provision.agent.failure import Failure, explain
from provision.agent.protocol import Result
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.git.trust import require_no_redirect
from provision.agent.tools.walk.limits import NICENESS, WalkLimits, cores, worker_count
from provision.agent.upkeep.amounts import size_text
from provision.agent.upkeep.git_clones import CloneHints, CloneState, FoundClone, by_repository, find_checkouts
from provision.agent.upkeep.git_pack import GcRunning, Packer
from provision.agent.view import user_name

_Pack = Callable[[Packer], Optional[CloneState]]


class _PackOutcome(NamedTuple):
    path: str
    before: Optional[CloneState] = None
    after: Optional[CloneState] = None  # None if it would be packed, in a preview
    skipped: str = ""
    error: str = ""

    @property
    def is_collected(self) -> bool:
        before, after = self.before, self.after
        if before is None or after is None:
            return before is not None
        has_same_size = (before.bytes, before.inodes) == (after.bytes, after.inodes)
        return not has_same_size or before.pack_files.keys() != after.pack_files.keys()


class PackClones(Action[Result]):
    """Every clone of ours under `root` is packed."""

    def __init__(self, root: str, depth: int, prune: bool, pace: WalkLimits, hints: Optional[CloneHints]) -> None:
        self.root, self.depth, self.prune, self.pace, self.hints = root, depth, prune, pace, hints

    def preview(self, context: PreviewContext) -> Result:
        return self._collect(context, lambda packer: None)

    def apply(self, context: StepContext) -> Result:
        recorded = threading.Lock()

        def pack(packer: Packer) -> CloneState:
            if recorded.acquire(blocking=False):  # undo lists it only if a clone was packed, and only once
                context.recorder.running(f"git gc in {self.root}")
            if sys.platform == "linux":  # where it holds for this thread and its children alone
                os.nice(max(0, NICENESS - os.nice(0)))
            return packer.pack()

        return self._collect(context, pack)

    def _collect(self, context: ReadContext, pack: _Pack) -> Result:
        view, clones, outcomes = context.view, [], []
        checkouts = find_checkouts(view, self.root, self.depth, context.heartbeat, self.hints)
        for first, *_ in by_repository(view, checkouts):
            try:
                if first.clone and first.clone.owner == os.geteuid():
                    require_no_redirect(view, first.clone, first.path)
                clones.append(first)
            except Failure as failure:
                outcomes.append(_PackOutcome(first.path, skipped=failure.message))
        outcomes = sorted(
            [*outcomes, *_PackingPool(self, context, len(clones), pack).run(clones)], key=lambda one: one.path
        )
        measured = [outcome for outcome in outcomes if outcome.before]
        result: Result = {
            "path": self.root,
            "clones": len(measured),
            "collected": [outcome.path for outcome in outcomes if outcome.is_collected],
            "skipped": [{"path": outcome.path, "reason": outcome.skipped} for outcome in outcomes if outcome.skipped],
        }
        for moment in ("before", "after"):
            states = [getattr(outcome, moment) for outcome in measured]
            for unit in ("bytes", "inodes"):
                result[f"{unit}_{moment}"] = sum(getattr(one, unit) for one in states) if all(states) else None
        errors = [f"{outcome.path}: {outcome.error}" for outcome in outcomes if outcome.error]
        if errors:
            raise Failure("\n".join(errors[:20] + ([f"and {len(errors) - 20} more"] if errors[20:] else [])), **result)
        return result


class _PackingPool:
    def __init__(self, step: PackClones, context: ReadContext, count: int, pack: _Pack) -> None:
        self._step, self._context, self._pack = step, context, pack
        self._at_once = max(1, min(count, worker_count(step.pace)))
        self._threads = max(1, min(cores(), worker_count(step.pace)) // self._at_once)
        self._heartbeat = Heartbeat()  # cancelling it stops all the threads

    def run(self, clones: List[FoundClone]) -> List[_PackOutcome]:
        heartbeat, ticks = self._context.heartbeat, -1
        with concurrent.futures.ThreadPoolExecutor(self._at_once) as pool:
            futures = [pool.submit(self._collect, found) for found in clones]
            try:
                while True:
                    waiting = concurrent.futures.wait(futures, 0.25).not_done
                    if not waiting:
                        return [future.result() for future in futures]
                    if ticks != self._heartbeat.ticks or heartbeat.cancelled:
                        ticks = self._heartbeat.ticks
                        heartbeat.checkpoint(self._step.root)
                    heartbeat.show(f"{len(futures) - len(waiting):,} of {len(futures):,} clones")
            finally:
                self._heartbeat.cancelled = True
                for future in futures:
                    if future.done() and not future.exception():
                        self._report(future.result())

    def _report(self, outcome: _PackOutcome) -> None:
        before, after = outcome.before, outcome.after
        if before and outcome.is_collected:
            won = ""
            if after:
                sizes = f"{size_text(before.bytes)} -> {size_text(after.bytes)}"
                won = f"({before.inodes:,} -> {after.inodes:,} inodes, {sizes})"
            self._context.report.add("run", f"git gc in {outcome.path}", won)

    def _collect(self, found: FoundClone) -> _PackOutcome:
        path, clone = found
        self._heartbeat.checkpoint(path)
        if clone is None:
            return _PackOutcome(path, skipped="this account can't read it")
        if clone.owner != os.geteuid():
            return _PackOutcome(path, skipped=f"it belongs to {user_name(clone.owner)}")
        try:
            packer = Packer(clone, self._step.prune, self._threads, self._context.view.environment, self._heartbeat)
            obstacle = packer.obstacle()
            if obstacle:
                return _PackOutcome(path, skipped=obstacle)
            if not packer.has_gain():
                return _PackOutcome(path, packer.before, packer.before)
            return _PackOutcome(path, packer.before, self._pack(packer))
        except GcRunning as busy:
            return _PackOutcome(path, skipped=busy.message)
        except (Failure, OSError) as error:
            return _PackOutcome(path, error=error.message if isinstance(error, Failure) else explain(error))
