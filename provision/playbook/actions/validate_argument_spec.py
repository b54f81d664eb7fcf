from __future__ import annotations

from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import MAPPING, Kind, default, required
from provision.agent.protocol import Result
from provision.errors import InputError, Place
from provision.playbook.action import Action
from provision.playbook.argument_check import ArgumentCheck
from provision.playbook.argument_specs import EntryPoint, read_options
from provision.templating.scope import Scope


class _Options(Kind[EntryPoint]):
    name = "mapping"

    def parse(self, value: Any) -> EntryPoint:
        if isinstance(value, EntryPoint):  # a role's, which the loader has read
            return value
        place = Place("argument_spec")
        try:
            return EntryPoint(place, options=read_options(MAPPING.parse(value), place))
        except InputError as error:
            raise BadArgument(error.message) from None


class ValidateArgumentSpec(Action):
    """Fail the target unless its variables fit an argument spec.

    A role with `meta/argument_specs.yml` starts with this task by itself. No variable is converted or given a default.
    A failure's result lists the problems in `argument_errors`.

    Example:
        - validate_argument_spec:
            argument_spec:
              nodes: {type: int, required: true}
              profile: {choices: [cpu, gpu]}
    """

    argument_spec = required(_Options(), "The variables, written as the `options` of a role's entry point.")
    provided_arguments = default(MAPPING, {}, "Values to check in place of the variables. Each must be declared.")
    validate_args_context = default(MAPPING, {}, "Says what is being checked, and is returned as it is.")

    def run(self, scope: Scope) -> Result:
        check = ArgumentCheck(scope, self.argument_spec.is_native)
        result: Result = {"validate_args_context": self.validate_args_context}
        if errors := list(map(str, check.variables(self.argument_spec.options, self.provided_arguments))):
            message = "\n".join(["Validation of arguments failed:", *errors])
            return {**result, "failed": True, "msg": message, "argument_errors": errors}
        return {**result, "msg": "The arg spec validation passed"}
