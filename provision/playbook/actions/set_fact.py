from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, default
from provision.agent.protocol import Result
from provision.playbook.action import Action, check_variable_names
from provision.templating.markers import BooleanWord
from provision.templating.scope import Scope


class SetFact(Action):
    """Set variables on this target for the rest of the run. Each argument except `cacheable` sets a variable.

    Example:
        - set_fact: {cache: "{{ team_work }}/cache"}
    """

    cacheable = default(BOOL, False, "Make them facts too, which `fact_caching` keeps between runs.")

    open_ended = True
    sets = "assigned"

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        check_variable_names(arguments)
        if set(arguments) == {"cacheable"}:
            raise BadArgument("no variable is set; give at least one, as in name: value")

    def run(self, scope: Scope) -> Result:
        return {"ansible_facts": {name: _marked(value) for name, value in self.values.items() if name != "cacheable"}}


def _marked(value: Any) -> Any:
    return BooleanWord(value) if isinstance(value, str) and value.lower() in ("true", "false", "yes", "no") else value
