from __future__ import annotations

import re
from typing import Any

from provision.agent.failure import Failure
from provision.agent.fields import ANY, BOOL, default, optional, required
from provision.agent.protocol import Result
from provision.playbook.action import Action
from provision.source.values import Text
from provision.templating.markers import is_template
from provision.templating.scope import Scope


class Assert(Action):
    """Fail the target unless every condition is true.

    Example:
        - assert:
            that: team_work is defined
            fail_msg: Set team_work for this cluster
    """

    that = required(ANY, "Conditions, written as for `when`, or a template that gives a list of them.")
    fail_msg = optional(ANY, "The message if a condition is false.", aliases=["msg"])
    success_msg = optional(ANY, "The message if all are true.")
    quiet = default(BOOL, False, "Print nothing if all are true.")

    as_written = ("that",)

    def always_shown(self) -> bool:
        return self.success_msg is not None and not self.quiet

    def run(self, scope: Scope) -> Result:
        for condition in self._conditions(scope):
            if not scope.holds(condition):
                message = self.fail_msg or "Assertion failed"
                return {"failed": True, "assertion": condition, "evaluated_to": False, "msg": message}
        return {"msg": "All assertions passed" if self.success_msg is None else self.success_msg}

    def _conditions(self, scope: Scope) -> list[Any]:
        if isinstance(self.that, list):
            return self.that
        is_one_value = is_template(self.that) and re.fullmatch(r"\{\{((?!\}\}).)*\}\}\s*", self.that, re.DOTALL)
        if not is_one_value or not isinstance(listed := scope.render(self.that), list):
            return [self.that]
        for condition in listed:
            if isinstance(condition, str) and not isinstance(condition, Text):
                raise Failure(f"that: {condition!r:.60} is computed text, which is never run as a condition")
        return listed
