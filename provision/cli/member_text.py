"""A team's members and their jobs in words, for the terminal and the page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from provision.schedules.status import MemberStatus, TeamStatus

_STATES = ("current", "behind", "drifted", "failed", "never", "left")


def who(member: MemberStatus) -> str:
    return member.login if member.user in (None, member.login) else f"{member.user} ({member.login})"


def has_releases(team: TeamStatus) -> bool:
    """If not, the rollout states mean nothing, but for `left`."""
    return bool(team.release) or any(member.revision for member in team.members)


def takes_releases(member: MemberStatus) -> bool:
    """Not so for a stranger who only owns files in the team's area."""
    return bool(member.user or member.update_with or member.revision)


def tally(team: TeamStatus) -> dict[str, int]:
    counts = Counter(member.rollout for member in team.members if takes_releases(member))
    return {state: counts[state] for state in _STATES if counts[state]}


def jobs(member: MemberStatus, when: Callable[[float], str]) -> tuple[str, bool]:
    """The job that needs attention, or else the one that ran last; and whether something is wrong with it."""
    if not member.jobs:
        return "no job has reported", False
    job = max(
        member.jobs, key=lambda job: (job.state not in ("waiting", "running") or bool(job.troubles), job.last_run or 0)
    )
    ran = "has not run yet" if job.last_run is None else f"ran {when(job.last_run)}"
    text = f"{job.name} {ran if job.state == 'waiting' else f'is {job.state}'}"
    text += {2: " and failed", 3: " and needs attention"}.get(job.exit or 0, "") * bool(job.troubles)
    others = len(member.jobs) - 1
    return text + f" (+{others})" * bool(others), bool(job.troubles or job.reason)
