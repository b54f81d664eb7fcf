"""Bisects with snapshots that the `provision env` command has read and sends along."""

from provision.agent.envs.archive import unpack
from provision.agent.envs.bisect.changes import GOOD
from provision.agent.envs.model import SnapshotArchive
from provision.agent.fields import ANY, optional
from provision.agent.modules.env_bisect import EnvBisect
from provision.agent.steps import StepGenerator


class BisectSent(EnvBisect):
    good_data = optional(ANY, "The bytes of a snapshot file, in place of `good`.")
    bad_data = optional(ANY, "The same for `bad`.")

    def _archive(self, side: str) -> StepGenerator[SnapshotArchive]:
        data = self.good_data if side == GOOD else self.bad_data
        return unpack(data, side.upper()) if data else (yield from super()._archive(side))
