"""What was changed by hand in a published env since it was built."""

import re
from typing import List, NamedTuple, Optional

from provision.agent.envs import model
from provision.agent.envs.commands import EnvCommands
from provision.agent.envs.diff import Difference, by_whom, differences
from provision.agent.envs.model import FILE, PACKAGE, FileState, Snapshot
from provision.agent.envs.published.builds import BuildFolder
from provision.agent.envs.restore.conda import find_conda
from provision.agent.envs.timeline import timeline
from provision.agent.view import View

_LISTED = 10
# Jobs leave logs and caches in an env. Only what can be imported, sourced or run counts.
_CODE = re.compile(r"bin/.*|.*\.(py|pth|egg-link|sh|so(\.[\d.]+)?)|conda-meta/state|pyvenv\.cfg|pip\.conf")


class Drift(NamedTuple):
    changes: List[Difference]
    baseline: Optional[Snapshot]


def drift_of(live: Snapshot, builds: BuildFolder) -> Drift:
    baseline = builds.baseline(live.prefix)
    if baseline:
        return Drift(differences(_contents(baseline), _contents(live)), baseline)
    # An earlier provision built it, or `env promote` brought it.
    finished = builds.finished_at(live.prefix)
    later = [event for event in timeline(_contents(live)) if event.time > finished]
    found = [Difference(e.kind, e.name, e.action, e.new, by=e.by, time=e.time) for e in later]
    # What is gone has no time.
    found += [Difference(FILE, file.path, file.state) for file in live.files if file.state == model.MISSING]
    first = builds.first_snapshot(live.prefix)
    gone = [one for one in differences(first, live) if (one.kind, one.change) == (PACKAGE, "removed")] if first else []
    return Drift(found + gone, None)


def _contents(snapshot: Snapshot) -> Snapshot:
    """Without all that depends on who looks, and the modes that the nightly sync sets."""
    return Snapshot(
        prefix=snapshot.prefix,
        kind=snapshot.kind,
        python=snapshot.python,
        places=snapshot.places,
        conda=snapshot.conda,
        pip=snapshot.pip,
        clones=[clone._replace(files=_of_code(clone.files)) for clone in snapshot.clones],
        files=_of_code(snapshot.files),
        links=snapshot.links,
    )


def _of_code(files: List[FileState]) -> List[FileState]:
    return [
        file._replace(mode=0)
        for file in files
        if file.state in (model.EDITED, model.MISSING)
        or (file.state not in model.DAMAGE and _CODE.fullmatch(file.path))
    ]


def describe(drift: Drift, live: Snapshot, name: str, view: View) -> List[str]:
    """Each line stands alone, as `provision status` may show only some."""
    lines, commands = [], EnvCommands(live, name, find_conda(view, None) or "conda")
    for change in drift.changes[:_LISTED]:
        author = by_whom(change.by, change.time)
        facts = ", ".join(filter(None, [change.detail, "" if author in change.detail else author]))
        line = f"{name} was changed by hand: {change.kind} {change.name} {change.change}" + f": {facts}" * bool(facts)
        command = _way_back(change, drift.baseline, live, commands) if drift.baseline else ""
        lines.append(line + f"; to take it back: {command}" * bool(command))
    if len(drift.changes) > _LISTED:
        lines.append(
            f"{name} has {len(drift.changes) - _LISTED:,} more changes by hand; `provision env diff` lists them"
        )
    return lines


def _way_back(change: Difference, baseline: Snapshot, live: Snapshot, commands: EnvCommands) -> str:
    is_damage = change.kind == FILE and change.change in (model.EDITED, model.MISSING)
    package = change.name if change.kind == PACKAGE else change.group if is_damage else ""
    for pip in (one for one in baseline.pip if one.name == package):
        return commands.pip_reinstall(pip)
    added = [one for one in live.pip if one.name == package]
    under = {package, *(one.over for one in added)}
    steps = [commands.pip_uninstall(package)] * bool(added)
    steps += [commands.conda_reinstall(one) for one in baseline.conda if one.name in under]
    if not steps and any(one.name == package for one in live.conda):
        return commands.conda("remove", package)
    return " && ".join(steps)
