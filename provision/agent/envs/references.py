"""From what a person types (a prefix, PREFIX@last-good, PREFIX@DATE or a file on the target) to a snapshot."""

import datetime
import os
from typing import Optional

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.envs.archive import open_file
from provision.agent.envs.capture import capture
from provision.agent.envs.earlier_state import earlier_state
from provision.agent.envs.history import SnapshotHistory
from provision.agent.envs.layout import Env, kind_of
from provision.agent.envs.model import CONDA, SnapshotArchive
from provision.agent.envs.packages import InstalledPackages
from provision.agent.envs.revisions import LAST_GOOD, end_of, split
from provision.agent.envs.stored import StoredSnapshot, as_used, stored_snapshots
from provision.agent.failure import Failure
from provision.agent.filesystem import FILE


class _NoSnapshot(Failure):
    pass


def open_env(name: str, context: ReadContext) -> Env:
    path = os.path.join(context.view.folder, name)
    if context.view.entry(path) is None or not os.path.exists(path):
        hint = f"after @ comes {LAST_GOOD} or a date such as 2030-01-31" if "@" in os.path.basename(name) else ""
        hint = hint or (f"a relative path starts at {context.view.folder}" if path != name else "check the path")
        raise Failure(f"there is no env at {path} on {os.uname().nodename}; {hint}")
    return Env(path)


class LiveEnv:
    """An env as it is now. The hashes in its history save reading the files that have not changed."""

    def __init__(
        self, name: str, store: Optional[str], context: ReadContext, packages: Optional[InstalledPackages] = None
    ) -> None:
        self.packages, self.store = packages or InstalledPackages(open_env(name, context)), store
        self.history = SnapshotHistory.of(self.packages.env.name, store, context.view)
        self.hashes = self.history.hashes(context.heartbeat)
        self.archive = capture(self.packages, self.hashes, context)


def load(reference: str, store: Optional[str], context: ReadContext) -> SnapshotArchive:
    name, revision = split(reference)
    path = os.path.join(context.view.folder, name)
    if revision:
        try:
            return as_used(_stored_file(path, revision, store, context), reference, context)
        except _NoSnapshot:
            earlier = _from_conda_history(name, revision, store, context)
            if earlier is None:
                raise
            return earlier
    if context.view.kind(path) == FILE and os.path.isfile(path):
        return open_file(path)
    return LiveEnv(name, store, context).archive


def _from_conda_history(name: str, date: str, store: Optional[str], context: ReadContext) -> Optional[SnapshotArchive]:
    if date == LAST_GOOD or kind_of(os.path.join(context.view.folder, name)) != CONDA:
        return None
    now, caches = LiveEnv(name, store, context).archive, context.view.environment.get("CONDA_PKGS_DIRS", "").split(",")
    earlier = earlier_state(now.snapshot, end_of(date), caches)
    return earlier and now._replace(snapshot=earlier)


class LoadSnapshot(Read[SnapshotArchive]):
    def __init__(self, reference: str, store: Optional[str]) -> None:
        self.reference, self.store = reference, store

    def read(self, context: ReadContext) -> SnapshotArchive:
        return load(self.reference, self.store, context)


def _stored_file(path: str, revision: str, store: Optional[str], context: ReadContext) -> StoredSnapshot:
    known = stored_snapshots(path, store, context)
    if not known:
        history = SnapshotHistory.of(path, store, context.view)
        raise _NoSnapshot(
            f"there is no snapshot of {path} in {os.path.dirname(history.folder)}; "
            "take one with `provision env snapshot`, or name the store that holds them"
        )
    fitting = [pair for pair in known if (pair[1].good if revision == LAST_GOOD else pair[1].time <= end_of(revision))]
    if fitting:
        return fitting[-1]
    oldest = f"the oldest is of {datetime.datetime.fromtimestamp(known[0][1].time):%Y-%m-%dT%H:%M:%S}"
    if revision == LAST_GOOD:
        raise Failure(f"no snapshot of {path} has passed a check; choose one by date ({oldest})")
    raise _NoSnapshot(f"there is no snapshot of {path} as early as {revision}; {oldest}")
