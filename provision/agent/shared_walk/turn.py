"""Decides whether this account walks an area tonight, waits for a teammate's walk, or takes its list from one."""

import os
import time
from typing import IO, List, NamedTuple, Optional, Set

from provision.agent.apply.actions import ReadContext
from provision.agent.schedules.status_dir import opened_folder
from provision.agent.shared_walk.area import WALK_SUFFIX, SharedArea
from provision.agent.shared_walk.claim import WalkClaim
from provision.agent.shared_walk.owner_lists import OwnerList
from provision.agent.shared_walk.published import CLOCK_SKEW_SECONDS, USEFUL_SECONDS, Refused, list_files, read_file
from provision.agent.shared_walk.reliance import NEEDS_SECOND_WALK, WANTS_SECOND_WALK, Reliance
from provision.agent.shared_walk.walk_file import WalkFile, WalkHeader
from provision.agent.view import user_name

_FRESH_SECONDS = 12 * 3600
_MAX_WALKS = 4
_LONGEST_PAUSE = 15


class Patience(NamedTuple):
    wait_seconds: float  # for a teammate's walk
    own_walk_days: int  # 0 for never


class PublishedWalk(NamedTuple):
    file: str
    walker: str
    header: WalkHeader
    mine: OwnerList


class Turn(NamedTuple):
    walks_itself: bool
    usable: List[PublishedWalk] = []  # noqa: RUF012 - newest first; their lists may all have been acted on
    unused: List[PublishedWalk] = []  # noqa: RUF012
    waited_for: List[str] = []  # noqa: RUF012 - who is still walking


class TurnTaker:
    def __init__(self, area: SharedArea, reliance: Reliance, patience: Patience, context: ReadContext) -> None:
        self._area, self._reliance, self._patience, self._heartbeat = area, reliance, patience, context.heartbeat
        self._me = user_name(os.geteuid())
        self.refused: List[Refused] = []

    def without_waiting(self) -> Turn:
        usable = self._usable_walks()
        # A job runs once a night, so a walk that it has acted on is an earlier night's.
        unused = [walk for walk in usable if walk.header.started != self._reliance.walks.get(walk.walker)]
        is_fresh = any(time.time() - walk.header.ended < _FRESH_SECONDS for walk in unused)
        return Turn(not is_fresh or self._is_overdue(unused, WANTS_SECOND_WALK), usable, unused)

    def wait(self, claim: WalkClaim) -> Turn:
        """If the account walks itself, it holds the claim on return."""
        deadline, pause = time.monotonic() + self._patience.wait_seconds, 0.1
        first: Optional[Set[str]] = None
        while True:
            turn = self.without_waiting()
            walkers = claim.take(set()) if turn.walks_itself else set()
            if not walkers:
                # The last walker may have published just before it let go.
                return self.without_waiting() if turn.walks_itself else turn
            first = walkers if first is None else first
            if time.monotonic() >= deadline and pause > 0.1:  # after one pause, as both may have stepped back
                return self._after_waiting(turn, claim, first, walkers)
            self._heartbeat.show(f"waiting for the walk by {', '.join(sorted(walkers))}")
            self._heartbeat.sleep(pause * (1 + os.urandom(1)[0] / 128), self._area.root.path)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _after_waiting(self, turn: Turn, claim: WalkClaim, first: Set[str], walkers: Set[str]) -> Turn:
        """A walk that takes hours must not set everybody walking, and a claim that leads nowhere must not stop them."""
        if self._is_overdue(turn.unused, NEEDS_SECOND_WALK):
            claim.take(walkers)
            return turn
        if not turn.usable or self._is_overdue(turn.unused, WANTS_SECOND_WALK):
            walkers = claim.take(first)  # one of those who wait takes over
        return turn._replace(walks_itself=not walkers, waited_for=sorted(walkers))

    def _is_overdue(self, unused: List[PublishedWalk], seconds: float) -> bool:
        me, now = self._me, time.time()
        reliance = self._reliance.with_walks({walk.walker: walk.header.started for walk in unused}, me)
        is_own_due = reliance.is_own_walk_due(me, now, self._patience.own_walk_days)
        return is_own_due or reliance.unconfirmed_for(me, now) > seconds

    def _usable_walks(self) -> List[PublishedWalk]:
        area, now = self._area, time.time()
        found: List[PublishedWalk] = []

        def read(file: IO[bytes]) -> Optional[PublishedWalk]:
            walk = WalkFile(file)
            header = walk.header
            is_ours = (header.key, header.rules, header.inode) == (area.key, area.rules, area.root.inode)
            if not is_ours or not -CLOCK_SKEW_SECONDS < now - header.ended < USEFUL_SECONDS:
                return None
            walk.usage()  # the tasks that follow count on it
            return PublishedWalk("", walk.walker, header, walk.work_of(self._me))

        with opened_folder(area.status_dir) as folder:
            for file in list_files(folder, area.key):
                self._heartbeat.checkpoint(area.status_dir)
                is_wanted = file.suffix == WALK_SUFFIX and len(found) < _MAX_WALKS
                walk = read_file(folder, file, read, self.refused) if is_wanted else None
                found += [walk._replace(file=file.name)] if walk else []
        return sorted(found, key=lambda walk: -walk.header.ended)
