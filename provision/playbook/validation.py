"""Checks a play before any target is touched, and finds out whether its targets must run in lock step."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place, TemplateError
from provision.playbook.argument_specs import EntryPoint
from provision.playbook.arguments import check_arguments, parse_arguments
from provision.playbook.keywords import as_list
from provision.playbook.loader import Loader
from provision.playbook.model import Exports, Node, Play, Task, tasks_in
from provision.playbook.selection import Selection
from provision.source.project import current_project
from provision.source.values import Text, place_of
from provision.templating import compiler
from provision.templating.markers import is_template, templates_in

_OTHER_TARGETS = re.compile(r"\b(hostvars|groups\s*[.[|]|in\s+groups|(ansible_)?play_(hosts|batch))")
_OWN_NAME = re.compile(r"\b(inventory_hostname|ansible_(host|hostname|nodename|fqdn))")
_NAMING = ("file", "name", "role", "tasks_from", "handlers_from")
_LOCK_STEP_KEYWORDS = ("run_once", "delegate_to", "throttle", "any_errors_fatal")


class RoleCheck(NamedTuple):
    """A role's check of its variables, and what decides whether a failure there would end the play."""

    task: Task
    entry: EntryPoint
    conditions: tuple[Any, ...] | None  # its own and those of the includes around it; None if more than those decide


@dataclass
class PlayAnalysis:
    problems: list[InputError] = field(default_factory=list)
    unsupported: list[InputError] = field(default_factory=list)  # unknown modules that may never be reached
    tasks: list[Task] = field(default_factory=list)  # with those of the includes whose names are known
    role_checks: list[RoleCheck] = field(default_factory=list)
    is_complete: bool = True  # no include's name depends on the target
    in_step: bool = False

    @property
    def may_change_inventory(self) -> bool:
        return not self.is_complete or any(getattr(task.spec, "changes_inventory", False) for task in self.tasks)


def sees_other_targets(value: Any) -> bool:
    return any(_OTHER_TARGETS.search(text) for text in templates_in(value))


def analyse_play(play: Play, loader: Loader, selection: Selection) -> PlayAnalysis:
    review, exports = PlayAnalysis(), Exports(list(play.exports.roles), list(play.exports.handlers))
    pending = [(task, True) for task in reversed(tasks_in(play.body))] + [(task, False) for task in exports.handlers]
    guards: dict[Task, tuple[Any, ...]] = dict.fromkeys(_unrescued(play.body), ())
    seen: set[Place] = set()
    while pending:
        task, is_certain = pending.pop()
        is_certain = is_certain and selection.admits(task) and not task.context.when
        review.tasks.append(task)
        is_sure = task in guards and not task.loop and not task.context.settings.get("ignore_errors")
        conditions = (*guards[task], *task.context.when) if is_sure else None
        if entry := _declared(task):
            review.role_checks.append(RoleCheck(task, entry, conditions))
        if _meta_actions(task) & {"end_host", "end_play", "end_batch"}:
            guards.clear()
        try:
            _check(task)
            if task.included and task.place not in seen:
                seen.add(task.place)
                handlers_before = len(exports.handlers)
                included = _included(task, loader, exports, review)
                if conditions is not None:
                    guards.update(dict.fromkeys(_unrescued(included), conditions))
                pending += [(handler, False) for handler in exports.handlers[handlers_before:]]
                pending += [(inner, is_certain) for inner in reversed(tasks_in(included))]
        except InputError as error:
            may_be_skipped = not is_certain and (task.spec is None or (task.included and error.place == task.place))
            (review.unsupported if may_be_skipped else review.problems).append(error)
    if review.is_complete:
        review.problems += _missing_handlers(review.tasks, exports.handlers)
    variables = [play.variables, *(layer for role in exports.roles for layer in role.variables + role.defaults)]
    review.in_step = (
        bool(play.serial or play.max_fail_percentage is not None or "linear" in (play.strategy or ""))
        or not review.is_complete
        or any(sees_other_targets(dict(layer)) for layer in [*variables, *loader.play_vars])
        or any(_needs_lock_step(task, loader) for task in review.tasks if not task.is_silent)
    )
    return review


