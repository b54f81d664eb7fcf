"""Checks a playbook before any target is touched: what is wrong in it, and whether this run gets there."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from provision.agent.module import UNKNOWN
from provision.errors import InputError, UndefinedVariable
from provision.playbook.argument_specs import EntryPoint
from provision.playbook.handlers import no_such_handler, notified_by
from provision.playbook.include_preview import (
    Inclusion,
    inclusions,
    loop_names,
    names_by_template,
    settled_layers,
    with_literal_arguments,
)
from provision.playbook.keywords import as_list
from provision.playbook.loader import Loader
from provision.playbook.lock_step import runs_in_step
from provision.playbook.model import Block, Exports, Node, Play, Task, Variables
from provision.playbook.problems import Fault, Reach
from provision.playbook.project_files import project_folders, used_words
from provision.playbook.selection import Selection, starts_at
from provision.playbook.task_check import faults_of, reach_of_module, reach_past, switch
from provision.source.project import current_project
from provision.templating.markers import is_template, templates_in

WITHOUT_VARS_FILE = "the play runs without it"

_ENDINGS = ("end_host", "end_play", "end_batch")
_MAX_NAMED_BY_TEMPLATES = 1000  # includes that are read for one play


class RoleCheck(NamedTuple):
    """A role's check of its variables, and what decides whether a failure there would end the play."""

    task: Task
    entry: EntryPoint
    conditions: tuple[Any, ...] | None  # its own and those of the includes around it; None if more than those decide
    reach: Reach


@dataclass(eq=False, repr=False)
class PlayAnalysis:
    """What can be told of a play before it runs."""

    faults: list[Fault] = field(default_factory=list)
    unread: list[InputError] = field(default_factory=list)  # what only the run can tell
    tasks: list[Task] = field(default_factory=list)  # with those of the includes whose names are known
    role_checks: list[RoleCheck] = field(default_factory=list)
    in_step: bool = False

    @property
    def is_complete(self) -> bool:
        return not self.unread

    @property
    def may_change_inventory(self) -> bool:
        return not self.is_complete or any(
            getattr(task.spec, "changes_inventory", False) or task.meta_action == "refresh_inventory"
            for task in self.tasks
        )


class _Route(NamedTuple):
    """How the run comes to a task."""

    reach: Reach
    conditions: tuple[Any, ...] | None = ()  # as in RoleCheck
    is_rescued: bool = False
    is_handler: bool = False
    is_in_template_include: bool = False

    def at_most(self, reach: Reach) -> _Route:
        return self._replace(reach=min(self.reach, reach))


class Analyser:
    """Takes a playbook's plays in order, since one play decides what the next starts from."""

    def __init__(self, selection: Selection, start_at_task: str | None = None, is_preview: bool = False) -> None:
        self.selection, self.is_preview = selection, is_preview
        self.awaited = start_at_task  # until that task is met
        self.assigned: set[str] | None = set()  # the variables that tasks have set so far; None if any may be

    def analyse(self, play: Play, loader: Loader, reach: Reach = Reach.SURELY) -> PlayAnalysis:
        """`reach` says whether the play has a target."""
        return _PlayWalk(self, play, loader).run(reach)

    def note_variables(self, task: Task) -> None:
        parts = task.arguments if task.action == "set_fact" else ()
        names = [name for part in parts for name in (part if isinstance(part, dict) else [part])]
        is_public = task.action == "include_role" and any("public" in part for part in task.arguments)
        if task.action == "include_vars" or is_public or templates_in(names):
            self.assigned = None
        elif self.assigned is not None:
            self.assigned.update(names, [task.register] if task.register else [])


