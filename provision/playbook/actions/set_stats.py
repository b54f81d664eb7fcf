from __future__ import annotations

from provision.agent.fields import BOOL, MAPPING, default
from provision.agent.protocol import Result
from provision.playbook.action import Action, check_variable_names
from provision.templating.scope import Scope


class SetStats(Action):
    """Put figures in this task's result, as `ansible_stats`, for a program that reads `--json`.

    provision does not add the figures up.

    Example:
        - set_stats: {data: {environments_built: 3}}
    """

    data = default(MAPPING, {}, "The figures, by name.")
    per_host = default(BOOL, False, "Mark the figures as belonging to this target, and not to the whole run.")
    aggregate = default(BOOL, True, "Mark the figures as adding to earlier figures of the same name.")

    def run(self, scope: Scope) -> Result:
        data = {scope.render(name): value for name, value in self.data.items()}
        check_variable_names(data)
        return {"ansible_stats": {"data": data, "per_host": self.per_host, "aggregate": self.aggregate}}
