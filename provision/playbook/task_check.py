"""Finds what is wrong with one task as it is written, and whether the task gets as far as each mistake."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL
from provision.agent.module import Module
from provision.errors import InputError
from provision.playbook.arguments import check_arguments
from provision.playbook.keywords import SETTINGS, as_list
from provision.playbook.model import Loop, Task
from provision.playbook.problems import Fault, Reach
from provision.source.values import Text, place_of
from provision.templating import compiler
from provision.templating.markers import is_template, templates_in
from provision.templating.unknown_names import require_lookup, unknown_names


def switch(task: Task, keyword: str) -> bool | None:
    """A keyword that is true or false. None if it is a template."""
    value = task.context.settings.get(keyword, False)
    return None if templates_in(value) else BOOL.parse(value)


def reach_past(conditions: Sequence[Any]) -> Reach:
    if any(condition is False for condition in conditions):
        return Reach.NEVER
    return Reach.SURELY if all(condition is True for condition in conditions) else Reach.MAYBE


def reach_of_module(task: Task) -> Reach:
    """Past its loop and its conditions."""
    return min(_reach_of_items(task.loop), reach_past(task.context.when))


def _reach_of_items(loop: Loop | None) -> Reach:
    if loop is None:
        return Reach.SURELY
    if not isinstance(loop.values, list) or loop.lookup not in (None, "list", "items"):
        return Reach.MAYBE
    # with_items flattens, so a list or a template among its items may add none.
    if any(loop.lookup != "items" or not (isinstance(item, list) or is_template(item)) for item in loop.values):
        return Reach.SURELY
    return Reach.MAYBE if loop.values else Reach.NEVER


def _asserted(task: Task) -> list[Any]:
    parts = task.arguments if task.action == "assert" else ()
    return [item for part in parts if isinstance(part, dict) for item in as_list(part.get("that"))]


def _judging(task: Task) -> list[tuple[Any, ...]]:
    return [task.changed_when, task.failed_when, task.retry.until if task.retry else ()]


def conditions_of(task: Task) -> list[Text]:
    every = (*task.context.when, *(item for conditions in _judging(task) for item in conditions), *_asserted(task))
    return [condition for condition in every if isinstance(condition, Text) and condition.strip()]


def is_module(task: Task) -> bool:
    """Whether it runs on a target."""
    return task.spec is not None and issubclass(task.spec, Module)


def faults_of(task: Task, is_preview: bool) -> Iterator[Fault]:
    """Each with its reach for a run that gets to the task."""
    context, reach = task.context, reach_of_module(task)
    if task.loop:
        yield from _of_loop(task, task.loop, Reach.SURELY if reach_past(context.when) == Reach.SURELY else Reach.MAYBE)
    yield from _of_conditions(context.when, _reach_of_items(task.loop))
    if is_template(task.module):
        yield from _of_templates(task.module, reach)
    else:
        yield from _of_arguments(task, reach)
    asserted = _asserted(task)
    for text in templates_in(list(task.arguments)):
        yield from () if text in asserted else _of_templates(text, reach)
    for condition in asserted:
        yield from _of_conditions([condition], reach)
    for conditions in _judging(task):  # a preview may skip the task
        yield from _of_conditions(conditions, min(reach, Reach.MAYBE) if is_preview and is_module(task) else reach)
    on_target = reach if is_module(task) and not task.implied else min(reach, Reach.MAYBE)
    settings = [*context.environment, *(written for written, _, _ in context.activations)]
    yield from _of_templates([*settings, getattr(context.settings.get("slurm"), "written", None)], on_target)
    if is_module(task):
        yield from _of_become_method(task, reach)


def _of_arguments(task: Task, reach: Reach) -> Iterator[Fault]:
    try:
        check_arguments(task, with_omits=False)
    except InputError as error:
        yield Fault(error, reach, may_be_intended=task.spec is None and reach < Reach.SURELY)
        return
    try:
        if "omit" in repr(task.arguments):
            check_arguments(task)
    except InputError as error:
        yield Fault(error, min(reach, Reach.MAYBE), may_be_intended=True)


def _of_loop(task: Task, loop: Loop, reach: Reach) -> Iterator[Fault]:
    # with_first_found passes over the names that it can't render.
    yield from _of_templates(loop.values, min(reach, Reach.MAYBE) if loop.lookup == "first_found" else reach)
    if error := missing_lookup(task):
        yield Fault(error, min(reach, reach_past(task.context.when)))
    elif not loop.lookup and not is_template(loop.values) and not isinstance(loop.values, list):
        hint = "; use dict2items on a mapping" if isinstance(loop.values, dict) else ""
        if isinstance(loop.values, str) and loop.values:
            hint = f'; write "{{{{ {loop.values} }}}}" for a variable'
        key = next(key for key in task.written if key == "loop")
        yield Fault(InputError(f"loop takes a list{hint}", place_of(key, task.place)), reach)


def missing_lookup(task: Task) -> InputError | None:
    """The error, if `with_NAME` names a lookup that there isn't."""
    if task.loop and (name := task.loop.lookup):
        try:
            require_lookup(name)
        except InputError as error:
            message = error.message.replace(f"unknown lookup '{name}'", "there is no such lookup")
            return InputError(f"with_{name}: {message}", place_of(name, task.place))
    return None


def _of_become_method(task: Task, reach: Reach) -> Iterator[Fault]:
    """It matters only under `become`, which a flag or a variable may also turn on."""
    method, settings = task.context.settings.get("become_method"), task.context.settings
    if method is None or templates_in(method) or ("become" in settings and switch(task, "become") is False):
        return
    try:
        SETTINGS["become_method"].parse(method)
    except BadArgument as error:
        located = InputError(f"become_method: {error.message}", place_of(method, task.place))
        yield Fault(located, reach if switch(task, "become") else min(reach, Reach.MAYBE))


def _of_conditions(conditions: Sequence[Any], reach: Reach) -> Iterator[Fault]:
    for index, condition in enumerate(conditions):
        if isinstance(condition, Text) and condition.strip():
            yield from _of_text(condition, min(reach, reach_past(conditions[:index])), is_expression=True)


def _of_templates(value: Any, reach: Reach) -> Iterator[Fault]:
    for text in templates_in(value):
        yield from _of_text(text, reach, is_expression=False)


def _of_text(text: Text, reach: Reach, is_expression: bool) -> Iterator[Fault]:
    try:
        compiler.check_syntax(text, text.place, is_expression)
    except InputError as error:
        yield Fault(error, reach)
        return
    for error_of_name, is_in_branch in unknown_names(text, is_expression):
        yield Fault(error_of_name, min(reach, Reach.MAYBE) if is_in_branch else reach, may_be_intended=True)
