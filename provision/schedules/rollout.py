"""How one person stands with the team's releases, from their own reports."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from provision.agent.team.folder import JOIN
from provision.agent.team.manifest import DEFAULT_PLAYBOOK
from provision.agent.team.newest import Published
from provision.agent.team.report import DRIFTED, FAILED, UNSAFE_PYTHON, MemberReport

CURRENT, BEHIND, NEVER, LEFT = "current", "behind", "never", "left"
UPDATE = "provision update"

_WORST_LAST = (CURRENT, DRIFTED, BEHIND, NEVER, FAILED)


class Rollout(NamedTuple):
    state: str
    revision: int | None = None
    applied: float | None = None
    follow: bool = False
    detail: str = ""
    command: str = ""
    for_maintainers: str = ""  # what the member has found, but can't put right

    @property
    def sentence(self) -> str:
        words = {NEVER: "has never applied a release", DRIFTED: "has drifted", FAILED: "failed to update"}
        return words.get(self.state, f"is {self.state}") + f": {self.detail}" * bool(self.detail)


def publish_command(release: Published) -> str:
    return shlex.join(["provision", "publish", *[release.playbook] * (release.playbook != DEFAULT_PLAYBOOK)])


def rollout_of(reports: Sequence[MemberReport], release: Published | None) -> Rollout:
    """Somebody with several homes is as far as the one that is furthest behind, of those in which they have joined."""
    join = shlex.quote(os.path.join(release.folder, JOIN)) if release else ""
    if not reports:
        return Rollout(NEVER, command=join)
    worst = max(reports, key=lambda report: _WORST_LAST.index(_state(report, release)))
    state = _state(worst, release)
    tasks = worst.tasks if state in (DRIFTED, FAILED) else []
    details = [f"on {worst.target.rpartition('@')[2]}"] if len(reports) > 1 and state != CURRENT else []
    details += [f"'{tasks[0]}'" + f" and {len(tasks) - 1} more" * (len(tasks) > 1)] if tasks else []
    # With no release to compare with, the team's own finding says what is wrong.
    problem = worst.problem.removesuffix(f"; run: {UPDATE}") if release else ""
    command = UPDATE if release and (state != CURRENT or (problem and "; run: " not in problem)) else ""
    if release and problem.startswith(UNSAFE_PYTHON) and worst.revision == release.revision:
        remedy = f"{problem}; run: {publish_command(release)}"
        return Rollout(state, worst.revision, worst.applied, worst.follow, for_maintainers=remedy)
    # Their own `provision` won't start, is not on their PATH yet, or looks in another folder.
    if release and (problem.startswith(UNSAFE_PYTHON) or not worst.revision or worst.folder != release.folder):
        command = join
    detail = ": ".join(filter(None, [" ".join(details), problem]))
    return Rollout(state, worst.revision or None, worst.applied, worst.follow, detail, command)


def _state(report: MemberReport, release: Published | None) -> str:
    if report.outcome == FAILED:
        return FAILED
    if not report.revision or (release and (report.revision < release.revision or report.folder != release.folder)):
        return BEHIND if report.revision else NEVER
    return DRIFTED if report.outcome == DRIFTED else CURRENT
