"""Makes the lists that `provision env export` writes."""

import contextlib
from typing import Dict

from provision.agent.apply.actions import Action, StepContext
from provision.agent.envs.archive import open_sent
from provision.agent.envs.export.lists import explicit_lines, omissions
from provision.agent.envs.export.pip_list import PipList
from provision.agent.envs.layout import Env
from provision.agent.envs.model import BASE_SITE
from provision.agent.envs.packages import InstalledPackages
from provision.agent.envs.references import load
from provision.agent.failure import Failure
from provision.agent.fields import PATH, ListOf, default, optional
from provision.agent.module import Module
from provision.agent.modules._shared.env_arguments import REFERENCE
from provision.agent.protocol import Result
from provision.agent.sources import FILES
from provision.agent.steps import Steps
from provision.agent.system.typed_json import to_json
from provision.agent.view import View


class Lists(Module):
    reference = optional(REFERENCE, "The snapshot or env.")
    src = optional(FILES, "Or a snapshot file.")
    store = optional(PATH, "The folder of histories.")
    find_links = default(ListOf(PATH), [], "Folders with pip's archives.")

    def run(self, view: View) -> Steps:
        return (yield from _MakeLists(self))


class _MakeLists(Action[Result]):
    def __init__(self, task: Lists) -> None:
        self.task = task

    def apply(self, context: StepContext) -> Result:
        task = self.task
        archive = open_sent(task.src) if task.src else load(task.reference or "", task.store, context)
        snapshot = archive.snapshot
        pip = PipList(archive, task.find_links, _installed_files(snapshot.prefix), context)
        return {
            "prefix": snapshot.prefix,
            "kind": snapshot.kind,
            "python": snapshot.python.version,
            "sees_base": any(folder.source == BASE_SITE for folder in snapshot.sys_path or []),
            "conda": explicit_lines(snapshot),
            "pip": pip.lines(),
            "omissions": to_json([*pip.omissions, *omissions(snapshot)]),
        }


def _installed_files(prefix: str) -> Dict[str, Dict[str, str]]:
    with contextlib.suppress(Failure, OSError):
        packages = InstalledPackages(Env(prefix))
        return {dist.package.digest: packages.pip_files[dist.package.record] for dist in packages.pip}
    return {}
