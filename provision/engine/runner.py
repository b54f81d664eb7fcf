"""Runs a playbook: first everything that can be checked without a target, then each play in turn."""

from __future__ import annotations

import functools
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from provision.agent.failure import did_you_mean
from provision.engine.events import PlayStarted, RunNotice
from provision.engine.options import Options
from provision.engine.pool import ConnectionPool
from provision.engine.pruning import Pruning
from provision.engine.routes import route_of
from provision.engine.strategy import PlayStrategy
from provision.engine.variable_check import CheckedPlay, Findings, check_variables
from provision.engine.variables import RunVariables
from provision.engine.vars_prompt import answers, check_answerable
from provision.errors import InputError, ProvisionError, UndefinedVariable
from provision.inventory.model import Inventory
from provision.playbook.loader import Loader
from provision.playbook.lock_step import sees_other_targets
from provision.playbook.model import Play, Variables, tasks_in
from provision.playbook.plays import Playbook, pattern_of
from provision.playbook.problems import Fault, InputErrors, Reach
from provision.playbook.selection import SPECIAL_TAGS, starts_at
from provision.playbook.validation import WITHOUT_VARS_FILE, Analyser, PlayAnalysis
from provision.source.patterns import LOCAL_NAMES
from provision.source.values import place_of
from provision.source.yaml_reader import SourceWarning
from provision.templating.scope import Scope

_MAX_WARNINGS = 5


class PlannedPlay(NamedTuple):
    play: Play
    loader: Loader
    review: PlayAnalysis
    targets: list[str]
    in_step: bool
    allowed: frozenset[str] | None = None  # what -l or --me leaves
    is_open: bool = False  # an earlier play may add to its targets


def plan(
    playbook: Playbook,
    inventory: Inventory,
    chosen: Sequence[str] | None,
    options: Options,
    strict: bool = False,
    unattended: bool = False,
) -> list[PlannedPlay]:
    """Raises InputError for what is certain to fail the run, and warns of what may.

    `chosen` is what -l or --me leaves. With `unattended`, a mistake is an error even in a task that may not be
    reached. With `strict`, so is also a variable that seems misspelt.
    """
    planned: list[PlannedPlay] = []
    allowed = None if chosen is None else frozenset(chosen)
    analyser, is_one_play = Analyser(options.selection, options.start_at_task, options.check), len(playbook.plays) == 1
    for play, loader in playbook.plays:
        is_open = any(earlier.review.may_change_inventory for earlier in planned)
        is_open |= bool(planned) and "hostvars" in str(play.late_hosts)
        try:
            targets = _targets(play, loader, inventory, allowed, is_one_play, _of_inventory(play, inventory, options))
        except UndefinedVariable:
            if not is_open:
                raise
            targets = []
        review = analyser.analyse(play, loader, Reach.SURELY if targets else Reach.MAYBE if is_open else Reach.NEVER)
        layers = {id(layer): layer for name in targets for layer in inventory.layers(name, play.context.playbook_dir)}
        written = [dict(options.extra_vars), *(dict(layer.values) for layer in layers.values())]
        planned.append(
            PlannedPlay(play, loader, review, targets, review.in_step or sees_other_targets(written), allowed, is_open)
        )
    reviews = _with_cleared_errors([entry.review for entry in planned])
    faults = [fault for review in reviews for fault in review.faults]
    if problems := [fault.error for fault in faults if _refuses(fault, options, unattended or strict)]:
        raise InputErrors(problems)
    _check_names(playbook, reviews, options)
    for entry in planned:
        for name in entry.targets:
            _check_route(name, entry.play, inventory, options)
    checked = [CheckedPlay(entry.play, entry.loader, entry.review, entry.targets) for entry in planned]
    findings = check_variables(checked, inventory, options)
    if strict and findings.misspellings:
        raise InputErrors([*findings.problems, *findings.misspellings])
    for misspelling in findings.misspellings:
        warnings.warn(SourceWarning(str(misspelling)), stacklevel=1)
    if findings.problems:
        raise InputErrors(findings.problems)
    if not any(entry.targets for entry in planned):
        patterns = ", ".join(dict.fromkeys(f"'{play.hosts}'" for play, _ in playbook.plays))
        among = "in the inventory" if chosen is None else "among those chosen"
        raise InputError(f"no target {among} is in the playbook's hosts ({patterns}); see `provision inventory`")
    _warn_of([*faults, *(Fault(doubt, Reach.MAYBE) for doubt in findings.doubts)])
    return planned


