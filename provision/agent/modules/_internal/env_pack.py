"""Sends a snapshot with its packages to `provision env snapshot`."""

import functools
from typing import Any, Callable, Iterable

from provision.agent.envs.model import Check
from provision.agent.envs.pack_steps import ForeseeLacking, SendWithPackages
from provision.agent.envs.references import LoadSnapshot
from provision.agent.envs.revisions import split
from provision.agent.fields import ANY, PATH, FileTransfer, PathKind, optional, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.module import Module
from provision.agent.modules._shared.env_arguments import REFERENCE
from provision.agent.steps import Steps
from provision.agent.system.typed_json import from_json
from provision.agent.view import View

_Send = Callable[[Iterable[bytes]], None]


class _ControllerFile(PathKind[_Send]):
    def load(self, value: Any, view: View, supply: FileTransfer) -> _Send:
        return functools.partial(supply.deliver, value)


class Pack(Module):
    delivers = True

    reference = required(REFERENCE, "The snapshot or env to send.")
    store = optional(PATH, "The folder of histories.")
    checked = optional(ANY, "The outcome of the check that has just run.")
    dest = optional(_ControllerFile(), "The file to fill. Without it, only say what that would lack.")

    def run(self, view: View) -> Steps:
        archive = yield from LoadSnapshot(self.reference, self.store)
        if self.dest is None:
            return {"lacking": (yield from ForeseeLacking(archive))}
        if self.checked:
            archive = archive._replace(snapshot=archive.snapshot._replace(check=from_json(Check, self.checked)))
        is_live = not split(self.reference)[1] and view.kind(self.reference) == DIRECTORY
        return {"lacking": (yield from SendWithPackages(archive, is_live, self.dest))}
