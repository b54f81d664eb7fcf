"""Sends a snapshot to the `provision env` commands. Not a module for playbooks: results should stay small."""

import base64

from provision.agent.envs.archive import pack
from provision.agent.envs.references import LoadSnapshot
from provision.agent.envs.revisions import split
from provision.agent.envs.snapshot import TakeSnapshot
from provision.agent.fields import BOOL, PATH, TEXT, default, optional, required
from provision.agent.module import Module
from provision.agent.modules._shared.env_arguments import REFERENCE
from provision.agent.steps import Steps
from provision.agent.system.typed_json import to_json
from provision.agent.view import View


class Export(Module):
    reference = required(REFERENCE, "The snapshot or env to send.")
    store = optional(PATH, "The folder of histories.")
    remember = default(BOOL, False, "Add a live env's snapshot to its history.")
    check_with = optional(TEXT, "The command that marks it good.")
    whole = default(BOOL, False, "Send the file, not only its description.")

    def run(self, view: View) -> Steps:
        stored = ""
        if self.remember and not split(self.reference)[1]:
            taken = yield from TakeSnapshot(self.reference, self.store, self.check_with, None, not self.whole)
            archive, stored = taken.archive, taken.file
        else:
            archive = yield from LoadSnapshot(self.reference, self.store)
        if self.whole:
            return {"stored": stored, "file": base64.b64encode(pack(archive)).decode("ascii")}
        return {"stored": stored, "snapshot": to_json(archive.snapshot)}