def analyse_for_any_target(playbook: Playbook, options: Options) -> list[PlayAnalysis]:
    """As if each play had one."""
    analyser = Analyser(options.selection, options.start_at_task, options.check)
    return _with_cleared_errors([analyser.analyse(play, loader) for play, loader in playbook.plays])


def _with_cleared_errors(reviews: list[PlayAnalysis]) -> list[PlayAnalysis]:
    """No failure is certain to fail a run that may clear it."""
    clearing = [any(task.meta_action == "clear_host_errors" for task in review.tasks) for review in reviews]
    for index, review in enumerate(reviews):
        if any(clearing[index:]):
            review.faults = [fault._replace(is_handled=True) for fault in review.faults]
    return reviews


def _refuses(fault: Fault, options: Options, unattended: bool) -> bool:
    # Without a file's variables, --prune would remove what they ask for.
    is_unsafe = options.prune and fault.label == WITHOUT_VARS_FILE and fault.reach != Reach.NEVER
    return is_unsafe or fault.refuses(unattended)


def _warn_of(faults: Sequence[Fault]) -> None:
    """A line for each kind of mistake that this run may meet, up to a few."""
    alike: dict[str, dict[str, Fault]] = {}
    for fault in faults:
        if fault.reach != Reach.NEVER:
            alike.setdefault(fault.error.message, {}).setdefault(str(fault.error), fault)
    lines = [
        first.labelled + (f" (and in {len(others)} more place{'s' * (len(others) > 1)})" if others else "")
        for first, *others in (same.values() for same in alike.values())
    ]
    if len(lines) > _MAX_WARNINGS:
        shown = _MAX_WARNINGS - 1
        lines[shown:] = [f"{len(lines) - shown} more like these; --syntax-check lists them all"]
    for line in lines:
        warnings.warn(SourceWarning(line), stacklevel=1)


def variable_findings(
    playbook: Playbook,
    reviews: list[PlayAnalysis],
    inventory: Inventory,
    chosen: Sequence[str] | None,
    options: Options,
) -> Findings:
    """The check of roles' variables that `plan` makes, for a playbook that need not have targets."""
    allowed = None if chosen is None else frozenset(chosen)
    plays = []
    for (play, loader), review in zip(playbook.plays, reviews, strict=True):
        try:
            targets = _targets(play, loader, inventory, allowed, False, _of_inventory(play, inventory, options))
        except UndefinedVariable:
            targets = []
        plays.append(CheckedPlay(play, loader, review, targets))
    return check_variables(plays, inventory, options, without_targets=True)


def _of_inventory(play: Play, inventory: Inventory, options: Options) -> Callable[[str], Variables]:
    return lambda name: Scope([options.extra_vars, inventory.variables(name, play.context.playbook_dir)])


def _targets(
    play: Play,
    loader: Loader,
    inventory: Inventory,
    allowed: frozenset[str] | None,
    strict: bool,
    variables_of: Callable[[str], Variables],
) -> list[str]:
    pattern = play.hosts
    if play.late_hosts is not None:
        hostvars = {name: variables_of(name) for name in (*LOCAL_NAMES, *inventory.targets)}
        scope = loader.static_scope(play.context).overlaid({"groups": inventory.groups, "hostvars": hostvars})
        pattern = pattern_of(scope.render(play.late_hosts))
    matched = inventory.select(pattern, place_of(play.hosts, play.place), strict) if pattern else []
    return _ordered([name for name in matched if allowed is None or name in allowed], play.order)


def _check_names(playbook: Playbook, reviews: list[PlayAnalysis], options: Options) -> None:
    """A misspelt tag or task name would run nothing, and look like success."""
    if all(review.is_complete for review in reviews):
        known = {tag for review in reviews for task in review.tasks for tag in task.context.tags} | SPECIAL_TAGS
        for tag in sorted(options.selection.only - known):
            raise InputError(f"--tags: no task has the tag '{tag}'{did_you_mean(tag, known)}; see --list-tasks")
    tasks = [task for play, _ in playbook.plays for task in tasks_in(play.body)]
    if (wanted := options.start_at_task) and not any(starts_at(wanted, task) for task in tasks):
        hint = did_you_mean(wanted, [task.name for task in tasks if task.name])
        raise InputError(f"--start-at-task: no task is named '{wanted}'{hint}; see --list-tasks")


