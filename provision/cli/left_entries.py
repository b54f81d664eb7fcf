"""What people who have left still own, as a text to send to the site's administrators."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence

from provision.agent.shared_walk.area_report import AreaReport, Remaining
from provision.cli.job_text import day
from provision.cli.terminal import escape_controls
from provision.cli.usage_text import amount_text
from provision.schedules.rollout import LEFT
from provision.schedules.status import TeamStatus

_OPENING = (
    "# The entries below belong to people who have left our team, so only you can change them.",
    "# Please give them to one of us. Our nightly job then sets their group and their modes.",
    "# Each line without a # is one path, quoted as for bash. A folder stands for what that person owns in it.",
    "# For each of them, a find command gives the complete list.",
)
_NOTHING = "# The last walks found nothing that belongs to somebody who has left."


def is_left_entries_text(start: bytes) -> bool:
    return any(line.encode().startswith(start) for line in (_OPENING[0], _NOTHING))


def left_entries_text(teams: Sequence[TeamStatus]) -> str:
    parts = [line for team in teams for line in _of_team(team)]
    lines = [*_OPENING, *parts] if parts else [_NOTHING]
    return "".join(f"{escape_controls(line)}\n" for line in lines)


def _of_team(team: TeamStatus) -> Iterator[str]:
    for area in team.usage:
        for remaining in area.left:
            yield from _of_person(area, remaining)
    left = {member.login for member in team.members if member.rollout == LEFT}
    listed = {(area.path, remaining.owner) for area in team.usage for remaining in area.left}
    for counted in team.areas:
        for wrong in (one for one in counted.wrong if one.owner in left and (counted.path, one.owner) not in listed):
            yield from (
                "",
                f"# {wrong.owner} owns {wrong.entries:,} entries with a wrong group or mode in {counted.path}.",
            )
            yield f"# The job of {wrong.seen_by} counted them, but made no list. {_find(counted.path, wrong.owner)}"


def _of_person(area: AreaReport, remaining: Remaining) -> Iterator[str]:
    owned = f"{amount_text(remaining.bytes)} in {amount_text(remaining.inodes, 'inodes')}"
    yield from ("", f"# {remaining.owner} owns {owned} in {area.path}, as {area.walked_by} found on {day(area.time)}.")
    yield f"# {_find(area.path, remaining.owner)}"
    shown = f", of which {len(remaining.entries):,} follow" * (len(remaining.entries) < remaining.wrong)
    named = {*remaining.entries, *remaining.folders}
    sections = (
        (f"{remaining.wrong:,} have a wrong group or mode{shown}", remaining.entries),
        ("These folders are closed to us, or hold too many such entries to list", remaining.folders),
        ("These are their largest other folders", [row.path for row in remaining.largest if row.path not in named]),
    )
    for heading, paths in sections:
        yield from [f"# {heading}:", *(_quoted(os.path.join(area.path, path)) for path in paths)] if paths else []


def _find(path: str, owner: str) -> str:
    return f"To see all that they own: find {_quoted(os.path.join('/', path))} -xdev -user {_quoted(owner)}"


def _quoted(text: str) -> str:
    """One line, from which bash gets the name's true bytes."""
    if escape_controls(text) == text:
        return shlex.quote(text)
    data = text.encode("utf-8", "surrogateescape")
    return (
        "$'"
        + "".join(chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}" for byte in data)
        + "'"
    )
