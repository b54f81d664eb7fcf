"""Takes a snapshot, runs its check, and adds it to the env's history."""

from typing import NamedTuple, Optional, Tuple

from provision.agent.apply.actions import Action, PreviewContext, ReadContext, StepContext
from provision.agent.envs.capture import capture
from provision.agent.envs.check import run_check
from provision.agent.envs.hashes import Hashes
from provision.agent.envs.history import History
from provision.agent.envs.layout import Env
from provision.agent.envs.model import Archive
from provision.agent.envs.packages import Packages
from provision.agent.envs.references import open_env
from provision.agent.failure import explain


class Taken(NamedTuple):
    archive: Archive
    file: str
    good: Optional[bool]


class TakeSnapshot(Action[Taken]):
    """A preview runs no check. Without `must_store`, a history that can't be written is only a warning."""

    def __init__(
        self, name: str, store: Optional[str], check: Optional[str], keep: Optional[int], must_store: bool = True
    ) -> None:
        self.name, self.store, self.check, self.keep, self.must_store = name, store, check, keep, must_store

    def preview(self, context: PreviewContext) -> Taken:
        _, history, _, archive = self._capture(context)
        stored = history.plan(context.report, archive, self.keep).latest
        return Taken(archive, history.file(stored), stored.good)

    def apply(self, context: StepContext) -> Taken:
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
            return Taken(archive, "", None)
        return Taken(archive, history.file(stored), stored.good)

    def _capture(self, context: ReadContext) -> Tuple[Env, History, Hashes, Archive]:
        env = open_env(self.name, context)
        history = History.of(env.name, self.store, context.view)
        hashes = history.hashes(context.heartbeat)
        return env, history, hashes, capture(Packages(env), hashes, context)
