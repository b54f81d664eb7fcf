"""A task's arguments, checked against its module: as written before connecting, and again once rendered."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.module import UNKNOWN, Spec
from provision.errors import InputError
from provision.playbook.catalog import why_missing
from provision.playbook.model import Task
from provision.source.values import Map, place_of
from provision.templating.markers import OMIT, is_template, templates_in
from provision.templating.scope import Scope


class RefusedArguments(InputError):
    """In Ansible the module itself reports these, so that `failed_when` and `until` judge them."""


def spec_of(task: Task) -> type[Spec]:
    if task.error:
        raise InputError(task.error.message, task.error.place)
    if task.spec is None:
        raise InputError(why_missing(task.module, task.context), place_of(task.action, task.place))
    return task.spec


def located(error: BadArgument, task: Task) -> InputError:
    holders = [part for part in task.arguments if isinstance(part, Map) and error.name in part]
    place = holders[-1].place_of_key(error.name) if holders else place_of(task.action, task.place)
    return InputError(f"{task.action}: {error.message}", place)


def _merged(parts: Sequence[Mapping[str, Any]], spec: type[Spec]) -> dict[str, Any]:
    """Later parts win, also where they use another name for the same argument."""
    merged: dict[str, Any] = {}
    for part in parts:
        replaced = {field for name in part if (field := spec.field_named(name))} if merged else set()
        merged = {**{name: value for name, value in merged.items() if spec.field_named(name) not in replaced}, **part}
    return merged


def check_arguments(task: Task, with_omits: bool = True) -> None:
    """Names and literal values. Without `with_omits`, an argument that may turn out to be `omit` is no mistake."""
    spec = spec_of(task)
    if all(isinstance(part, dict) for part in task.arguments):
        given = _merged(list(task.arguments), spec)
        for name in [] if with_omits else [name for name in given if _may_be_omitted(given[name])]:
            field = spec.field_named(name)
            if field is None or any(other != name and spec.field_named(other) is field for other in given):
                del given[name]
        _parse(task, {name: UNKNOWN if templates_in(value) else value for name, value in given.items()})


def _may_be_omitted(value: Any) -> bool:
    return is_template(value) and re.search(r"\bomit\b", value) is not None


def parse_arguments(task: Task, scope: Scope) -> dict[str, Any]:
    spec = spec_of(task)
    parts = []
    for part in task.arguments:
        if isinstance(part, dict):
            rendered = {
                scope.render(name): value if name in spec.as_written else scope.render(value)
                for name, value in part.items()
            }
        elif not isinstance(rendered := scope.render(part), dict):
            raise InputError(f"{task.action}: this gives {rendered!r:.60}, not a mapping of arguments", part.place)
        parts.append({name: value for name, value in rendered.items() if value is not OMIT})
    return _parse(task, _merged(parts, spec))


def _parse(task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
    spec = spec_of(task)
    try:
        return spec.parse(given)
    except BadArgument as error:
        found = located(error, task)
        # Ansible would have done the work, so `failed_when: false` must not call it done.
        raise found if error.name in spec.unsupported else RefusedArguments(found.message, found.place) from None
