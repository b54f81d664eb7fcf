"""What differs between two snapshots, likeliest causes first."""

import collections
import itertools
import re
import time
from typing import Dict, Iterator, List, NamedTuple, Optional, Tuple

from provision.agent.envs import model
from provision.agent.envs.difference import Difference as Difference
from provision.agent.envs.model import (
    CLONE,
    FILE,
    MODULE,
    PACKAGE,
    PYTHON,
    VARIABLE,
    CapturedClone,
    FileState,
    PipPackage,
    Snapshot,
)
from provision.agent.envs.outside.comparison import OuterComparison
from provision.agent.envs.path_rewriting import PathRewriter
from provision.agent.filesystem import DIRECTORY, LINK

OUTSIDE = (model.STACK, model.USER_SITE, model.SYS_PATH, model.LIBRARY)
SURROUNDINGS = (MODULE, VARIABLE, *OUTSIDE)  # not part of the env itself


def differences(old: Snapshot, new: Snapshot) -> List[Difference]:
    return list(_Comparison(old, new).all())


def when(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def by_whom(name: str, seconds: int) -> str:
    return ", ".join(filter(None, [name and f"by {name}", when(seconds) if seconds else ""]))


def unrecorded(old: Snapshot, new: Snapshot) -> List[str]:
    """What the comparison could not cover."""
    notes = []
    for word, snapshot in (("old", old), ("new", new)):
        parts = ["sys.path", "the stack below the env", "the user site"] * (snapshot.sys_path is None)
        parts += ["where shared libraries load from"] * (snapshot.libraries is None)
        gap = f"It did not record {', '.join(parts[:-1])}{' or ' * (len(parts) > 1)}{''.join(parts[-1:])}."
        notes += [f"{word}: {note}" for note in [*snapshot.notes, *[gap] * bool(parts)]]
    return notes


class _InstalledVersion(NamedTuple):
    """One package as one installer put it there."""

    version: str
    build: str
    origin: str
    digest: str
    installer: str

    def __str__(self) -> str:
        return " ".join(filter(None, [self.version, self.build]))


class _Comparison:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self._old, self._new = old, new
        self._old_paths, self._new_paths = PathRewriter(old.places), PathRewriter(new.places)
        self._outer = OuterComparison(old, new)

    def all(self) -> Iterator[Difference]:
        yield from self._python()
        installed = {one.name: (one.installed_by, one.installed_at) for one in self._new.conda}
        installed.update({one.name: (one.installed_by, one.installed_at) for one in self._new.pip})
        for found in sorted(self._packages(), key=lambda found: (found.change == "added", found.name)):
            by, at = installed.get(found.name, ("", 0)) if found.change != "removed" else ("", 0)
            yield found._replace(by=by, time=at)
        yield from self._clones()
        yield from self._files(self._old.files, self._new.files, "", "")
        if [package[:3] for package in self._old.conda] == [package[:3] for package in self._new.conda]:
            yield from self._links()  # otherwise they moved with their packages
        yield from self._outer.all()
        yield from self._surroundings()

    def _python(self) -> Iterator[Difference]:
        old, new = self._old.python, self._new.python
        if not self._same_text(old.problem, new.problem):
            yield Difference(PYTHON, "python", "broken" if new.problem else "mended", new.problem or old.problem)
        if self._old.kind != self._new.kind:
            yield Difference(PYTHON, "env", "changed", f"{self._old.kind} -> {self._new.kind}")
        if old.version != new.version and not (self._old.conda and self._new.conda):
            yield Difference(PYTHON, "python", "changed", f"{old.version} -> {new.version}")

    def _packages(self) -> Iterator[Difference]:
        old, new = _versions(self._old, self._old_paths), _versions(self._new, self._new_paths)
        layered = {package.name: package.over for package in self._new.pip if package.over}
        for key in old.keys() | new.keys():
            (layer, name), before, after = key, old.get(key, []), new.get(key, [])
            installer = (after or before)[-1].installer
            was, now = (" and ".join(map(str, versions)) for versions in (before, after))
            origin = f", {after[-1].origin}" if after and after[-1].origin and layer == "pip" else ""
            if not before and layer == "pip" and name in layered:
                under = new.get(("conda", layered[name]), [])
                was = under[0].version if under else "?"
                yield Difference(PACKAGE, name, "changed", f"{was} -> {now} ({installer} over conda{origin})")
            elif not before or not after:
                yield Difference(PACKAGE, name, "added" if after else "removed", f"{was or now} ({installer}{origin})")
            elif was != now:
                yield Difference(PACKAGE, name, "changed", f"{was} -> {now} ({installer}{origin})")
            elif layer == "pip" and before[-1].origin != after[-1].origin:
                moved = f"{before[-1].origin or 'an index'} -> {after[-1].origin or 'an index'}"
                yield Difference(PACKAGE, name, "changed", f"{now} ({installer}), {moved}")
            elif before[-1].digest and after[-1].digest and before[-1].digest != after[-1].digest:
                yield Difference(PACKAGE, name, "changed", f"{now} ({installer}): the same version, with other files")

    def _clones(self) -> Iterator[Difference]:
        old, new = ({clone.name: clone for clone in snapshot.clones} for snapshot in (self._old, self._new))
        for name in sorted(old.keys() | new.keys()):
            before, after = old.get(name), new.get(name)
            if before is None or after is None:
                clone = new.get(name) or old[name]
                yield Difference(CLONE, name, "added" if after else "removed", clone.path)
                continue
            if after.problem != before.problem:
                yield Difference(CLONE, name, "unreadable" if after.problem else "readable", after.problem)
            if before.commit != after.commit:
                shown = _commits(before, after), "", _commit_files(before, after)
                yield Difference(CLONE, name, "moved", *shown, after.moved_by, after.moved_at)
            for found in self._files(before.files, after.files, name, after.patch):
                if not (found.change == "changed" and _is_carried_over(found.name, before, after)):
                    yield found._replace(kind=CLONE, name=f"{name}: {found.name}")

    def _files(self, old: List[FileState], new: List[FileState], clone: str, patch: str) -> Iterator[Difference]:
        before, after = ({file.path: file for file in files if file.state != model.REPLACED} for files in (old, new))
        found = []
        for path in before.keys() | after.keys():
            was, now = before.get(path), after.get(path)
            if now is None:
                gone = before[path]
                is_repaired = gone.state in (model.EDITED, model.MISSING, model.CLOSED, model.NOT_EXECUTABLE)
                change = f"no longer {gone.state}" if is_repaired else "removed"
                found.append((2, Difference(FILE, path, change, "", clone or gone.package)))
            elif was is None or not self._is_same(was, now):
                change = now.state if was is None or was.state != now.state else "changed"
                shown = Difference(FILE, path, change, _file_details(now), clone or now.package, _patch_of(path, patch))
                shown = (
                    shown._replace(by=now.owner, time=now.mtime)
                    if by_whom(now.owner, now.mtime) in shown.detail
                    else shown
                )
                found.append((0 if now.package or now.state in (model.EDITED, model.MISSING) else 1, shown))
        return (difference for _, difference in sorted(found))

    def _is_same(self, was: FileState, now: FileState) -> bool:
        if (was.state, was.kind) != (now.state, now.kind):
            return False
        if now.state in (model.MISSING, model.CLOSED, model.NOT_EXECUTABLE) or now.kind == DIRECTORY:
            return True
        if now.kind == LINK:
            return self._same_text(was.target, now.target)
        if (was.mode ^ now.mode) & 0o100:
            return False
        if not was.sha256 or not now.sha256:
            return (was.size, was.mtime) == (now.size, now.mtime)
        return was.sha256 == now.sha256 or (was.portable or was.sha256) == (now.portable or now.sha256)

    def _same_text(self, old: str, new: str) -> bool:
        return old == new or self._old_paths.rewrite_text(old) == self._new_paths.rewrite_text(new)

    def _links(self) -> Iterator[Difference]:
        old, new = self._old.links, self._new.links
        for path in sorted(old.keys() & new.keys()):
            if old[path] != new[path] and not self._same_text(old[path], new[path]):
                yield Difference(FILE, path, "relinked", f"{old[path]} -> {new[path]}")

    def _surroundings(self) -> Iterator[Difference]:
        old, new = ({m.partition("/")[0]: m for m in snapshot.modules} for snapshot in (self._old, self._new))
        for kind, before, after in ((MODULE, old, new), (VARIABLE, self._old.variables, self._new.variables)):
            for name in sorted(before.keys() | after.keys()):
                if name not in before or name not in after:
                    change = "added" if name in after else "removed"
                    yield Difference(kind, name, change, after.get(name) or before.get(name, ""))
                elif not self._outer.is_same(before[name], after[name]):
                    yield Difference(kind, name, "changed", f"{before[name]} -> {after[name]}")


def _versions(snapshot: Snapshot, places: PathRewriter) -> Dict[Tuple[str, str], List[_InstalledVersion]]:
    """A list, since a broken env can hold the records of two versions."""
    found: Dict[Tuple[str, str], List[_InstalledVersion]] = collections.defaultdict(list)
    for conda in snapshot.conda:
        found["conda", conda.name].append(_InstalledVersion(conda.version, conda.build, "", conda.sha256, "conda"))
    for pip in snapshot.pip:
        version = _InstalledVersion(pip.version, "", _origin(pip, places), pip.digest, pip.installer or "pip")
        found["pip", pip.name].append(version)
    return found


def _origin(package: PipPackage, places: PathRewriter) -> str:
    if package.origin in (model.INDEX, model.UNRECORDED):
        return ""
    revision = f"@{package.revision[:10]}" if package.origin == "vcs" else ""
    url = package.url if "://" in package.url else places.rewrite_text(package.url).replace("$PREFIX/src/", "clone ")
    return f"{'editable ' * (package.origin == 'editable')}from {url}{revision}"


def _commits(before: CapturedClone, after: CapturedClone) -> str:
    branches = f", {before.branch or 'detached'} -> {after.branch or 'detached'}" * (before.branch != after.branch)
    unpushed = f", {len(after.unpushed)} unpushed" if after.unpushed else ""
    return f'{before.commit[:10] or "none"} -> {after.commit[:10] or "none"} "{after.subject}"{branches}{unpushed}'


def _commit_files(before: CapturedClone, after: CapturedClone) -> str:
    """The commits that came, and those that went, each with its files."""
    lines = []
    for sign, clone, other in (("+", after, before), ("-", before, after)):
        shared = {other.commit, *(one.commit for one in other.recent)}
        for one in itertools.takewhile(lambda one: one.commit not in shared, clone.recent):  # noqa: B023
            lines += [
                f'{sign}{one.commit[:10]} "{one.subject}" by {one.author}',
                *(f"    {name}" for name in one.files),
            ]
    return "\n".join(lines)


def _is_carried_over(path: str, before: CapturedClone, after: CapturedClone) -> bool:
    """Whether the file differs only by the commits, and has the same edit, as after `git pull --autostash`."""
    old, new = (re.findall(r"(?m)^[-+].*", _patch_of(path, clone.patch)) for clone in (before, after))
    return before.commit != after.commit and bool(old) and old == new


def _file_details(file: FileState) -> str:
    extra: Optional[str] = None
    if file.state == model.MISSING and file.kind == DIRECTORY:
        extra = f"a folder of {file.size:,} file{'s' * (file.size != 1)}"
    elif file.kind == LINK:
        extra = f"-> {file.target}"
    elif file.state in (model.CLOSED, model.NOT_EXECUTABLE):
        return f"mode {file.mode:04o}, owner {file.owner}"
    return ", ".join(filter(None, [extra, by_whom(file.owner, file.mtime)]))


def _patch_of(path: str, patch: str) -> str:
    hunks = f"\n{patch}".partition(f"\ndiff --git a/{path} b/{path}\n")[2].partition("\ndiff --git ")[0]
    return hunks[hunks.index("@@") :].rstrip("\n") if "@@" in hunks else ""
