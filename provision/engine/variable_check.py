"""Checks the variables of a playbook's roles before any login, as far as they are known by then.

What can't be known yet, such as a fact or a $VAR, is left to the task with which each role starts.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from provision.agent.module import UNKNOWN
from provision.engine.options import Options
from provision.errors import InputError, Place
from provision.inventory.model import Inventory
from provision.playbook.argument_check import ArgumentCheck, NotKnown, Problem, unknown_parameters
from provision.playbook.argument_specs import Option
from provision.playbook.known_scope import KnownScope
from provision.playbook.loader import Loader
from provision.playbook.misspellings import find_misspellings
from provision.playbook.model import Play, Variables
from provision.playbook.problems import Reach
from provision.playbook.validation import PlayAnalysis, RoleCheck
from provision.source.values import place_of
from provision.templating.markers import OMIT, is_template, templates_in
from provision.templating.scope import Scope


class CheckedPlay(NamedTuple):
    play: Play
    loader: Loader
    review: PlayAnalysis
    targets: Sequence[str]


@dataclass
class Findings:
    problems: list[InputError] = field(default_factory=list)
    doubts: list[InputError] = field(default_factory=list)  # wrong for a role that may not run
    misspellings: list[InputError] = field(default_factory=list)


class _SetByTasks(NamedTuple):
    names: frozenset[str]
    has_others: bool  # files of variables, or tasks, that are chosen at run time
    has_facts: bool  # a module other than `setup` gives facts


class _Target(NamedTuple):
    name: str
    magic: Variables
    variables: Variables
    layers: Sequence[Variables]  # as written, strongest first


def check_variables(
    plays: Sequence[CheckedPlay], inventory: Inventory, options: Options, without_targets: bool = False
) -> Findings:
    """With `without_targets`, a play that has none is checked for what it and -e set."""
    findings = Findings()
    if not any(play.review.role_checks for play in plays):
        return findings
    by_tasks = _set_by_tasks(plays)
    written: dict[int, Variables] = {id(options.extra_vars): options.extra_vars}
    for play in plays:
        checks = [check for check in play.review.role_checks if options.selection.admits(check.task)]
        # --start-at-task may pass over a shipped role's check, and still run the role.
        checks = [check for check in checks if check.reach != Reach.NEVER or check.entry.is_native]
        roles = [_RoleVariables(check, play, options, by_tasks, findings) for check in checks]
        for name in play.targets if roles else ():
            target = _target(name, play.play, inventory)
            written.update((id(layer), layer) for layer in target.layers)
            for role in roles:
                role.check(target)
        if without_targets and not play.targets:
            for role in roles:
                role.check(None)
        written.update((id(layer), layer) for layer in play.loader.play_vars)
    reviews = [play.review for play in plays]
    findings.misspellings = find_misspellings(list(written.values()), reviews, by_tasks.names)
    return findings


def _target(name: str, play: Play, inventory: Inventory) -> _Target:
    folder = play.context.playbook_dir
    magic = {"inventory_hostname": name, "group_names": inventory.target(name).group_names, "groups": inventory.groups}
    layers = [layer.values for layer in reversed(inventory.layers(name, folder))]
    return _Target(name, magic, inventory.variables(name, folder), layers)


def _set_by_tasks(plays: Sequence[CheckedPlay]) -> _SetByTasks:
    names = {question.name for play in plays for question in play.play.questions}
    has_others = any(not play.review.is_complete or templates_in(list(play.play.vars_files)) for play in plays)
    has_facts = False
    for task in (task for play in plays for task in play.review.tasks):
        names.update([task.register] if task.register else [])
        if task.loop:
            names.update(str(task.loop.control.get(key, "item")) for key in ("loop_var", "index_var"))
        if task.action == "set_fact":
            names.update(name for part in task.arguments if isinstance(part, dict) for name in part)
            has_others |= any(is_template(part) or any(map(is_template, part)) for part in task.arguments)
        is_public = task.action == "include_role" and any("public" in part for part in task.arguments)
        has_others |= task.action in ("include_vars", "add_host", "group_by") or is_public
        has_facts |= getattr(task.spec, "gives_facts", False) and task.action not in ("setup", "gather_facts")
    return _SetByTasks(frozenset(names), has_others, has_facts)


def _merged(strongest_first: Sequence[Variables]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in reversed(strongest_first):
        merged.update(layer)
    return merged


class _RoleVariables:
    """One role's variables, on one target after another. A value that passed is not looked at again."""

    def __init__(
        self, check: RoleCheck, play: CheckedPlay, options: Options, by_tasks: _SetByTasks, findings: Findings
    ) -> None:
        context = check.task.context
        roles = [*context.roles, *reversed(play.play.exports.roles)]
        self._check, self._by_tasks, self._findings = check, by_tasks, findings
        self._above = [options.extra_vars, *context.parameters, dict.fromkeys(by_tasks.names, UNKNOWN)]
        self._above += [*context.variables, *(layer for role in roles for layer in role.variables)]
        self._above += play.loader.play_vars
        self._below = [layer for role in roles for layer in role.defaults]
        self._stronger, self._defaults = _merged(self._above), _merged(self._below)
        self._parameters: Variables = check.task.arguments[0].get("provided_arguments", {})
        self._may_be_passed_over = bool(options.start_at_task) or by_tasks.has_others
        self._passed: dict[tuple[Option, int], Any] = {}  # holds each value, so that its id stays its own
        self._said: set[tuple[Problem, bool | None]] = set()

    def check(self, target: _Target | None) -> None:
        entry, is_whole = self._check.entry, target is not None and not self._by_tasks.has_others
        given: list[Variables] = [target.magic, self._stronger, target.variables] if target else [self._stronger]
        scope = KnownScope([*given, self._defaults] if is_whole else given)
        for problem in unknown_parameters(entry.options, self._parameters):
            self._report(problem, self._runs(scope))
        for option in entry.options.values():
            name = next(filter(self._parameters.__contains__, option.aliases), option.name)
            value = self._stronger.get(name, target.variables.get(name, OMIT) if target else OMIT)
            is_given = value is not OMIT
            if not is_given:
                value = self._defaults.get(name, OMIT)
                may_be_fact = value is OMIT and (self._by_tasks.has_facts or name.startswith("ansible_"))
                # A default that is made from a wrong variable would only repeat that variable's problem.
                if not is_whole or may_be_fact or (option.empty and is_template(value)):
                    continue
            if value is UNKNOWN or (option, id(value)) in self._passed:
                continue
            check = ArgumentCheck(scope, entry.is_native, may_defer=True)
            problems = check.variable(option, value)
            if not problems and not check.has_used_scope:
                self._passed[option, id(value)] = value
            if not problems or (runs := self._runs(scope, option, is_given and bool(value))) is False:
                continue
            whose = f" for {target.name}" if target and (not is_given or check.has_used_scope) else ""
            for problem in problems:
                self._report(problem._replace(place=self._place_of(problem, name, target, is_given)), runs, whose)

    def _place_of(self, problem: Problem, name: str, target: _Target | None, is_given: bool) -> Place:
        """For what nobody set, where the role is named. A boolean has no place of its own, so it takes its key's."""
        if not is_given and self._check.entry.is_native:
            return self._check.task.place
        layers = [*self._above, *(target.layers if target else ()), *self._below]
        key = next((key for layer in layers for key in layer if key == name), None)
        return problem.place or place_of(key, self._check.task.place)

    def _report(self, problem: Problem, runs: bool | None, whose: str = "") -> None:
        if runs is False or (problem, runs) in self._said:
            return
        self._said.add((problem, runs))
        role = self._check.task.context.roles[0].name
        error = InputError(f"{problem.message} [role {role}{whose}]", problem.place)
        (self._findings.problems if runs else self._findings.doubts).append(error)

    def _runs(self, scope: Scope, option: Option | None = None, is_set: bool = False) -> bool | None:
        """Whether a problem is sure to matter, or None if only the run can tell."""
        conditions, is_native = self._check.conditions, self._check.entry.is_native
        if conditions is None:
            return None
        # `tmux: ture` is false, and would switch off the very role that can tell that it is wrong.
        is_switch = option and option.type == "bool" and option.name in re.findall(r"\w+", str(conditions))
        if is_native and is_set and is_switch:
            return True
        answers = set(_answers(conditions, scope))
        if False in answers:
            return False
        is_sure = None not in answers and not self._may_be_passed_over
        return True if is_sure or (is_native and is_set) else None


def _answers(conditions: Sequence[Any], scope: Scope) -> Iterator[bool | None]:
    for condition in conditions:
        try:
            yield scope.holds(condition)
        except (NotKnown, InputError):
            yield None
