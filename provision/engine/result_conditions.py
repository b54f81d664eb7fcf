"""The conditions that judge a call once it has a result: `changed_when`, `failed_when` and `until`."""

from __future__ import annotations

from typing import Any

from provision.agent.module import Module
from provision.engine.task_call import Call
from provision.engine.variables import PlayVariables
from provision.errors import InputError
from provision.playbook.model import Task


class ResultConditions:
    def __init__(self, task: Task, variables: PlayVariables) -> None:
        self._task, self._variables = task, variables

    def all_true(self, conditions: tuple[Any, ...], call: Call) -> bool:
        """They see what the call registers, and the facts that it brings."""
        if all(isinstance(condition, bool) for condition in conditions):
            return all(conditions)
        task = self._task
        registered = {task.register: call.registered} if task.register else {}
        facts = call.result.get("ansible_facts")
        if isinstance(facts, dict) and task.spec and issubclass(task.spec, Module) and task.spec.gives_facts:
            registered = {**self._variables.memory.as_variables(facts), **registered}
        scope = self._variables.scope(task.context).overlaid({**call.variables, **registered})
        return scope.first_false(conditions) is None

    def apply(self, call: Call) -> None:
        assert call.reply
        result, task = call.reply.result, self._task
        if result.get("skipped") is True:
            return
        keyword = "changed_when"
        try:
            if task.changed_when:
                result["changed"] = self.all_true(task.changed_when, call)
            keyword = "failed_when"
            if task.failed_when:
                result["failed"] = result["failed_when_result"] = self.all_true(task.failed_when, call)
        except InputError as error:
            cause = f" (the task itself failed: {result.get('msg')})" if result.get("failed") else ""
            result.update(failed=True, msg=f"{error}{cause}")
            result[f"{keyword}_result"] = f"Error while evaluating conditional: {error.message}"
