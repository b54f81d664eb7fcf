from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from provision.agent.fields import ANY, INT, default, optional
from provision.agent.protocol import Result
from provision.errors import UndefinedVariable
from provision.playbook.action import Action
from provision.source.values import Text
from provision.templating.scope import Scope


class Debug(Action):
    """Print a message or a variable.

    Example:
        - debug: {msg: "The team works in {{ team_work }}"}
    """

    msg = default(ANY, "Hello world!", "What to print.")
    var = optional(ANY, "A variable or expression to print, without braces.")
    verbosity = default(INT, 0, "Print only with at least this many -v.")

    exclusive = (("msg", "var"),)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """A message of null is printed, and does not stand for the default."""
        return {**super().parse(given), **({"msg": None} if given.get("msg", "") is None else {})}

    def always_shown(self) -> bool:
        return True

    def run(self, scope: Scope) -> Result:
        if self.verbosity > scope.value("ansible_verbosity", 0):
            return {"skipped": True, "skipped_reason": "Verbosity threshold not met."}
        if self.var in (None, ""):
            return {"msg": self.msg}
        # Computed text may come from a target, so it can name a variable but not call anything.
        if not isinstance(self.var, Text) and not re.fullmatch(r"[A-Za-z_][\w.]*", str(self.var)):
            return {str(self.var): self.var}
        try:
            return {str(self.var): scope.evaluate(self.var)}
        except UndefinedVariable:
            return {str(self.var): "VARIABLE IS NOT DEFINED!"}
