"""Finds out whether a play's targets can see each other, and so must run in lock step."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from provision.playbook.actions.meta import FOR_ALL_TARGETS
from provision.playbook.loader import Loader
from provision.playbook.model import Play, Role, Task
from provision.playbook.task_check import conditions_of
from provision.source.project import current_project
from provision.templating.markers import is_template, templates_in

_OTHER_TARGETS = re.compile(r"\b(hostvars|groups\s*[.[|]|in\s+groups|(ansible_)?play_(hosts|batch))")
_OWN_NAME = re.compile(r"\b(inventory_hostname|ansible_(host|hostname|nodename|fqdn))")
_LOCK_STEP_KEYWORDS = ("run_once", "delegate_to", "throttle", "any_errors_fatal")


def sees_other_targets(value: Any) -> bool:
    return any(_OTHER_TARGETS.search(text) for text in templates_in(value))


def runs_in_step(play: Play, loader: Loader, tasks: Sequence[Task], roles: Sequence[Role]) -> bool:
    variables = [play.variables, *(layer for role in roles for layer in role.variables + role.defaults)]
    return (
        bool(play.serial or play.max_fail_percentage is not None or "linear" in (play.strategy or ""))
        or any(sees_other_targets(dict(layer)) for layer in [*variables, *loader.play_vars])
        or any(_needs_lock_step(task, loader) for task in tasks if not task.is_silent)
    )


def _needs_lock_step(task: Task, loader: Loader) -> bool:
    context = task.context
    if any(context.settings.get(key) for key in _LOCK_STEP_KEYWORDS) or getattr(task.spec, "changes_inventory", False):
        return True
    if task.meta_action in FOR_ALL_TARGETS:
        return True
    if any(_OTHER_TARGETS.search(text) or _OWN_NAME.search(text) for text in conditions_of(task)):
        return True
    layers = [
        *context.variables,
        *context.parameters,
        *(layer for role in context.roles for layer in role.variables + role.defaults),
    ]
    if sees_other_targets([dict(task.written), *task.arguments, *context.environment, *map(dict, layers)]):
        return True
    if task.action == "debug" and _OTHER_TARGETS.search(repr(task.arguments)):
        return True
    return task.action == "template" and any(_OTHER_TARGETS.search(text) for text in _template_sources(task, loader))


def _template_sources(task: Task, loader: Loader) -> Iterator[str]:
    """The template that the task names, or, if that depends on the target, all that it may name."""
    scope, replaced = loader.static_scope(task.context), current_project().replaced_templates
    for name in (part.get("src") for part in task.arguments if isinstance(part, dict)):
        paths = (
            [replaced.get(path, path) for folder in scope.search_path for path in (folder / "templates").rglob("*")]
            if is_template(name)
            else scope.candidates(str(name), "templates")
        )
        yield from (path.read_text("utf-8", "replace") for path in paths if path.is_file())
