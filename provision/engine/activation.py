"""Renders the `activate` keywords around a task, each with the `environment` keywords that come before it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from provision.agent.failure import BadArgument
from provision.errors import InputError
from provision.playbook.activation import Activate
from provision.playbook.model import Task
from provision.templating.markers import OMIT
from provision.templating.scope import Scope

Environment = dict[str, str] | None


def activations_of(
    task: Task, scope: Scope, render: Callable[[Task, Scope], Environment]
) -> tuple[list[dict[str, Any]] | None, Environment]:
    """The activations as they are sent, and the variables of the `environment` keywords inside them all."""

    def environment(start: int, end: int | None) -> Environment:
        context = replace(task.context, environment=task.context.environment[start:end])
        return render(replace(task, context=context), scope)

    # A play's activation often uses facts, which its first task has yet to gather.
    if task.implied or not task.context.activations:
        return None, render(task, scope)
    sent, done = [], 0
    for written, place, environments in task.context.activations:
        value = scope.render(written)
        if value is OMIT or value is None:
            continue
        try:
            fields = Activate.parse_mapping(value)
        except BadArgument as error:
            raise InputError(f"activate: {error.message}", place) from None
        sent.append({**fields, "place": str(place), "environment": environment(done, environments) or {}})
        done = environments
    return sent or None, environment(done, None)
