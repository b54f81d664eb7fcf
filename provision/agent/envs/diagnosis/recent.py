"""The part of an env's timeline that the doctor shows."""

from typing import List, Optional

from provision.agent.envs.diff import by_whom
from provision.agent.envs.findings import first_few
from provision.agent.envs.model import PACKAGE, Snapshot
from provision.agent.envs.revisions import start_of
from provision.agent.envs.timeline import Event, batches

_RECENT_BATCHES, _MAX_EVENTS = 5, 1000


def with_the_stack(events: List[Event], snapshot: Snapshot) -> List[Event]:
    """Adds what was installed below the env and in the user site."""
    outer = [
        Event(one.installed_at, one.installed_by, PACKAGE, "installed", one.name, "", one.version, f"in {folder.path}")
        for folder in snapshot.sys_path or []
        for one in folder.packages
    ]
    return sorted([*events, *outer], key=lambda event: event.time)


def recent_events(events: List[Event], since: Optional[str], good: Optional[Snapshot]) -> List[Event]:
    """Without a date, the last few commands; and of those, only what followed the last good snapshot if any did."""
    if since:
        start = start_of(since)
        return [event for event in events if event.time >= start]
    later = [event for event in events if good and event.time >= good.time] or events
    recent = [event for batch in batches(later)[-_RECENT_BATCHES:] for event in batch][-_MAX_EVENTS:]
    return _with_old_versions(recent, good) if good else recent


def _with_old_versions(events: List[Event], good: Snapshot) -> List[Event]:
    """pip leaves no trace of what it replaced."""
    known = {(one.name, one.installer or "pip"): one.version for one in good.pip}
    known.update({(one.name, f"in {f.path}"): one.version for f in good.sys_path or [] for one in f.packages})
    pairs = ((event, known.get((event.name, event.how), event.new)) for event in events)
    return [event._replace(action="changed", old=old) if old != event.new else event for event, old in pairs]


def latest_changes(events: List[Event]) -> str:
    for batch in batches(events)[-1:]:
        names = first_few([" ".join(filter(None, [event.name, event.new])) for event in batch])
        return f"the latest change was to {names}, {by_whom(batch[-1].by, batch[-1].time)}"
    return ""