class _PlayWalk:
    def __init__(self, run: Analyser, play: Play, loader: Loader) -> None:
        self._run, self._play, self._loader, self._review = run, play, loader, PlayAnalysis()
        self._exports = Exports(list(play.exports.roles), list(play.exports.handlers))
        self._goes_on = self._role_goes_on = Reach.SURELY  # past the `meta: end_*` tasks so far
        self._notifying: list[tuple[Task, Fault]] = []
        self._read: set[object] = set()  # includes that would give the same tasks again
        self._open: list[object] = []  # those being read
        self._named_by_templates = 0
        self._loop_names: list[str] = []  # of the loops around this point whose items are unknown

    def run(self, reach: Reach) -> PlayAnalysis:
        play, review, handlers = self._play, self._review, self._exports.handlers
        for error in play.missing_vars_files:
            review.faults.append(Fault(error, min(reach, Reach.MAYBE), label=WITHOUT_VARS_FILE))
        if self._run.assigned is not None:
            self._run.assigned.update(question.name for question in play.questions)
        for handler in handlers:
            self._run.note_variables(handler)
            self._goes_on = Reach.MAYBE if handler.meta_action in _ENDINGS else self._goes_on
        self._nodes(play.body, _Route(reach))
        self._goes_on = Reach.SURELY
        for handler in handlers:  # an include among them may add more
            self._task(handler, _Route(min(reach, Reach.MAYBE), None, is_handler=True))
        if review.is_complete and not play.exports.errors and not self._exports.errors:
            self._check_notifications()
        review.in_step = not review.is_complete or runs_in_step(play, self._loader, review.tasks, self._exports.roles)
        return review

    def _nodes(self, nodes: Sequence[Node], route: _Route) -> None:
        for node in nodes:
            if isinstance(node, Task):
                self._task(node, route)
                continue
            before, role_before = self._goes_on, self._role_goes_on
            self._nodes(node.body, route._replace(is_rescued=True, conditions=None) if node.rescue else route)
            if node.rescue:  # a failure may have come before an ending
                self._goes_on = max(self._goes_on, min(before, Reach.MAYBE))
            self._nodes(node.rescue, route._replace(conditions=None).at_most(Reach.MAYBE))
            self._nodes(node.always, route)
            self._role_goes_on = role_before if node.role else self._role_goes_on

    def _is_selected(self, task: Task, route: _Route) -> bool:
        run = self._run
        if route.is_handler:
            return True
        if run.awaited and not task.implied:
            if route.reach == Reach.NEVER or not starts_at(run.awaited, task):
                return False
            run.awaited = None
        return run.selection.admits(task)

    def _task(self, task: Task, route: _Route) -> None:
        review, goes_on = self._review, min(self._goes_on, self._role_goes_on)
        review.tasks.append(task)
        route = route.at_most(goes_on if self._is_selected(task, route) else Reach.NEVER)
        is_ignored = switch(task, "ignore_errors") is not False
        is_sure = route.conditions is not None and goes_on == Reach.SURELY and not task.loop and not is_ignored
        conditions = (*(route.conditions or ()), *task.context.when) if is_sure else None
        if entry := _declared(task):
            review.role_checks.append(RoleCheck(task, entry, conditions, route.reach))
        faults = list(faults_of(task, self._run.is_preview))
        review.faults += [self._placed(fault, task, route) for fault in faults]
        if task.context.settings.get("notify"):
            # A missing handler fails only a task that reports a change.
            reach = Reach.SURELY if _always_changes(task) and not self._run.is_preview else Reach.MAYBE
            fault = Fault(
                InputError(""), min(reach, reach_of_module(task)), label="fails if the task changes something"
            )
            self._notifying.append((task, self._placed(fault, task, route)))
        if is_template(task.module):
            self._cannot_read(task, f"the module {str(task.module)!r}")
        elif task.included and not faults:
            self._include(task, route._replace(conditions=conditions))
        self._run.note_variables(task)
        self._note_ending(task, min(route.reach, reach_of_module(task)))

    def _placed(self, fault: Fault, task: Task, route: _Route) -> Fault:
        """The fault of a task, given how the run comes to that task."""
        reach = min(fault.reach, route.reach)
        if reach == Reach.SURELY and self._review.unread and self._project_ends_plays:
            reach = Reach.MAYBE
        is_handled = route.is_rescued or switch(task, "ignore_errors") is not False or bool(task.failed_when)
        is_optional = reach < Reach.SURELY and (task.spec is None or route.is_in_template_include)
        return fault._replace(reach=reach, is_handled=is_handled, may_be_intended=fault.may_be_intended or is_optional)

    @functools.cached_property
    def _project_ends_plays(self) -> bool:
        """Whether a file that was not read could hold a `meta: end_*`."""
        roles = {role.path for task in self._review.tasks for role in task.context.roles}
        return bool(used_words([*_ENDINGS, "end_role"], project_folders(self._play.context.playbook_dirs), roles))

    def _note_ending(self, task: Task, reach: Reach) -> None:
        if is_template(task.meta_action):
            self._goes_on = min(self._goes_on, Reach.MAYBE)
        elif task.meta_action in _ENDINGS:
            self._goes_on = min(self._goes_on, Reach(Reach.SURELY - reach))
        elif task.meta_action == "end_role":
            self._role_goes_on = min(self._role_goes_on, Reach(Reach.SURELY - reach))

    def _cannot_read(self, task: Task, what: str) -> None:
        self._review.unread.append(InputError(f"{what} is known only when a target gets here", task.place))
        self._run.assigned = None if task.included else self._run.assigned

    def _include(self, task: Task, route: _Route) -> None:
        is_templated, run = names_by_template(task), self._run
        is_fixed = run.assigned is not None and not templates_in(list(self._play.vars_files))
        hidden = dict.fromkeys(self._loop_names, UNKNOWN)
        settled = [hidden, *settled_layers(task, self._loader, run.assigned if is_fixed else None)]
        try:
            found = self._inclusions(task, settled)
            if found is None and not is_templated:
                found, route = inclusions(with_literal_arguments(task), settled), route._replace(conditions=None)
            if found is None:
                self._cannot_read(task, f"what {task.action} names")
                # The inventory or a task may give other values, but the playbook's own are worth a look.
                found = self._inclusions(task, [hidden, *self._loader.static_layers(task.context)])
                route = route._replace(conditions=None).at_most(Reach.MAYBE)
        except InputError as error:
            self._review.faults.append(self._placed(Fault(error, reach_of_module(task)), task, route))
            return
        has_items = any(inclusion.variables for inclusion in found or ())
        route = route.at_most(reach_past(task.context.when) if has_items else reach_of_module(task))
        if is_templated:
            self._named_by_templates += len(found or ()) or 1
            route = route._replace(is_in_template_include=True)
        for inclusion in found or ():
            outer = self._loop_names
            unknown = [] if inclusion.variables else loop_names(task)
            self._loop_names = [name for name in outer if name not in inclusion.variables] + unknown
            self._expand(task, inclusion, route)
            self._loop_names = outer

    def _inclusions(self, task: Task, layers: Sequence[Variables]) -> list[Inclusion] | None:
        return inclusions(task, layers) if self._named_by_templates < _MAX_NAMED_BY_TEMPLATES else None

    def _expand(self, task: Task, inclusion: Inclusion, route: _Route) -> None:
        assert task.included
        named = (task.place, inclusion.names)
        key = (named, route.reach, route.is_rescued)
        if named in self._open and route.is_in_template_include:
            self._cannot_read(task, f"how often {task.action} repeats itself")
        if named in self._open or key in self._read:
            return
        context = replace(task.included, parameters=(inclusion.variables, *task.included.parameters))
        errors_before, templates_before = len(self._exports.errors), self._named_by_templates
        try:
            block = self._loader.expand(task, inclusion.arguments, context, self._exports)
        except InputError as error:
            block = Block(())
            self._exports.errors.append(error)
        errors = self._exports.errors[errors_before:]
        for problem in errors:
            if isinstance(problem, UndefinedVariable) and (task.loop or self._loop_names or _applies_tags(inclusion)):
                self._cannot_read(task, f"a variable that {task.action} passes on")
                continue
            is_absent = (problem.place or task.place) == task.place or names_by_template(task)
            fault = Fault(problem, Reach.SURELY, may_be_intended=is_absent and route.reach < Reach.SURELY)
            self._review.faults.append(self._placed(fault, task, route))
        self._open.append(named)
        self._nodes([block], route)
        self._open.pop()
        if self._named_by_templates == templates_before:
            self._read.add(key)

    def _check_notifications(self) -> None:
        handlers = [(handler, handler.name) for handler in self._exports.handlers]
        if (
            any(is_template(name) for _, name in handlers)
            or not current_project().run_settings.fails_on_missing_handler
        ):
            return
        for task, fault in self._notifying:
            for name in as_list(task.context.settings["notify"]):
                if not is_template(name) and not notified_by(str(name), handlers):
                    wanted = name if isinstance(name, str) else str(name)
                    self._review.faults.append(fault._replace(error=no_such_handler(wanted, handlers, task)))


def _applies_tags(inclusion: Inclusion) -> bool:
    return bool(templates_in((inclusion.arguments.get("apply") or {}).get("tags")))


def _always_changes(task: Task) -> bool:
    if task.changed_when or switch(task, "check_mode") is not False:
        return bool(task.changed_when) and all(condition is True for condition in task.changed_when)
    is_plain = all(isinstance(part, dict) and not part.keys() & {"creates", "removes"} for part in task.arguments)
    return task.action in ("command", "shell") and is_plain


def _declared(task: Task) -> EntryPoint | None:
    specs = (part.get("argument_spec") for part in task.arguments if isinstance(part, dict))
    return next((spec for spec in specs if isinstance(spec, EntryPoint)), None)
