"""Who must act. People who must do the same for the same reasons share one row."""

from __future__ import annotations

from typing import NamedTuple

from provision.agent.team.report import DRIFTED, FAILED
from provision.cli import member_text
from provision.cli.usage_text import number_text
from provision.schedules.rollout import BEHIND, CURRENT, LEFT, NEVER
from provision.schedules.status import MemberStatus, TeamStatus


class Action(NamedTuple):
    state: str  # of the rollout, if that is one of the reasons
    reasons: tuple[str, ...]
    commands: tuple[str, ...]


def must_act(team: TeamStatus) -> list[MemberStatus]:
    return [one for one in team.members if one.rollout != LEFT and (one.commands or one.findings or one.detail)]


def _meaning(member: MemberStatus) -> str:
    """Of their state, for a reader who has not seen the manual."""
    return {
        BEHIND: f"still has release {number_text(member.revision or 0, 'releases')}",
        DRIFTED: "their account differs from the release",
        FAILED: "the last update did not finish",
        NEVER: "has no release yet",
    }.get(member.rollout, "")


def actions(team: TeamStatus, most: int) -> dict[Action, list[str]]:
    """With the names of those whom each is for."""
    has_releases, found = member_text.has_releases(team), dict[Action, list[str]]()
    for member in must_act(team)[:most]:
        is_due = has_releases and member.rollout != CURRENT and bool(member.update_with or member.detail)
        first = ": ".join(filter(None, [_meaning(member) * is_due, member.detail]))
        reasons = tuple(filter(None, [first, *(finding.text for finding in member.findings)]))
        action = Action(member.rollout * is_due, reasons, tuple(member.commands))
        found.setdefault(action, []).append(member_text.who(member))
    return found
