"""An env's snapshots as `provision env history` shows them."""

import datetime
from typing import Dict, List, NamedTuple, Optional, Tuple

from provision.agent.apply.actions import ReadContext
from provision.agent.envs.archive import open_file
from provision.agent.envs.diff import Difference, differences
from provision.agent.envs.model import Snapshot
from provision.agent.envs.revisions import LAST_GOOD
from provision.agent.envs.stored import StoredSnapshot
from provision.agent.failure import Failure, explain


class ListedSnapshot(NamedTuple):
    time: int
    by: str
    good: Optional[bool]  # None if no check decided it
    prefix: str
    places: List[str]  # private, shared or store
    file: str
    revisions: List[str]  # what to write after the @; none if a later one has the same second
    changes: Optional[List[Difference]]  # from the one before; None for the first, and if it can't be read
    problem: str


def listing(known: List[StoredSnapshot], own_place: str, context: ReadContext) -> List[ListedSnapshot]:
    """Oldest first. One that is in both histories is listed once. Only two snapshots are in memory at a time."""
    copies: Dict[Tuple[int, str, Optional[bool]], List[StoredSnapshot]] = {}
    for stored in known:
        copies.setdefault((stored.entry.time, stored.entry.fingerprint, stored.entry.good), []).append(stored)
    by_second = {stored.entry.time: stored for stored in known}
    last_good = [stored for stored in known if stored.entry.good][-1:]
    listed: List[ListedSnapshot] = []
    before: Optional[Snapshot] = None
    for same in sorted(copies.values(), key=lambda same: same[0].entry.time):
        stored, entry = same[-1], same[-1].entry
        context.heartbeat.checkpoint(stored.file)
        changes, problem = None, ""
        try:
            snapshot = open_file(stored.file).snapshot
            changes, before = before and differences(before, snapshot), snapshot
        except (Failure, OSError) as error:
            problem = error.message if isinstance(error, Failure) else explain(error)
        date = f"{datetime.datetime.fromtimestamp(entry.time):%Y-%m-%dT%H:%M:%S}"
        revisions = [date] * (by_second[entry.time] in same) + [LAST_GOOD for one in last_good if one in same]
        places = sorted({"shared" if one.history.is_shared else own_place for one in same})
        listed.append(
            ListedSnapshot(
                entry.time, stored.owner, entry.good, entry.prefix, places, stored.file, revisions, changes, problem
            )
        )
    return listed
