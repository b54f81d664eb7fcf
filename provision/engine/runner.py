"""Runs a playbook: first everything that can be checked without a target, then each play in turn."""

from __future__ import annotations

import random
import warnings
from collections.abc import Iterator, Sequence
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
from provision.engine.walker import starts_at
from provision.errors import InputError, UndefinedVariable
from provision.inventory.model import Inventory
from provision.playbook.loader import Loader
from provision.playbook.model import Play, tasks_in
from provision.playbook.plays import Playbook
from provision.playbook.selection import SPECIAL_TAGS
from provision.playbook.validation import PlayAnalysis, analyse_play, sees_other_targets
from provision.source.values import place_of
from provision.source.yaml_reader import SourceWarning
from provision.templating.scope import Scope


class PlannedPlay(NamedTuple):
    play: Play
    loader: Loader
    review: PlayAnalysis
    targets: list[str]
    in_step: bool
    allowed: frozenset[str] | None = None  # what -l or --me leaves
    is_open: bool = False  # an earlier play may add to its targets


class InputErrors(InputError):
    """Several errors, reported together."""

    def __init__(self, errors: Sequence[InputError]) -> None:
        super().__init__("\n".join(dict.fromkeys(map(str, errors))))


def plan(
    playbook: Playbook, inventory: Inventory, chosen: Sequence[str] | None, options: Options, strict: bool = False
) -> list[PlannedPlay]:
    """Raises InputError for whatever can be known to be wrong. `chosen` is what -l or --me leaves.

    With `strict`, a variable that seems misspelt is an error too.
    """
    reviews = [analyse_play(play, loader, options.selection) for play, loader in playbook.plays]
    if problems := [problem for review in reviews for problem in review.problems]:
        raise InputErrors(problems)
    _check_names(playbook, reviews, options)
    planned: list[PlannedPlay] = []
    allowed = None if chosen is None else frozenset(chosen)
    for (play, loader), review in zip(playbook.plays, reviews, strict=True):
        targets = _targets(play, inventory, allowed, strict=len(playbook.plays) == 1)
        is_open = any(earlier.review.may_change_inventory for earlier in planned)
        layers = {id(layer): layer for name in targets for layer in inventory.layers(name, play.context.playbook_dir)}
        written = [dict(options.extra_vars), *(dict(layer.values) for layer in layers.values())]
        planned.append(
            PlannedPlay(play, loader, review, targets, review.in_step or sees_other_targets(written), allowed, is_open)
        )
        for name in targets:
            _check_route(name, play, inventory, options)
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
    return planned


def variable_findings(
    playbook: Playbook,
    reviews: list[PlayAnalysis],
    inventory: Inventory,
    chosen: Sequence[str] | None,
    options: Options,
) -> Findings:
    """The check of roles' variables that `plan` makes, for a playbook that need not have targets."""
    allowed = None if chosen is None else frozenset(chosen)
    plays = [
        CheckedPlay(play, loader, review, _targets(play, inventory, allowed, strict=False))
        for (play, loader), review in zip(playbook.plays, reviews, strict=True)
    ]
    return check_variables(plays, inventory, options, without_targets=True)


def _targets(play: Play, inventory: Inventory, allowed: frozenset[str] | None, strict: bool) -> list[str]:
    matched = inventory.select(play.hosts, place_of(play.hosts, play.place), strict)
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
                pruning.conclude_all(is_cut_short=not goes_on)
            if not goes_on:
                break
    finally:
        pool.finish_all()


def _run_play(entry: PlannedPlay, later: Sequence[PlannedPlay], known: RunVariables, pruning: Pruning) -> bool:
    """Whether the playbook goes on."""
    pool, play = known.pool, entry.play
    if entry.is_open:
        entry = entry._replace(targets=_targets(play, pool.inventory, entry.allowed, strict=False))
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
            pruning.conclude(name)
            pool.finish(name)

    active = [name for name in entry.targets if name not in pool.failed]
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
        if strategy.shared.ends_play:
            break
    return True
