import os
from typing import ClassVar, Optional, Sequence

from provision.agent.apply.actions import Action, StepContext, StopPreview
from provision.agent.apply.new_folder import NewFolder, lock_new_folder, require_empty
from provision.agent.envs.archive import open_sent
from provision.agent.envs.check import run_check
from provision.agent.envs.diff import SURROUNDINGS, differences
from provision.agent.envs.layout import Env
from provision.agent.envs.model import Snapshot, SnapshotArchive
from provision.agent.envs.references import LoadSnapshot, load
from provision.agent.envs.restore.phases import PackageSources, RestoreProgress, build, download, progress_of
from provision.agent.envs.restore.plan import gaps, make_plan
from provision.agent.failure import Failure
from provision.agent.fields import BOOL, PATH, TEXT, Choice, ListOf, default, optional, required
from provision.agent.module import Module
from provision.agent.modules._shared.env_arguments import REFERENCE, REFERENCE_HELP, STORE_HELP
from provision.agent.protocol import Result
from provision.agent.sources import FILES
from provision.agent.steps import Notice, StepGenerator, Steps
from provision.agent.system.heartbeat import TimedOut
from provision.agent.view import View


class EnvRestore(Module):
    """Build the env of a snapshot in a new prefix, and compare the new env with the snapshot.

    The new env gets its own git clones, under src/. Packages come from the snapshot file, the original env or a cache
    if their hashes match. Otherwise they come from their index. The task never writes over an env, and fails before it
    builds if anything is unavailable. Undo doesn't remove the new env.

    The result's `differences` lists how the new env differs from the snapshot. If there are any, the run exits with 3.
    `surroundings` lists the loaded modules and the variables that differ from the snapshot's. The result also has
    `check`.

    Example:
        - env_restore: {snapshot: $TEAM_WORK/conda/prod@last-good, to: $TEAM_WORK/conda/prod-fixed}
        - env_restore: {src: broken.snapshot, to: $SCRATCH/broken, phase: download}
    """

    exclusive: ClassVar[Sequence[Sequence[str]]] = [("snapshot", "src")]

    snapshot = optional(REFERENCE, f"What to restore: {REFERENCE_HELP}.")
    src = optional(FILES, "A snapshot file on the controller, in place of `snapshot`.")
    to = required(PATH, "The new prefix.")
    pristine = default(
        BOOL,
        False,
        "Leave the packages' files as packaged, even if the snapshot has them edited, removed or with other modes.",
    )
    phase = default(
        Choice("all", "download", "build"),
        "all",
        "Which part to do. `download` needs the network. After it, `build` can run on any node, and needs only `to`.",
    )
    find_links = optional(
        ListOf(PATH), "Folders to search for conda archives and wheels that can no longer be downloaded."
    )
    executable = optional(PATH, "The micromamba, mamba or conda to use. The default is the first on the PATH.")
    check_with = optional(
        TEXT, "A shell command to try in the new env. If it fails, that is reported and the task succeeds."
    )
    store = optional(PATH, STORE_HELP)

    def run(self, view: View) -> Steps:
        prefix = view.resolve(self.to, to_write=True)
        if self.phase != "build":
            archive = yield from self._archive()
            if not self._has_started(view, prefix, archive.snapshot):
                yield from self._download(view, prefix, archive)
        progress = progress_of(prefix)
        if self.phase == "download" or (progress and progress.finished):
            return _empty_result(bool(progress and progress.finished))
        yield StopPreview("restore:", "build", prefix, preview=_empty_result(False))
        if progress:
            yield from lock_new_folder(view, prefix)
        progress = progress_of(prefix)
        if progress is None:
            raise Failure(f"no restore was started in {self.to}; run the download phase first")
        if progress.finished:
            return _empty_result(True)
        return (yield from _BuildPhase(prefix, progress, self.store, self.check_with))

    def _archive(self) -> StepGenerator[SnapshotArchive]:
        if self.snapshot:
            return (yield from LoadSnapshot(self.snapshot, self.store))
        if self.src is None:
            raise Failure("one of the following is required: snapshot, src")
        return open_sent(self.src)

    def _has_started(self, view: View, prefix: str, snapshot: Snapshot) -> bool:
        progress = progress_of(prefix)
        if progress and progress.is_of(snapshot, self.pristine):
            return True
        require_empty(view, self.to, "a restore of this snapshot, and restore never writes over anything")
        for original in (snapshot.prefix, *(clone.path for clone in snapshot.clones)):
            if os.path.exists(original) and view.contains(original, prefix) and not view.is_same(original, prefix):
                raise Failure(f"{self.to} is inside {original}, which must not be changed; choose another path")
        return False

    def _download(self, view: View, prefix: str, archive: SnapshotArchive) -> StepGenerator[None]:
        yield from lock_new_folder(view, self.to)
        if self._has_started(view, prefix, archive.snapshot):
            return
        for gap in gaps(make_plan(archive, self.pristine)):
            yield Notice(gap)
        sources = PackageSources(self.executable, [view.resolve(folder) for folder in self.find_links or []])
        yield StopPreview("restore:", "download", prefix, preview=_empty_result(False))
        with (yield from NewFolder(prefix)):
            yield _DownloadPhase(archive, prefix, self.pristine, sources)


class _DownloadPhase(Action[None]):
    def __init__(self, archive: SnapshotArchive, prefix: str, pristine: bool, sources: PackageSources) -> None:
        self.archive, self.prefix, self.pristine, self.sources = archive, prefix, pristine, sources
        self.irreversible: str = f"download a snapshot into {prefix}"

    def apply(self, context: StepContext) -> None:
        download(self.archive, self.prefix, self.pristine, self.sources, context)
        context.report.add("run", self.irreversible)


class _BuildPhase(Action[Result]):
    def __init__(self, prefix: str, progress: RestoreProgress, store: Optional[str], check_with: Optional[str]) -> None:
        self.prefix, self.progress, self.store, self.check_with = prefix, progress, store, check_with
        self.irreversible: str = f"build the env {prefix}"

    def apply(self, context: StepContext) -> Result:
        prefix = self.prefix
        context.report.add("run", self.irreversible)
        try:
            wanted = build(prefix, self.progress, context)
        except (Failure, TimedOut) as failure:
            message = f"{failure.message}\n{prefix} is unfinished: restore again to continue, or remove it"
            raise Failure(message, **failure.fields) from None
        made = load(prefix, self.store, context).snapshot
        found = differences(wanted, made)
        own = [dict(one._asdict()) for one in found if one.kind not in SURROUNDINGS]
        if own:
            context.report.attention.append(f"{prefix} differs from the snapshot in {len(own):,} way(s)")
        check = run_check(Env(prefix), self.check_with, made.python.problem, context) if self.check_with else None
        return {
            "finished": True,
            "differences": own,
            "surroundings": [dict(one._asdict()) for one in found if one.kind in SURROUNDINGS],
            "check": check and dict(check._asdict()),
        }


def _empty_result(finished: bool) -> Result:
    return {"finished": finished, "differences": [], "surroundings": [], "check": None}
