"""The kinds of argument that the env modules share."""

from typing import Any

from provision.agent.envs.revisions import split
from provision.agent.fields import PATH, FileTransfer, Kind
from provision.agent.view import View

STORE_HELP = "The folder of snapshot histories. The default is envs/ in the account's state folder, which is private."
REFERENCE_HELP = "a live prefix, PREFIX@last-good, PREFIX@DATE or a snapshot file on the target"


class _Reference(Kind[str]):
    name = "path"

    def parse(self, value: Any) -> str:
        reference: str = PATH.parse(value)
        split(reference)
        return reference

    def load(self, value: Any, view: View, transfer: FileTransfer) -> str:
        return view.expand(value)


REFERENCE = _Reference()
