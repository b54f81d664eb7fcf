from __future__ import annotations

import re

from provision.agent.failure import Failure
from provision.agent.fields import ListOf, default, required
from provision.agent.protocol import Result
from provision.playbook.action import NAME, Action
from provision.templating.scope import Scope


class AddHost(Action):
    """Add a target to the inventory, for the rest of this run.

    Any argument that is not listed here becomes a variable of the new target. The task runs once, and not once for each
    target. Use a loop to add several.

    Example:
        - add_host: {name: "{{ first_node.stdout }}", groups: workers}
    """

    name = required(NAME, "The host, with :PORT if need be.", aliases=["host", "hostname"])
    groups = default(ListOf(NAME, commas=True), [], "The groups to put it in.", aliases=["group", "groupname"])

    open_ended = runs_once = changes_inventory = True

    def run(self, scope: Scope) -> Result:
        if not self.name:
            raise Failure("the name is empty")
        scope.flush()
        variables = {name: value for name, value in self.values.items() if name not in self.fields}
        name, groups = str(self.name), [str(group) for group in self.groups if group]
        if with_port := re.fullmatch(r"([^:]+|\[[0-9A-Fa-f:.]+\]):(\d+)", name):
            name, variables["ansible_ssh_port"] = with_port[1].removeprefix("[").removesuffix("]"), int(with_port[2])
        changed = self.host.join(name, groups, variables)
        return {"changed": changed, "add_host": {"host_name": name, "groups": groups, "host_vars": variables}}
