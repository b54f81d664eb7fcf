import os
from typing import Dict, List

from provision.agent.failure import Failure
from provision.agent.fields import BOOL, TEXT, default, optional, required
from provision.agent.module import Module
from provision.agent.steps import Run, Steps
from provision.agent.view import View

_NOT_FOUND = 2
_REASONS = {
    1: "Missing arguments, or database unknown.",
    _NOT_FOUND: "One or more supplied key could not be found in the database.",
    3: "Enumeration not supported on this database.",
}


class Getent(Module):
    """Look up accounts, groups or hosts. The fact `getent_DATABASE` maps each name to the rest of its row.

    Example:
        - getent: {database: group, key: team}
    """

    gives_facts = True

    database = required(TEXT, "Such as passwd, group or hosts.")
    key = optional(TEXT, "What to look up. The default is everything, which many directory services refuse to list.")
    service = optional(TEXT, "Ask only this source, such as files or sss.")
    split = optional(
        TEXT, "What separates a row's fields. The default is a colon for accounts and groups, else spaces."
    )
    fail_key = default(BOOL, True, "Fail if `key` isn't found. With false, its value is null.")

    def run(self, view: View) -> Steps:
        options = ["-s", self.service] if self.service else []
        keys = [] if self.key is None else [self.key]
        ran = yield from Run(["getent", *options, "--", self.database, *keys], "/", reads=True)
        fact = f"getent_{self.database}"
        if ran.rc == _NOT_FOUND and not self.fail_key:
            return {"ansible_facts": {fact: {self.key: None}}, "msg": _REASONS[_NOT_FOUND]}
        if ran.rc:
            raise Failure(_REASONS.get(ran.rc) or os.fsdecode(ran.stderr).strip())
        separator = self.split or (":" if self.database in ("passwd", "shadow", "group", "gshadow") else None)
        rows: Dict[str, List[List[str]]] = {}
        for line in filter(str.strip, os.fsdecode(ran.stdout).split("\n")):
            name, *fields = line.split(separator)
            rows.setdefault(name, []).append(fields)
        return {"ansible_facts": {fact: {name: found if found[1:] else found[0] for name, found in rows.items()}}}
