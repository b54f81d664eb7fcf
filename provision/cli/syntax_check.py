"""`run --syntax-check`: all that is wrong with a playbook, all that may be, and what could not be read."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field

from provision.cli.exits import Exit
from provision.cli.flags import Flags
from provision.cli.selection import chosen_targets, open_inventory
from provision.cli.terminal import Terminal
from provision.engine.options import Options
from provision.engine.runner import analyse_for_any_target, variable_findings
from provision.engine.variable_check import Findings
from provision.errors import InputError
from provision.inventory.load import load_inventory
from provision.playbook.bridge.locate import library_file
from provision.playbook.catalog import bridged_name
from provision.playbook.plays import Playbook
from provision.playbook.problems import collected, distinct
from provision.playbook.validation import PlayAnalysis
from provision.source.files import shown
from provision.source.vault import NoVaultPassword
from provision.source.yaml_reader import SourceWarning


@dataclass
class _Report:
    playbook: str
    unsupported: list[str] = field(default_factory=list)  # the warnings about tasks, without their label
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    bridged: list[dict[str, str]] = field(default_factory=list)


def check_syntax(name: str, load: Callable[[list[InputError]], Playbook], options: Options, flags: Flags) -> Exit:
    """`load` adds to the list what it can't read, and gives the rest."""
    errors: list[InputError] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SourceWarning)
        playbook = load(errors)
        reviews = analyse_for_any_target(playbook, options)
        faults = [fault for review in reviews for fault in review.faults]
        errors += [fault.error for fault in faults if fault.is_certain]
        findings, unread = Findings(), [error for review in reviews for error in review.unread]
        with collected(errors):
            findings = _variable_findings(playbook, reviews, options, flags, unread)
    report = _Report(name, errors=distinct([*errors, *findings.problems, *findings.misspellings]))
    labelled = {str(fault.error): fault.labelled for fault in faults}
    labelled |= {str(doubt): f"{doubt} [fails if it is reached]" for doubt in findings.doubts}
    report.unsupported = [text for text in labelled if text not in report.errors]
    notes = (str(note.message) for note in caught if issubclass(note.category, SourceWarning))
    report.warnings = [*(labelled[text] for text in report.unsupported), *dict.fromkeys(notes), *_passed_over(reviews)]
    report.unread, report.bridged = distinct(unread), _bridged(reviews)
    if flags.json:
        Terminal(sys.stdout).json(asdict(report))
    if report.errors or not flags.json:
        _print(report, Terminal(sys.stderr if report.errors else sys.stdout))
    return Exit.BAD_INPUT if report.errors else Exit.DONE


def _variable_findings(
    playbook: Playbook, reviews: list[PlayAnalysis], options: Options, flags: Flags, unread: list[InputError]
) -> Findings:
    """A project's CI may have no vault password, and a library of roles no inventory."""
    if not any(review.role_checks for review in reviews):
        return Findings()
    try:
        inventory = open_inventory(flags, may_be_absent=True)
        return variable_findings(playbook, reviews, inventory, chosen_targets(inventory, flags), options)
    except NoVaultPassword as error:
        Terminal(sys.stderr).warning(f"{error} [the inventory's variables were not checked]")
        unread.append(InputError("the inventory's variables, which need a vault password", error.place))
        return variable_findings(playbook, reviews, load_inventory([]), None, options)


def _bridged(reviews: Iterable[PlayAnalysis]) -> list[dict[str, str]]:
    tasks = {task.place: task for review in reviews for task in review.tasks}
    return [
        {"place": str(place), "task": task.title, "module": module}
        for place, task in tasks.items()
        if (module := bridged_name(task.spec))
    ]


def _passed_over(reviews: Iterable[PlayAnalysis]) -> list[str]:
    """The modules in a `library` that have the name of one of ours."""
    ours = (task for review in reviews for task in review.tasks if task.spec and not bridged_name(task.spec))
    files = (library_file(task.module, task.context) for task in ours if not task.implied)
    return [f"{shown(file)} is not used: provision's own `{file.stem}` runs" for file in dict.fromkeys(files) if file]


def _print(report: _Report, terminal: Terminal) -> None:
    for error in report.errors:
        terminal.error(error)
    for warning in report.warnings:
        terminal.warning(warning)
    terminal.lines([("not read: ", "magenta"), text] for text in report.unread)
    terminal.lines([("bridged: ", "cyan"), "{place}: {task} ({module})".format(**task)] for task in report.bridged)
    if report.errors:
        return
    doubts = [_counted(report.warnings, "warning", ""), _counted(report.unread, "part", " not read")]
    verdict = ", ".join(["no errors", *filter(None, doubts)])
    terminal.line(f"{report.playbook}: ", (verdict, "bold") if any(doubts) else ("no problems found", "green"))


def _counted(items: list[str], noun: str, state: str) -> str:
    return f"{len(items)} {noun}{'s' * (len(items) > 1)}{state}" if items else ""
