"""The changes between two snapshots, in pieces that can be made one by one."""

import collections
import re
from typing import Dict, Iterator, List, NamedTuple, Optional, Set

from provision.agent.envs import model
from provision.agent.envs.diff import Difference
from provision.agent.envs.dists import canonical
from provision.agent.envs.layout import minor_of
from provision.agent.envs.model import CLONE, FILE, PACKAGE, PYTHON, CondaPackage, FileState, PipPackage, Snapshot
from provision.agent.tools.conda.specs import name_in

COMMIT = "commit"
GOOD, BAD = "good", "bad"

_IN_SITE_FOLDER = re.compile(r".*?/site-packages/[^/]+/")


class Change(NamedTuple):
    kind: str
    name: str
    old: str  # empty if there was none
    new: str
    by: str = ""
    time: int = 0
    detail: str = ""  # a commit's subject, or a package's installer
    clone: str = ""  # that it is in
    paths: List[str] = []  # noqa: RUF012 - of a file, or of those in one folder that belong to no package
    is_revertible: bool = False  # a commit that follows `old` directly
    is_merge: bool = False
    dropped: List[str] = []  # noqa: RUF012 - the commits that a clone lost by going back to `new`, oldest first


class PackageLayers(NamedTuple):
    """All that an env has under one name."""

    conda: List[CondaPackage]
    pip: List[PipPackage]


def key_of(package: PipPackage) -> str:
    return canonical(package.over or package.name)


def packages_by_key(snapshot: Snapshot) -> Dict[str, PackageLayers]:
    """A pip package and the conda package below it have one key, as they can only change together."""
    found: Dict[str, PackageLayers] = collections.defaultdict(lambda: PackageLayers([], []))
    for conda in snapshot.conda:
        found[canonical(conda.name)].conda.append(conda)
    for pip in snapshot.pip:
        found[key_of(pip)].pip.append(pip)
    return found


def has_other_python(good: Snapshot, bad: Snapshot) -> bool:
    """Then every package lies elsewhere, and none of one side works with the other's."""
    return (good.kind, minor_of(good.python.version)) != (bad.kind, minor_of(bad.python.version))


def package_changes(good: Snapshot, bad: Snapshot, found: List[Difference]) -> Iterator[Change]:
    if has_other_python(good, bad):
        python = next((one for one in found if one.name == "python"), Difference("", "", ""))
        yield Change(PYTHON, "python", good.python.version, bad.python.version, python.by, python.time)
        return
    keys = {package.name: key_of(package) for package in [*good.pip, *bad.pip]}
    old, new = packages_by_key(good), packages_by_key(bad)
    for key in sorted({keys.get(one.name, canonical(one.name)) for one in found if one.kind == PACKAGE}):
        was, now = _version(old[key], False), _version(new[key], False)
        was, now = (was, now) if was != now else (_version(old[key], True), _version(new[key], True))
        stamps = [(one.installed_at, one.installed_by) for one in new[key].conda]
        at, by = max(stamps + [(one.installed_at, one.installed_by) for one in new[key].pip], default=(0, ""))
        layers = new[key] if now else old[key]
        yield Change(PACKAGE, key, was, now, by, at, layers.pip[-1].installer or "pip" if layers.pip else "conda")


def _version(layers: PackageLayers, in_full: bool) -> str:
    if layers.pip:
        package = layers.pip[-1]
        return package.version + f" ({package.installer or 'pip'}, {package.digest[:8] or package.url})" * in_full
    return " and ".join(one.version + f" {one.build}" * in_full for one in layers.conda)


def file_changes(good: Snapshot, bad: Snapshot, found: List[Difference]) -> Iterator[Change]:
    """A mode that closes a file to the team is left out: the trials run as its owner, and can't show that."""
    clones = sorted({clone.name for clone in good.clones} & {clone.name for clone in bad.clones})
    for clone in ([] if has_other_python(good, bad) else [""]) + clones:
        old, new = files_of(good, clone), files_of(bad, clone)
        if clone:
            paths = [one.name[len(clone) + 2 :] for one in found if (one.kind, one.group) == (CLONE, clone)]
        else:
            paths = [one.name for one in found if one.kind == FILE]
        groups: Dict[str, List[str]] = collections.defaultdict(list)
        for path in sorted(path for path in paths if path in old or path in new):
            folder = _IN_SITE_FOLDER.match(path)
            is_stray = {side[path].state for side in (old, new) if path in side} == {model.STRAY}
            groups[folder.group() if folder and is_stray else path].append(path)
        for name, members in groups.items():
            was, now = (side.get(members[0]) for side in (old, new))
            shown = f"{clone}: " * bool(clone) + (name if members[1:] else members[0])
            at, by = max(((new[path].mtime, new[path].owner) for path in members if path in new), default=(0, ""))
            yield Change(FILE, shown, _state(was, now), _state(now, was), by, at, clone=clone, paths=members)
    if not has_other_python(good, bad):
        for one in (one for one in found if (one.kind, one.change) == (FILE, "relinked")):
            yield Change(FILE, one.name, f"-> {good.links[one.name]}", f"-> {bad.links[one.name]}", paths=[one.name])


def files_of(snapshot: Snapshot, clone: str) -> Dict[str, FileState]:
    """Of that clone, or else of the env."""
    files = next((one.files for one in snapshot.clones if one.name == clone), []) if clone else snapshot.files
    return {file.path: file for file in files if file.state not in (model.REPLACED, model.CLOSED)}


def _state(file: Optional[FileState], other: Optional[FileState]) -> str:
    if file is None:
        return "intact" if other and other.state in model.DAMAGE else ""
    is_alike = other and other.state == file.state
    return f"{file.state} {file.target or file.sha256[:8]}" if is_alike else file.state


def for_restore(snapshot: Snapshot, changes: List[Change]) -> Snapshot:
    """Without the files that the trials write themselves."""
    changed = {path for change in changes if change.kind == FILE and not change.clone for path in change.paths}
    files = [file for file in snapshot.files if file.path not in changed or model.is_part_of_env(file)]
    # The files that a snapshot has of a package lack the damaged ones.
    damaged = {file.package for file in snapshot.files if file.path in changed and file.state in model.DAMAGE}
    pip = [package._replace(files=[]) if package.name in damaged else package for package in snapshot.pip]
    return snapshot._replace(files=files, pip=pip)


def only_changed(bad: Snapshot, changes: List[Change]) -> Snapshot:
    """As little of BAD as it takes to install its changed packages. One that has to be built may need all the rest."""
    keys = {change.name for change in changes if change.kind == PACKAGE}
    pip = [package for package in bad.pip if key_of(package) in keys]
    is_built = any(package.origin != model.INDEX and not package.files for package in pip)
    if is_built or any(change.kind == PYTHON for change in changes):
        return bad
    by_key = {canonical(package.name): package for package in bad.conda}
    needed: Set[str] = set()
    pending = [*keys, "python", "pip"]
    while pending:
        key = pending.pop()
        if key in by_key and key not in needed:
            needed.add(key)
            pending += [canonical(name_in(spec)) for spec in by_key[key].depends]
    conda = [package for package in bad.conda if canonical(package.name) in needed]
    names = {package.name for package in conda if canonical(package.name) in keys} | {package.name for package in pip}
    files = [file for file in bad.files if file.package in names or model.is_part_of_env(file)]
    return bad._replace(conda=conda, pip=pip, files=files)
