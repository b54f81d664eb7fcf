import contextlib
from typing import Dict, Iterator

from provision.agent.apply.actions import Action, StepContext, StopPreview
from provision.agent.apply.new_folder import lock_new_folder
from provision.agent.envs.bisect.changes import BAD, GOOD
from provision.agent.envs.bisect.scratch import Scratch, scratch_folder
from provision.agent.envs.bisect.trials import Trials, outside_changes
from provision.agent.envs.bisect.verdict import sentences
from provision.agent.envs.check import last_check
from provision.agent.envs.diff import OUTSIDE, differences
from provision.agent.envs.model import SnapshotArchive
from provision.agent.envs.references import LoadSnapshot
from provision.agent.envs.restore.phases import PackageSources
from provision.agent.envs.revisions import split
from provision.agent.failure import Failure
from provision.agent.fields import PATH, TEXT, Choice, ListOf, default, optional, required
from provision.agent.module import Module
from provision.agent.modules._shared.env_arguments import REFERENCE, REFERENCE_HELP, STORE_HELP
from provision.agent.protocol import Result
from provision.agent.steps import StepGenerator, Steps
from provision.agent.system.typed_json import to_json
from provision.agent.view import View


class EnvBisect(Module):
    """Find the smallest set of changes between two states of an env that makes a check fail.

    It tries the changes in a scratch copy of the env, and removes that copy at the end. If the task is interrupted, the
    copy stays, and the next run continues from there. The task fails if `good` fails the check, if `bad` passes it, or
    if the check gives different answers for the same env.

    The result's `culprits` lists the changes that were found, each with `kind`, `name`, `old` and `new`. `summary`
    explains them in a few sentences. `commands` lists commands that revert only those changes, but the task does not
    run them. The result also has `trials` and `verified`.

    Example:
        - env_bisect:
            good: $TEAM_WORK/conda/prod@last-good
            bad: $TEAM_WORK/conda/prod
            check_with: python -c 'import pandas'
          register: found
    """

    good = required(REFERENCE, f"The state in which the check passes: {REFERENCE_HELP}.")
    bad = required(REFERENCE, "The state in which the check fails, written as for `good`.")
    check_with = optional(
        TEXT, "The check, as a shell command. The default is the check of your last snapshot of either env."
    )
    phase = default(
        Choice("all", "download", "trials"),
        "all",
        "Which part to do. `download` needs the network. After it, `trials` can run on any node.",
    )
    scratch = optional(PATH, "Where the scratch copy goes. The default is $SCRATCH, or else the state folder.")
    find_links = optional(
        ListOf(PATH), "Folders to search for conda archives and wheels that can no longer be downloaded."
    )
    executable = optional(PATH, "The micromamba, mamba or conda to use. The default is the first on the PATH.")
    store = optional(PATH, STORE_HELP)

    def run(self, view: View) -> Steps:
        folder, check = scratch_folder(view, self.scratch, self.good, self.bad), self._check(view)
        empty: Result = {
            "scratch": folder,
            "culprits": [],
            "trials": 0,
            "verified": False,
            "summary": [],
            "commands": [],
        }
        if self.phase != "trials":
            archives = {GOOD: (yield from self._archive(GOOD)), BAD: (yield from self._archive(BAD))}
            _require_changes(archives)
        yield StopPreview(skip="a preview runs no trials", preview=empty)
        yield from lock_new_folder(view, folder)
        if self.phase != "trials":
            folders = [view.resolve(path) for path in self.find_links or []]
            live = [archive.snapshot.prefix for archive in archives.values()]
            yield _Download(folder, archives, PackageSources(self.executable, folders, live))
        return {**empty, **({} if self.phase == "download" else (yield from _RunTrials(folder, check)))}

    def _archive(self, side: str) -> StepGenerator[SnapshotArchive]:
        return (yield from LoadSnapshot(self.good if side == GOOD else self.bad, self.store))

    def _check(self, view: View) -> str:
        recorded = (last_check(split(reference)[0], view) for reference in (self.bad, self.good))
        check = self.check_with or next(filter(None, recorded), "")
        if not check:
            raise Failure("no snapshot of yours has a check for these; give one with --check-with (check_with)")
        return check


def _require_changes(archives: Dict[str, SnapshotArchive]) -> None:
    good, bad = archives[GOOD].snapshot, archives[BAD].snapshot
    if all(one.kind in OUTSIDE for one in differences(good, bad)):
        raise Failure(
            "\n".join(["GOOD and BAD have the same packages, files and variables", *outside_changes(good, bad)])
        )


@contextlib.contextmanager
def _removed_on_failure(scratch: Scratch) -> Iterator[None]:
    """Not so on Ctrl-C or a timeout, after which a rerun goes on."""
    try:
        yield
    except (Failure, OSError):
        scratch.remove()
        raise


class _Download(Action[None]):
    def __init__(self, folder: str, archives: Dict[str, SnapshotArchive], sources: PackageSources) -> None:
        self.folder, self.archives, self.sources = folder, archives, sources

    def apply(self, context: StepContext) -> None:
        scratch = Scratch(self.folder, context)
        with _removed_on_failure(scratch):
            scratch.download(self.archives, self.sources)


class _RunTrials(Action[Result]):
    def __init__(self, folder: str, check: str) -> None:
        self.folder, self.check = folder, check

    def apply(self, context: StepContext) -> Result:
        scratch = Scratch(self.folder, context)
        progress = scratch.progress()
        if progress is None:
            raise Failure(
                f"nothing was downloaded to {self.folder}; run the download phase first, where this node sees it"
            )
        with _removed_on_failure(scratch):
            verdict = Trials(scratch, progress, self.check, context).verdict()
        scratch.remove()
        fields = ("kind", "name", "old", "new")
        return {
            "culprits": [dict(zip(fields, change)) for cause in verdict.causes for change in cause],
            "trials": verdict.trials,
            "verified": True,
            "changes": verdict.changes,
            "dependents": [dict(zip(fields, change)) for change in verdict.dependents],
            "summary": list(sentences(verdict)),
            "commands": verdict.commands,
            "log": to_json(verdict.log),
        }