def _check_route(name: str, play: Play, inventory: Inventory, options: Options) -> None:
    scope = Scope([options.extra_vars, play.variables, inventory.variables(name, play.context.playbook_dir)])
    try:
        route_of(inventory.target(name), scope, play.context.settings, options)
    except UndefinedVariable:
        return  # an earlier play may set it


def _ordered(names: list[str], order: str) -> list[str]:
    if order == "shuffle":
        return random.sample(names, len(names))
    ordered = sorted(names) if order.endswith("sorted") else names
    return ordered[::-1] if order.startswith("reverse") else ordered


def _batches(names: list[str], serial: Sequence[str]) -> Iterator[list[str]]:
    sizes = [max(1, len(names) * int(size[:-1]) // 100) if size.endswith("%") else int(size) for size in serial]
    start = 0
    while start < len(names):
        size = (sizes.pop(0) if len(sizes) > 1 else sizes[0] if sizes else 0) or len(names)
        yield names[start : start + size]
        start += size


def run_plays(planned: Sequence[PlannedPlay], pool: ConnectionPool) -> None:
    known = RunVariables(pool)
    for entry in planned:
        check_answerable(entry.play.questions if entry.targets else (), pool)
    pruning = Pruning(known, [entry.play for entry in planned], {entry.play for entry in planned if entry.is_open})
    try:
        for index in range(len(planned)):
            later = planned[index + 1 :]
            goes_on = _run_play(planned[index], later, known, pruning) and not pool.interrupted.is_set()
            if not goes_on or not any(pruning.records(entry.play) for entry in later):
                pruning.conclude_all(is_cut_short=not goes_on, is_last_use=not (goes_on and later))
            if not goes_on:
                break
    finally:
        pool.finish_all()


def _run_play(entry: PlannedPlay, later: Sequence[PlannedPlay], known: RunVariables, pruning: Pruning) -> bool:
    """Whether the playbook goes on."""
    pool, play = known.pool, entry.play
    if entry.is_open:
        variables_of = functools.partial(known.of_target, playbook_dir=play.context.playbook_dir, more={})
        try:
            entry = entry._replace(
                targets=_targets(play, entry.loader, pool.inventory, entry.allowed, False, variables_of)
            )
        except InputError as error:
            raise ProvisionError(error.message, error.place) from None  # targets have been touched by now
    pruning.expect(play, entry.targets)
    if play.questions and entry.targets:
        given = answers(play.questions, entry.loader.static_scope(play.context), pool)
        play = replace(play, variables={**play.variables, **given})
    if not entry.targets:
        pool.emit(RunNotice(f"{play.place}: skipped the play '{play.name}': no chosen target is in '{play.hosts}'"))
    # A login that nothing will use again ends at once, so that only `forks` are open at a time.
    may_be_delegate = any(other.in_step or other.is_open for other in (entry, *later))
    needed_later = {name for other in later for name in other.targets}

    def on_done(name: str) -> None:
        if not may_be_delegate and (name not in needed_later or name in pool.failed):
            pruning.conclude(name, is_last_use=True)
            pool.finish(name)

    active = [name for name in entry.targets if name not in pool.failed]
    cleared: set[str] = set()
    for batch in _batches(entry.targets, play.serial):
        if not (names := [name for name in batch if name not in pool.failed]):
            continue
        pool.emit(PlayStarted(play.name, names))
        strategy = PlayStrategy(known, play, entry.loader, names, active, on_done)
        if entry.in_step and len(names) > 1:
            strategy.run_in_step()
        else:
            strategy.run_independently()
        if strategy.has_lost_too_many() or pool.interrupted.is_set():
            return False
        cleared |= strategy.shared.cleared
        if strategy.shared.ends_play:
            break
    pool.is_past_start |= any(known.memory(name).has_started for name in entry.targets)
    pool.each(cleared.intersection(entry.targets), pool.clear_errors)
    return True
