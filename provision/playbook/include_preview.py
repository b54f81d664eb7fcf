"""Works out before the run which files and roles an include will name."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from provision.agent.module import UNKNOWN
from provision.errors import TemplateError
from provision.playbook.argument_check import NotKnown
from provision.playbook.arguments import parse_arguments
from provision.playbook.known_scope import KnownScope
from provision.playbook.loader import Loader
from provision.playbook.model import Loop, Task, Variables
from provision.templating.markers import templates_in

_NAMING = ("file", "name", "role", "tasks_from", "handlers_from")


class Inclusion(NamedTuple):
    arguments: dict[str, Any]
    variables: Variables  # of the loop

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(str(self.arguments.get(key)) for key in _NAMING)


def names_by_template(task: Task) -> bool:
    names = [part.get(key) if isinstance(part, dict) else part for part in task.arguments for key in _NAMING]
    return bool(templates_in(names))


def loop_names(task: Task) -> list[str]:
    return [str(task.loop.control.get(key, "item")) for key in ("loop_var", "index_var")] if task.loop else []


def inclusions(task: Task, layers: Sequence[Variables]) -> list[Inclusion] | None:
    """One for each item of its loop, or None if these variables don't tell what it names."""
    items: list[Variables] = [{}]
    try:
        if task.loop:
            items = list(_item_variables(task.loop, KnownScope(layers)))
    except (NotKnown, TemplateError):
        layers = [dict.fromkeys(loop_names(task), UNKNOWN), *layers]
    try:
        return [Inclusion(parse_arguments(task, KnownScope([item, *layers])), item) for item in items]
    except (NotKnown, TemplateError):
        return None


def _item_variables(loop: Loop, scope: KnownScope) -> Iterator[Variables]:
    values = scope.render(loop.values)
    if loop.lookup not in (None, "list", "items") or not isinstance(values, list):
        raise NotKnown()
    if loop.lookup == "items":
        values = [item for value in values for item in (value if isinstance(value, list) else [value])]
    name, index_name = (scope.render(loop.control.get(key)) for key in ("loop_var", "index_var"))
    for index, value in enumerate(values):
        yield {str(name or "item"): value, **({str(index_name): index} if index_name else {})}


def settled_layers(task: Task, loader: Loader, assigned: Collection[str] | None) -> list[Variables]:
    """The variables that are the same on every target. Tasks set those in `assigned`, or any if it is None."""
    above = loader.outranking_tasks(task.context)
    if assigned is None:
        return above
    return [*above, dict.fromkeys(assigned, UNKNOWN), *loader.outranking_inventory(task.context)]


def with_literal_arguments(task: Task) -> Task:
    """For an include whose names are written out. Its other arguments keep their defaults if they are templates."""
    parts = (
        {name: value for name, value in part.items() if name == "apply" or not templates_in(value)}
        for part in task.arguments
    )
    return replace(task, arguments=tuple(parts))
