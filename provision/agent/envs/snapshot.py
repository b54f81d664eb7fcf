"""Takes a snapshot, runs its check, and adds it to the env's history."""

from typing import NamedTuple, Optional

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.envs.check import run_check
from provision.agent.envs.model import SnapshotArchive
from provision.agent.envs.references import LiveEnv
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
        live = LiveEnv(self.name, self.store, context)
        stored = live.history.plan(context.report, live.archive, self.keep).latest
        return TakenSnapshot(live.archive, live.history.file(stored), stored.good)

    def apply(self, context: StepContext) -> TakenSnapshot:
        live = LiveEnv(self.name, self.store, context)
        archive = live.archive
        if self.check:
            checked = run_check(live.packages.env, self.check, archive.snapshot.python.problem, context)
            archive = archive._replace(snapshot=archive.snapshot._replace(check=checked))
        try:
            stored = live.history.add(context, archive, live.hashes, self.keep)
        except OSError as error:
            if self.must_store:
                raise
            context.report.warnings.append(f"the snapshot is not in the target's history: {explain(error)}")
            return TakenSnapshot(archive, "", None)
        return TakenSnapshot(archive, live.history.file(stored), stored.good)
