"""Takes a snapshot, runs its check, and adds it to the env's history."""

from typing import NamedTuple, Optional, Tuple

from provision.agent.apply.actions import Action, PreviewContext, ReadContext, StepContext
from provision.agent.envs.capture import capture
from provision.agent.envs.check import run_check
from provision.agent.envs.hashes import HashCache
from provision.agent.envs.history import SnapshotHistory
from provision.agent.envs.layout import Env
from provision.agent.envs.model import SnapshotArchive
from provision.agent.envs.packages import InstalledPackages
from provision.agent.envs.references import open_env
from provision.agent.failure import explain


class TakenSnapshot(NamedTuple):
    archive: SnapshotArchive
    file: str
    good: Optional[bool]


class TakeSnapshot(Action[TakenSnapshot]):
    """A preview runs no check. Without `must_store`, a history that can't be written is only a warning."""

    def __init__(
        self, name: str, store: Optional[str], check: Optional[str], keep: Optional[int], must_store: bool = True
    ) -> None:
        self.name, self.store, self.check, self.keep, self.must_store = name, store, check, keep, must_store

    def preview(self, context: PreviewContext) -> TakenSnapshot:
        _, history, _, archive = self._capture(context)
        stored = history.plan(context.report, archive, self.keep).latest
        return TakenSnapshot(archive, history.file(stored), stored.good)

    def apply(self, context: StepContext) -> TakenSnapshot:
        env, history, hashes, archive = self._capture(context)
        if self.check:
            checked = run_check(env, self.check, archive.snapshot.python.problem, context)
            archive = archive._replace(snapshot=archive.snapshot._replace(check=checked))
        try:
            stored = history.add(context, archive, hashes, self.keep)
        except OSError as error:
            if self.must_store:
                raise
            context.report.warnings.append(f"the snapshot is not in the target's history: {explain(error)}")
            return TakenSnapshot(archive, "", None)
        return TakenSnapshot(archive, history.file(stored), stored.good)

    def _capture(self, context: ReadContext) -> Tuple[Env, SnapshotHistory, HashCache, SnapshotArchive]:
        env = open_env(self.name, context)
        history = SnapshotHistory.of(env.name, self.store, context.view)
        hashes = history.hashes(context.heartbeat)
        return env, history, hashes, capture(InstalledPackages(env), hashes, context)
