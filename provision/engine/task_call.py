"""One item of a task, and its result as the run and as the playbook see it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from provision.agent.protocol import BRIDGE, Operation, Reply, Result
from provision.engine import results
from provision.engine.result_diffs import diff_field

_MAY_BE_SECRET = re.compile("pass|token|secret|content|body|headers|stdin|url|repo")


@dataclass(eq=False, repr=False)
class Call:
    """Its reply arrives later if it was batched."""

    variables: dict[str, Any]
    label: str | None = None
    reply: Reply | None = None
    always_shown: bool = False
    delegate: str | None = None
    facts_for: str | None = None  # another target, under delegate_facts
    arguments: dict[str, Any] = field(default_factory=dict)  # of a directive, for the walker to carry out
    operation: Operation | None = None
    invocation: Any = None  # as a bridged module gave it, since only that knows which arguments are secrets
    has_no_tries_left: bool = False

    @property
    def result(self) -> Result:
        assert self.reply
        return {**results.with_notices(self.reply), **self.variables}

    @property
    def registered(self) -> Result:
        """As the playbook sees it."""
        assert self.reply
        result = results.with_exception({**self.result, **({"failed": True} if self.has_no_tries_left else {})})
        if operation := self.operation:
            module = operation.module.partition(":")[0].rpartition(".")[2]
            result |= diff_field(module, self.reply, str(operation.arguments.get("path", "")), operation.diff)
            if self.variables and not operation.no_log:  # Ansible leaves it only in the items of a loop
                own = {"module_args": {} if operation.module == BRIDGE else _plain_arguments(operation)}
                result.setdefault("invocation", self.invocation or own)
        return result


def _plain_arguments(operation: Operation) -> dict[str, Any]:
    """Without what was prepared for the agent, such as the files that it may fetch."""
    given = operation.arguments.items()
    return {name: value for name, value in given if not isinstance(value, dict) and not _MAY_BE_SECRET.search(name)}
