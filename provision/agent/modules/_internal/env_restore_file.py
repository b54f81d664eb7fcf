"""Restores a snapshot that the `provision env` command has read and sends along."""

from provision.agent.envs.archive import unpack
from provision.agent.envs.model import SnapshotArchive
from provision.agent.fields import ANY, optional
from provision.agent.modules.env_restore import EnvRestore
from provision.agent.steps import StepGenerator


class RestoreSent(EnvRestore):
    data = optional(ANY, "The bytes of a snapshot file.")

    def _archive(self) -> StepGenerator[SnapshotArchive]:
        yield from ()
        return unpack(self.data or b"", "the snapshot")
