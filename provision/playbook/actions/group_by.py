from __future__ import annotations

from provision.agent.failure import Failure
from provision.agent.fields import ListOf, default, required
from provision.agent.protocol import Result
from provision.playbook.action import NAME, Action
from provision.templating.scope import Scope


class GroupBy(Action):
    """Put this target in a group, for the rest of this run.

    Example:
        - group_by: {key: "os_{{ ansible_distribution }}"}
    """

    key = required(NAME, "The group. Spaces become hyphens.")
    parents = default(ListOf(NAME), ["all"], "More groups for the target to join, as parents of `key`.")

    changes_inventory = True

    def run(self, scope: Scope) -> Result:
        if not self.key:
            raise Failure("the key is empty")
        scope.flush()
        group, *parents = (name.replace(" ", "-") for name in (self.key, *self.parents))
        changed = self.host.join(scope.value("inventory_hostname"), [*parents, group], {})
        return {"changed": changed, "add_group": group, "parent_groups": parents}
