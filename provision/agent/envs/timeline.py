"""What was done to an env, when and by whom, from the traces that installers and git leave. It needs no snapshot.

pip keeps no log, so it shows only who last installed each package that is still there.
"""

import collections
import itertools
from typing import Dict, Iterator, List, NamedTuple, Tuple

from provision.agent.envs import model
from provision.agent.envs.conda_history import Revision, read_revisions
from provision.agent.envs.model import CLONE, FILE, PACKAGE, CondaPackage, FileState, Snapshot
from provision.agent.envs.reflog import head_moves

_SAME_COMMAND_SECONDS = 3600  # from the start of a conda command to its last record
_SAME_BATCH_SECONDS = 120
_GIT_ACTIONS = {"pull": "pulled", "commit": "committed", "clone": "cloned", "merge": "merged", "rebase": "rebased"}


class Event(NamedTuple):
    time: int
    by: str  # empty if nothing tells
    kind: str  # package, clone or file
    action: str  # installed, removed, changed; pulled, committed, ...; edited, added
    name: str
    old: str = ""  # a version or a commit, where it is known
    new: str = ""
    how: str = ""  # the installer, or what conda's history or the reflog says


def timeline(snapshot: Snapshot) -> List[Event]:
    """Oldest first. `snapshot` was just taken of a live env on this machine."""
    events = [*_conda_events(snapshot), *_pip_events(snapshot), *_clone_events(snapshot), *_file_events(snapshot)]
    return sorted(events, key=lambda event: event.time)


def batches(events: List[Event]) -> List[List[Event]]:
    """The events of one kind that one person caused at about one time, as by one command."""
    found: List[List[Event]] = []
    for event in events:
        last = found[-1][-1] if found else None
        is_alike = last and (last.by, last.kind, last.how) == (event.by, event.kind, event.how) and last.kind != CLONE
        if last and is_alike and event.time - last.time < _SAME_BATCH_SECONDS:
            found[-1].append(event)
        else:
            found.append([event])
    return found


def _conda_events(snapshot: Snapshot) -> Iterator[Event]:
    installed = {package[:3]: package for package in snapshot.conda}
    revisions = read_revisions(snapshot.prefix) if snapshot.kind == model.CONDA else []
    for revision in revisions:
        by = _author(revision, installed)
        old, new = ({package.name: package for package in side} for side in (revision.removed, revision.added))
        for name in sorted({*old, *new}):
            was, now = (side[name].version if name in side else "" for side in (old, new))
            if was == now:
                was, now = (f"{side[name].version} {side[name].build}" for side in (old, new))
            action = "changed" if was and now else "installed" if now else "removed"
            yield Event(revision.time, by, PACKAGE, action, name, was, now, revision.command or "conda")
    logged = {package[:3] for revision in revisions for package in revision.added}
    for package in (package for key, package in installed.items() if key not in logged):
        yield Event(
            package.installed_at, package.installed_by, PACKAGE, "installed", package.name, "", package.version, "conda"
        )


def _author(revision: Revision, installed: Dict[Tuple[str, str, str], CondaPackage]) -> str:
    """The history names nobody, but the records that a command wrote belong to whoever ran it."""
    records = filter(None, (installed.get(package[:3]) for package in revision.added))
    owners = [one.installed_by for one in records if abs(one.installed_at - revision.time) < _SAME_COMMAND_SECONDS]
    return collections.Counter(owners).most_common(1)[0][0] if owners else ""


def _pip_events(snapshot: Snapshot) -> Iterator[Event]:
    under = {package.name: package.version for package in snapshot.conda}
    for package in snapshot.pip:
        old, how = under.get(package.over, ""), (package.installer or "pip") + " over conda" * bool(package.over)
        action = "changed" if old else "installed"
        yield Event(
            package.installed_at, package.installed_by, PACKAGE, action, package.name, old, package.version, how
        )


def _clone_events(snapshot: Snapshot) -> Iterator[Event]:
    for clone in snapshot.clones:
        for move in head_moves(clone.path):
            action = _GIT_ACTIONS.get(move.message.partition(":")[0].partition(" ")[0], "moved")
            yield Event(move.time, move.by, CLONE, action, clone.name, move.old[:10], move.new[:10], move.message)


def _file_events(snapshot: Snapshot) -> Iterator[Event]:
    of_clones = ((f"{clone.name}: {file.path}", file) for clone in snapshot.clones for file in clone.files)
    of_env = ((file.path, file) for file in snapshot.files if not model.is_part_of_env(file))
    for name, file in itertools.chain(of_env, of_clones):
        if file.mtime and _file_action(file):
            yield Event(file.mtime, file.owner, FILE, _file_action(file), name)


def _file_action(file: FileState) -> str:
    actions = {model.EDITED: "edited", model.STRAY: "added", model.UNTRACKED: "added", model.BUILT: "built"}
    return actions.get(file.state, "")
