"""Lists an env's snapshots for `provision env history`."""

import os
from typing import List, Optional

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.envs.history_listing import ListedSnapshot, listing
from provision.agent.envs.references import open_env
from provision.agent.envs.stored import stored_snapshots
from provision.agent.fields import PATH, optional, required
from provision.agent.module import Module
from provision.agent.steps import Steps
from provision.agent.system.typed_json import to_json
from provision.agent.view import View


class History(Module):
    prefix = required(PATH, "The env, or its link.")
    store = optional(PATH, "The folder of histories.")

    def run(self, view: View) -> Steps:
        return {"snapshots": to_json((yield from _List(os.path.join(view.folder, self.prefix), self.store)))}


class _List(Read[List[ListedSnapshot]]):
    def __init__(self, path: str, store: Optional[str]) -> None:
        self.path, self.store = path, store

    def read(self, context: ReadContext) -> List[ListedSnapshot]:
        known = stored_snapshots(self.path, self.store, context)
        if not known:
            open_env(self.path, context)  # a mistyped path is an error, and not an empty history
        return listing(known, "store" if self.store else "private", context)
