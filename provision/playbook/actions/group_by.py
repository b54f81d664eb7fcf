from __future__ import annotations

from provision.agent.fields import TEXT, ListOf, default, required
from provision.agent.protocol import Result
from provision.playbook.action import Action
from provision.templating.scope import Scope


class GroupBy(Action):
    """Put this target in a group, for the rest of this run.

    Example:
        - group_by: {key: "os_{{ ansible_distribution }}"}
    """

    key = required(TEXT, "The group. Spaces become hyphens.")
    parents = default(ListOf(TEXT), ["all"], "Groups that the target joins with it.")

    changes_inventory = True

    def run(self, scope: Scope) -> Result:
        scope.flush()
        group, *parents = (name.replace(" ", "-") for name in (self.key, *self.parents))
        changed = self.host.join(scope.value("inventory_hostname"), [*parents, group], {})
        return {"changed": changed, "add_group": group, "parent_groups": parents}
