"""A permission sync that takes part in the team's one walk of an area."""

import contextlib
import os
import time
from typing import Callable, Dict, List, Optional, Sequence

from provision.agent.apply.actions import Action, PreviewContext, ReadContext, StepContext
from provision.agent.failure import Failure, explain
from provision.agent.filesystem import is_within
from provision.agent.protocol import Result
from provision.agent.schedules.status_dir import make_shared_folder
from provision.agent.shared_walk.area import WALK_SUFFIX, SharedArea, answers, shared_area
from provision.agent.shared_walk.claim import WalkClaim
from provision.agent.shared_walk.list_sync import ListSync
from provision.agent.shared_walk.owner_lists import merged
from provision.agent.shared_walk.published import own_history
from provision.agent.shared_walk.reliance import Reliance, load_reliance, save_reliance, used_in_run
from provision.agent.shared_walk.team_walk import TeamWalk
from provision.agent.shared_walk.turn import Patience, Turn, TurnTaker
from provision.agent.shared_walk.walk_file import WalkHeader
from provision.agent.upkeep.perms_sync import SyncPerms
from provision.agent.upkeep.usage import below
from provision.agent.view import user_name

_Run = Callable[[SyncPerms], Result]


class SharedSync(Action[Result]):
    """Whatever keeps it from taking part, it syncs the whole area by itself."""

    def __init__(
        self, sync: SyncPerms, status_dir: str, measured: Sequence[str], depth: int, patience: Patience
    ) -> None:
        self._sync, self._status_dir, self._patience = sync, status_dir, patience
        self._measured, self._depth, self._me = measured, depth, user_name(os.geteuid())

    def preview(self, context: PreviewContext) -> Result:
        if context.settings.is_job:  # one that holds back its changes must not cost a walk of its own every night
            return self._take_part(context, lambda sync: sync.preview(context))
        turn = Turn(True)
        with contextlib.suppress(Failure, OSError):
            area = self._area(context)
            reliance = load_reliance(context.view, area, time.time())
            turn = TurnTaker(area, reliance, self._patience, context).without_waiting()
        if turn.walks_itself:
            return self._sync.preview(context)
        return self._from_lists(turn, lambda sync: sync.preview(context))

    def apply(self, context: StepContext) -> Result:
        return self._take_part(context, lambda sync: sync.apply(context))

    def _area(self, context: ReadContext) -> SharedArea:
        view, sync = context.view, self._sync
        if not answers(os.path.dirname(os.path.join(view.folder, self._status_dir)), context.heartbeat):
            raise Failure(f"the filesystem of {self._status_dir} does not answer")
        return shared_area(view, sync.roots[0], self._status_dir, sync.policy, sync.all_links)

    def _take_part(self, context: ReadContext, run: _Run) -> Result:
        view, report = context.view, context.report
        with contextlib.ExitStack() as held:
            try:
                area = self._area(context)
                reliance = load_reliance(view, area, time.time())._replace(run="", files=[])
                save_reliance(view, reliance)  # without it, a forged list would be believed for ever
                make_shared_folder(area.status_dir)
                waited = sum(other.waited for other in used_in_run(view, context.settings.run))
                patience = self._patience._replace(wait_seconds=self._patience.wait_seconds - waited)
                claim, taker = WalkClaim(area, context.heartbeat), TurnTaker(area, reliance, patience, context)
                held.callback(claim.release)
                started = time.monotonic()
                turn = taker.wait(claim)
                reliance = reliance._replace(waited=time.monotonic() - started)
            except (Failure, OSError) as error:
                reason = error.message if isinstance(error, Failure) else explain(error)
                report.warnings.append(f"the walk of {self._sync.roots[0].path} is not shared with the team: {reason}")
                held.close()
                return run(self._sync)
            for file, owner, reason in taker.refused:
                text = f"{owner}'s {file} in the status folder is ignored: {reason}"
                if turn.walks_itself:
                    report.attention.append(f"{text}; this account walked the area itself")
                else:
                    report.warnings.append(text)
            if turn.walks_itself:
                return self._walk(area, reliance, context, run)
        with contextlib.suppress(OSError):
            report.warnings += filter(None, [own_history(area)[1]])
        files = [walk.file for walk in turn.unused or turn.usable]
        self._remember(reliance, {}, files, context)
        if not turn.unused:
            return {
                "skipped": True,
                "msg": f"{', '.join(turn.waited_for)} is still walking {area.root.path}; the next run takes the list",
            }
        result = self._from_lists(turn, run)
        self._remember(reliance, {walk.walker: walk.header.started for walk in turn.unused}, files, context)
        return result

    def _walk(self, area: SharedArea, reliance: Reliance, context: ReadContext, run: _Run) -> Result:
        view, root = context.view, area.root.path
        paths = [view.resolve(path) for path in self._measured if answers(path, context.heartbeat)]
        walk = TeamWalk(self._sync, area, [below(path, root) for path in paths if is_within(path, root)], self._depth)
        try:
            result = run(walk)
        finally:
            if walk.header:  # also after a change was refused
                files = [area.own_file(WALK_SUFFIX)] if walk.is_published else None
                self._remember(reliance, {self._me: walk.header.started}, files, context)
        assert walk.header
        return {**result, "walk": _about(self._me, walk.header, False)}

    def _from_lists(self, turn: Turn, run: _Run) -> Result:
        result = run(ListSync(self._sync, merged([walk.mine for walk in turn.unused])))
        return {**result, "walk": _about(turn.unused[0].walker, turn.unused[0].header, True)}

    def _remember(
        self, reliance: Reliance, walks: Dict[str, float], files: Optional[List[str]], context: ReadContext
    ) -> None:
        """Without `files`, this run's other tasks look for themselves."""
        this_run = reliance if files is None else reliance._replace(run=context.settings.run, files=files)
        with contextlib.suppress(OSError):  # the older record only brings the next walk forward
            save_reliance(context.view, this_run.with_walks(walks, self._me))


def _about(walker: str, header: WalkHeader, is_from_list: bool) -> Result:
    return {"by": walker, "time": header.ended, "scanned": header.scanned, "from_list": is_from_list}
