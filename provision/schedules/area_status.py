"""Who owns wrong entries in a team's area, from the scans that the members' jobs have published.

Only its owner can fix an entry, so a member is trusted about their own. What they report about others is shown under
their name, until that other person, or the reader, has scanned again. A job that took its list from a
teammate's walk has looked only at its own entries.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from provision.agent.schedules.summary import Area

_DAY_SECONDS, _SAME_NIGHT_SECONDS = 24 * 3600, 36 * 3600


@dataclass(frozen=True)
class WrongEntries:
    owner: str
    entries: int
    seen_by: str
    time: float


@dataclass(frozen=True)
class AreaStatus:
    path: str
    scanned: int
    scanned_by: str
    time: float
    fixed: int  # by all members, in the latest night
    wrong: list[WrongEntries]


def area_status(path: str, scans: list[tuple[str, Area]], readers: set[str]) -> AreaStatus:
    scans = sorted(scans, key=lambda scan: scan[1].time)
    recent = [scan for scan in scans if scans[-1][1].time - scan[1].time < _SAME_NIGHT_SECONDS]
    walks = [scan for scan in recent if not scan[1].walked_by]
    by, shown = ([scan for scan in walks if scan[0] in readers] or walks or recent)[-1]
    wrong = {claim.owner: claim for claim in _standing_claims(scans, recent, readers)}
    ranked = sorted(wrong.values(), key=lambda claim: (-claim.entries, claim.owner))
    time, fixed = min(shown.walk_time or shown.time, shown.time), sum(area.fixed for _, area in recent)
    return AreaStatus(path, shown.scanned, shown.walked_by or by, time, fixed, ranked)


def _standing_claims(
    scans: list[tuple[str, Area]], recent: list[tuple[str, Area]], readers: set[str]
) -> Iterator[WrongEntries]:
    """Least trusted first: others' before the reader's own, and older before newer."""
    believed = [scan for scan in recent if scan[0] not in readers] + [scan for scan in scans if scan[0] in readers]
    for login, area in believed:
        # An older job counts git's objects, which a newer one leaves as they are, so the owner's last night stands.
        newer = {who for who, other in scans if other.walk_time and other.time > area.time - _DAY_SECONDS}
        for owner, entries in area.foreign.items():
            later = ((who, other) for who, other in scans if other.time >= area.time and other is not area)
            is_cleared = any(who == owner or (who in readers and not other.walked_by) for who, other in later)
            if entries and not is_cleared and (area.walk_time or owner not in newer):
                yield WrongEntries(owner, entries, login, area.time)
