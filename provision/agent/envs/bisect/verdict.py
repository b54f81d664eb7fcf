"""A bisect's answer, as data and in sentences."""

from typing import Iterator, List, NamedTuple

from provision.agent.envs.bisect.changes import COMMIT, Change
from provision.agent.envs.diff import when
from provision.agent.envs.findings import first_few
from provision.agent.envs.model import FILE, MODULE, PACKAGE, PYTHON


class Trial(NamedTuple):
    changes: int  # how many it had
    passed: bool
    setup_seconds: float
    check_seconds: float


class Verdict(NamedTuple):
    changes: int
    trials: int  # those of an interrupted run too
    causes: List[List[Change]]  # each breaks the check by itself
    dependents: List[Change]  # can't stay without the culprits
    commands: List[str]
    log: List[Trial]  # of this run


def sentences(verdict: Verdict) -> Iterator[str]:
    for number, cause in enumerate(verdict.causes):
        also = " too" * bool(number)
        if cause[1:]:
            yield f"These {len(cause)} changes break the check together{also}:"
            yield from (f"  {_described(change)}" for change in cause)
        else:
            yield f"This change breaks the check{also}: {_described(cause[0])}."
    if verdict.dependents:
        named = first_few([_named(change) for change in verdict.dependents])
        yield f"These depend on that, and must go back with it: {named}."


def _named(change: Change) -> str:
    if change.kind == COMMIT:
        return f"the {'step back to' if change.dropped else 'commit'} {change.new[:10]} of {change.name}"
    return change.name if change.kind == PACKAGE else f"the {change.kind} {change.name}"


def _described(change: Change) -> str:
    if change.kind == COMMIT:
        what, verb = f"{_named(change)}, {change.detail}", "checked out"
    elif change.kind == FILE:
        what, verb = f"{change.name} ({change.old or 'absent'} -> {change.new or 'absent'})", "written"
    else:
        name = "Python" if change.kind == PYTHON else _named(change)
        old, new = (value or ("absent" if change.kind in (PACKAGE, MODULE) else "unset") for value in change[2:4])
        what, verb = f"{name} {old} -> {new}", "installed" + f" with {change.detail}" * bool(change.detail)
        what += ", with all packages" * (change.kind == PYTHON)
    author = f" by {change.by}" * bool(change.by) + (f" on {when(change.time)}" if change.time else "")
    return f"{what}, {verb}{author}" if author else what
