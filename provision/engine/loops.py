"""The items of a loop, and the variables that each brings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from provision.agent.fields import BOOL, TEXT
from provision.engine.routes import converted
from provision.errors import InputError, UndefinedVariable
from provision.playbook.model import Loop, Task
from provision.source.values import place_of
from provision.templating import compiler
from provision.templating.base_scope import to_plain_data
from provision.templating.scope import Scope

_LABEL_WIDTH = 60


def loop_values(task: Task, loop: Loop, scope: Scope) -> list[Any]:
    place = place_of(loop.values, task.place)
    if loop.lookup is None:
        values = scope.render(loop.values)
        if not isinstance(values, list):
            hint = "; use query() in place of lookup()" if "lookup(" in str(loop.values) else ""
            hint = "; use dict2items on a mapping" if isinstance(values, dict) else hint
            raise InputError(f"loop takes a list, and {str(loop.values)!r:.80} gives {values!r:.60}{hint}", place)
        return values
    from provision.templating.lookups import run_lookup

    options = {}
    if loop.lookup == "first_found":
        # It skips names that can't be rendered, and looks where the task's module would.
        terms = scope.lazy(loop.values)
        options["subfolder"] = {"template": "templates", "include_vars": "vars"}.get(task.action, "files")
    else:
        terms = scope.render(loop.values)
    with compiler.explained(f"with_{loop.lookup}", place):
        terms = terms if isinstance(terms, list) else [terms]
        return list(to_plain_data(run_lookup(scope, loop.lookup, *terms, wantlist=True, **options)))


def item_variables(loop: Loop, values: list[Any], scope: Scope) -> Iterator[dict[str, Any]]:
    def control(name: str, kind: Any, default: Any) -> Any:
        return converted(kind, name, loop.control.get(name), scope, default)

    name, index_name = str(control("loop_var", TEXT, "item")), control("index_var", TEXT, None)
    extended, with_all = control("extended", BOOL, False), control("extended_allitems", BOOL, True)
    for index, value in enumerate(values):
        variables = {name: value, "ansible_loop_var": name}
        if index_name:
            variables.update({str(index_name): index, "ansible_index_var": str(index_name)})
        if extended:
            variables["ansible_loop"] = {**_progress(values, index), **({"allitems": values} if with_all else {})}
        yield variables


def _progress(values: list[Any], index: int) -> dict[str, Any]:
    left = len(values) - index
    progress = {"index": index + 1, "index0": index, "revindex": left, "revindex0": left - 1, "length": len(values)}
    neighbours = {"previtem": values[index - 1]} if index else {}
    neighbours.update({"nextitem": values[index + 1]} if left > 1 else {})
    return {**progress, "first": index == 0, "last": left == 1, **neighbours}


def label_of(loop: Loop, variables: dict[str, Any], scope: Scope) -> str:
    label = variables[variables["ansible_loop_var"]]
    if "label" in loop.control:
        try:
            return str(scope.render(loop.control["label"]))
        except UndefinedVariable:
            return str(loop.control["label"])
    text = str(label["key"] if isinstance(label, dict) and label.keys() == {"key", "value"} else label)
    return text if len(text) <= _LABEL_WIDTH else text[: _LABEL_WIDTH - 3] + "..."
