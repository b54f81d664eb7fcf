from __future__ import annotations

from provision.agent.fields import ANY, BOOL, ListOf, default, optional, required
from provision.agent.protocol import Result
from provision.playbook.action import Action
from provision.templating.scope import Scope


class Assert(Action):
    """Fail the target unless every condition is true.

    Example:
        - assert:
            that: team_work is defined
            fail_msg: Set team_work for this cluster
    """

    that = required(ListOf(ANY), "Conditions, written as for `when`.")
    fail_msg = optional(ANY, "The message if one is false.", aliases=["msg"])
    success_msg = optional(ANY, "The message if all are true.")
    quiet = default(BOOL, False, "Print nothing if all are true.")

    as_written = ("that",)

    def always_shown(self) -> bool:
        return self.success_msg is not None and not self.quiet

    def run(self, scope: Scope) -> Result:
        for condition in self.that:
            if not scope.holds(condition):
                message = self.fail_msg or "Assertion failed"
                return {"failed": True, "assertion": condition, "evaluated_to": False, "msg": message}
        return {"msg": self.success_msg or "All assertions passed"}
