import os
from typing import Any, Mapping

from provision.agent.envs.archive import fingerprint, is_snapshot, open_file
from provision.agent.envs.history import SnapshotHistory
from provision.agent.envs.model import SnapshotArchive
from provision.agent.envs.pack_steps import WriteWithPackages
from provision.agent.envs.packing import has_all_packages
from provision.agent.envs.restore.plan import gaps, make_plan
from provision.agent.envs.snapshot import TakeSnapshot
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, INT, PATH, TEXT, default, optional, required
from provision.agent.filesystem import DIRECTORY, FILE
from provision.agent.module import Module
from provision.agent.modules._shared.env_arguments import STORE_HELP
from provision.agent.steps import Notice, Steps
from provision.agent.view import View


class EnvSnapshot(Module):
    """Add a snapshot of a conda env or venv to its history on the target, unless nothing has changed.

    The snapshot is made from the files on disk, without changing the env or starting its Python. If the check fails,
    the snapshot is still kept, and the run exits with 3. A preview doesn't run the check, and undo does not change the
    history. Returns `file`, `good` and `check`.

    Example:
        - env_snapshot:
            prefix: $TEAM_WORK/conda/prod
            check_with: python -c 'import torch, transformers'
    """

    prefix = required(PATH, "The env, or its shared link.")
    check_with = optional(TEXT, "A shell command, run with the env activated. If it passes, the snapshot is good.")
    store = optional(PATH, STORE_HELP)
    keep = optional(
        INT, "How many snapshots to keep, besides the last good one. The default is the last value given, or 30."
    )
    must_exist = default(
        BOOL, True, "With false, skip an env that has not been built yet. A missing env that has a history still fails."
    )
    with_packages = optional(
        PATH,
        "Also write the snapshot, with its packages and commits, to this file on the target. You can restore it with "
        "no network. If anything could not be included, the result lists it in `lacking`, and the run exits with 3.",
    )

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if isinstance(arguments.get("keep"), int) and arguments["keep"] < 1:
            raise BadArgument("keep: expected 1 or more", "keep")

    def run(self, view: View) -> Steps:
        is_missing = not self.must_exist and view.entry(self.prefix, follow=False) is None
        if is_missing and not SnapshotHistory.of(self.prefix, self.store, view).snapshots():
            return {"skipped": True, "msg": f"{self.prefix} has not been built yet"}
        packed = self.with_packages and view.resolve(self.with_packages, to_write=True)
        if packed:
            self._require_writable(view, packed)
        taken = yield from TakeSnapshot(self.prefix, self.store, self.check_with, self.keep)
        check = taken.archive.snapshot.check
        if check and not check.passed:
            last = "".join(f": {line}" for line in check.output.splitlines()[-1:])
            yield Notice(f"{self.prefix} fails its check{last}", attention=True)
        result = {"file": taken.file, "good": taken.good, "check": check and dict(check._asdict())}
        if not packed:
            return result
        lacking = [] if _holds(packed, taken.archive) else (yield from WriteWithPackages(taken.archive, packed))
        for line in [*lacking, *gaps(make_plan(taken.archive, False)._replace(built=[]))]:
            yield Notice(f"{self.with_packages} is incomplete: {line}", attention=True)
        return {**result, "lacking": lacking}

    def _require_writable(self, view: View, path: str) -> None:
        if view.contains(self.prefix, path):
            raise Failure(f"with_packages: {path} is inside the env; choose another path")
        if view.kind(os.path.dirname(path)) != DIRECTORY:
            raise Failure(f"with_packages: {os.path.dirname(path)} is not a folder; make it first")
        if view.entry(path) and not (view.kind(path) == FILE and is_snapshot(next(view.content(path).chunks(), b""))):
            raise Failure(f"with_packages: {path} exists and is not a snapshot; choose another name")


def _holds(path: str, archive: SnapshotArchive) -> bool:
    try:
        held = open_file(path)
    except (Failure, OSError):
        return False
    return fingerprint(held.snapshot) == fingerprint(archive.snapshot) and has_all_packages(held)
