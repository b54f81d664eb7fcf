"""All the snapshots that an account can see of one env: its own, and the team's beside the env."""

import os
import time
from typing import Iterable, List, NamedTuple, Optional

from provision.agent.apply.actions import ReadContext
from provision.agent.envs.archive import open_file
from provision.agent.envs.diff import when
from provision.agent.envs.history import SHARED_ENDING, HistoryEntry, SharedHistory, SnapshotHistory
from provision.agent.envs.layout import names_in, written
from provision.agent.envs.model import SnapshotArchive
from provision.agent.failure import Failure, explain
from provision.agent.view import View

_CLOCK_SKEW_SECONDS = 3600


class StoredSnapshot(NamedTuple):
    history: SnapshotHistory
    entry: HistoryEntry

    @property
    def file(self) -> str:
        return self.history.file(self.entry)

    @property
    def owner(self) -> str:
        """Of the file, since anybody can write another's name into one."""
        return written(self.file)[0]


def stored_snapshots(path: str, store: Optional[str], context: ReadContext) -> List[StoredSnapshot]:
    """Oldest first, and the account's own last among those of one time. A `store` is the only place to look."""
    view, real = context.view, os.path.realpath(path)
    own = SnapshotHistory.of(path, store, view)
    known = _entries([own] if store else [SharedHistory(path, view), own], context)
    if not known:  # it may have been snapshotted under another name
        folder = os.path.dirname(real)
        names = [] if store else [name for name in names_in(folder) if name.endswith(SHARED_ENDING)]
        shared = [SharedHistory(os.path.join(folder, name[: -len(SHARED_ENDING)]), view) for name in names]
        known = _entries([*shared, *own.neighbours()], context)
        alike = {prefix for prefix in {one.entry.prefix for one in known} if _is_same(view, prefix, real)}
        known = [one for one in known if one.entry.prefix in alike]
    elif not any(one.history.is_shared for one in known):
        return known  # in the order taken, even if a clock was set back
    return sorted(known, key=lambda one: one.entry.time)


def _entries(histories: Iterable[SnapshotHistory], context: ReadContext) -> List[StoredSnapshot]:
    found = []
    for history in histories:
        entries = _believable(history, context) if history.is_shared else history.snapshots()
        found += [StoredSnapshot(history, entry) for entry in entries]
    return found


def _believable(history: SnapshotHistory, context: ReadContext) -> List[HistoryEntry]:
    """What a teammate wrote can neither hide the account's own snapshots, nor stay the latest for ever."""
    try:
        entries = history.snapshots()
    except (Failure, OSError) as error:
        reason = error.message if isinstance(error, Failure) else explain(error)
        context.report.warnings.append(f"the team's snapshots were left out: {reason}")
        return []
    return [entry._replace(check="") for entry in entries if 0 <= entry.time < time.time() + _CLOCK_SKEW_SECONDS]


def _is_same(view: View, recorded: str, real: str) -> bool:
    try:
        return view.is_same(recorded, real)
    except (OSError, ValueError):  # we may have no access to someone else's env
        return False


def as_used(stored: StoredSnapshot, reference: str, context: ReadContext) -> SnapshotArchive:
    """One of the team's comes without its check, so that nothing can run it, and with a word on whose it is."""
    archive = open_file(stored.file)
    if not stored.history.is_shared:
        return archive
    context.report.warnings.append(
        f"{reference} is {stored.owner}'s snapshot of {when(stored.entry.time)}, "
        f"from the team's history in {stored.history.folder}"
    )
    return archive._replace(snapshot=archive.snapshot._replace(check=None))
