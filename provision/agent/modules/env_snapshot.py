from typing import Any, Mapping

from provision.agent.envs.history import SnapshotHistory
from provision.agent.envs.snapshot import TakeSnapshot
from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, INT, PATH, TEXT, default, optional, required
from provision.agent.module import Module
from provision.agent.modules._shared.env_arguments import STORE_HELP
from provision.agent.steps import Notice, Steps
from provision.agent.view import View


class EnvSnapshot(Module):
    """Add a snapshot of a conda env or venv to its history on the target, unless nothing has changed.

    It is made from the files on disk, without changing the env or starting its Python. If the check fails, the
    snapshot is still kept and the run needs attention. Check mode doesn't run the check, and undo leaves
    the history alone. Returns `file`, `good` and `check`.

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
    must_exist = default(BOOL, True, "If false, skip an env that is yet to be built. One with a history must exist.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if isinstance(arguments.get("keep"), int) and arguments["keep"] < 1:
            raise BadArgument("keep: expected 1 or more", "keep")

    def run(self, view: View) -> Steps:
        is_missing = not self.must_exist and view.entry(self.prefix, follow=False) is None
        if is_missing and not SnapshotHistory.of(self.prefix, self.store, view).snapshots():
            return {"skipped": True, "msg": f"{self.prefix} has not been built yet"}
        taken = yield from TakeSnapshot(self.prefix, self.store, self.check_with, self.keep)
        check = taken.archive.snapshot.check
        if check and not check.passed:
            last = "".join(f": {line}" for line in check.output.splitlines()[-1:])
            yield Notice(f"{self.prefix} fails its check{last}", attention=True)
        return {"file": taken.file, "good": taken.good, "check": check and dict(check._asdict())}
