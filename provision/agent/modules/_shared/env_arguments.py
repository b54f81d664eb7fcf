"""The kinds of argument that the env modules share."""

from typing import Any

from provision.agent.envs.revisions import split
from provision.agent.fields import PathText

STORE_HELP = "The folder of snapshot histories. The default is envs/ in the account's state folder, which is private."
REFERENCE_HELP = "a live prefix, PREFIX@last-good, PREFIX@DATE or a snapshot file on the target"


class _Reference(PathText):
    def parse(self, value: Any) -> str:
        reference = super().parse(value)
        split(reference)
        return reference


REFERENCE = _Reference()