def _unrescued(nodes: tuple[Node, ...]) -> Iterator[Task]:
    for node in nodes:
        if isinstance(node, Task):
            yield node
        else:
            yield from _unrescued(node.always if node.rescue else node.body + node.always)


def _declared(task: Task) -> EntryPoint | None:
    specs = (part.get("argument_spec") for part in task.arguments if isinstance(part, dict))
    return next((spec for spec in specs if isinstance(spec, EntryPoint)), None)


def _meta_actions(task: Task) -> set[str]:
    parts = task.arguments if task.action == "meta" else ()
    return {str(value) for part in parts if isinstance(part, dict) for value in part.values()}


def _included(task: Task, loader: Loader, exports: Exports, review: PlayAnalysis) -> tuple[Node, ...]:
    assert task.included
    names = [part.get(key) if isinstance(part, dict) else part for part in task.arguments for key in _NAMING]
    applied = [part["apply"] for part in task.arguments if isinstance(part, dict) and part.get("apply")]
    if templates_in([names, [keywords.get("tags") for keywords in applied if isinstance(keywords, dict)]]):
        review.is_complete = False
        return ()
    try:
        arguments = parse_arguments(task, loader.static_scope(task.context))
    except TemplateError:
        review.is_complete = False
        return ()
    return (loader.expand(task, arguments, task.included, exports),)


def _conditions(task: Task) -> Iterator[Text]:
    asserted = [item for part in task.arguments if isinstance(part, dict) for item in as_list(part.get("that"))]
    every = (*task.context.when, *task.changed_when, *task.failed_when, *(task.retry.until if task.retry else ()))
    return (condition for condition in (*every, *asserted) if isinstance(condition, Text) and condition.strip())


def _check(task: Task) -> None:
    check_arguments(task)
    conditions = list(_conditions(task))
    for condition in conditions:
        compiler.check_syntax(condition, condition.place, is_expression=True)
    settings = [*task.context.environment, *(written for written, _, _ in task.context.activations)]
    settings.append(getattr(task.context.settings.get("slurm"), "written", None))
    for text in templates_in([*task.arguments, task.loop and task.loop.values, *settings]):
        if text not in conditions:
            compiler.check_syntax(text, text.place)
    if task.loop and task.loop.lookup:
        from provision.templating.lookups import find_lookup

        if find_lookup(task.loop.lookup) is None:
            place = place_of(task.loop.lookup, task.place)
            raise InputError(f"with_{task.loop.lookup}: there is no such lookup; `loop:` takes any list", place)


def handler_names(handler: Task, name: str | None) -> set[str]:
    return {*handler.listen, *([name, handler.titled(name)] if name else [])}


def _missing_handlers(tasks: list[Task], handlers: list[Task]) -> Iterator[InputError]:
    if any(is_template(handler.name) for handler in handlers):
        return
    known = {name for handler in handlers for name in handler_names(handler, handler.name)}
    for task in tasks:
        for name in as_list(task.context.settings.get("notify")):
            if not is_template(name) and str(name) not in known:
                hint = did_you_mean(name, known) or "; add it under `handlers:`"
                yield InputError(f"notify: there is no handler '{name}'{hint}", place_of(name, task.place))


def _needs_lock_step(task: Task, loader: Loader) -> bool:
    context = task.context
    if any(context.settings.get(key) for key in _LOCK_STEP_KEYWORDS) or getattr(task.spec, "changes_inventory", False):
        return True
    if _meta_actions(task) & {"end_play", "end_batch"}:
        return True
    if any(_OTHER_TARGETS.search(text) or _OWN_NAME.search(text) for text in _conditions(task)):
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
