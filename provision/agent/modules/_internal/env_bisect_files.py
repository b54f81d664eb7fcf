"""Bisects with snapshots that the `provision env` command has read and sends along."""

from provision.agent.envs.archive import open_sent
from provision.agent.envs.bisect.changes import GOOD
from provision.agent.envs.model import SnapshotArchive
from provision.agent.fields import optional
from provision.agent.modules.env_bisect import EnvBisect
from provision.agent.sources import FILES
from provision.agent.steps import StepGenerator


class BisectSent(EnvBisect):
    good_file = optional(FILES, "A snapshot file, in place of `good`.")
    bad_file = optional(FILES, "The same for `bad`.")

    def _archive(self, side: str) -> StepGenerator[SnapshotArchive]:
        sent = self.good_file if side == GOOD else self.bad_file
        return open_sent(sent) if sent else (yield from super()._archive(side))
