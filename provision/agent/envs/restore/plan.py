"""What a restore will do with each package, and what it can tell beforehand that it won't bring back."""

import os
from typing import Dict, Iterator, List, NamedTuple

from provision.agent.envs import model
from provision.agent.envs.findings import first_few
from provision.agent.envs.model import PipPackage, Snapshot, SnapshotArchive, pristine
from provision.agent.envs.path_rewriting import PathRewriter, is_text
from provision.agent.filesystem import FILE, SPECIAL

_WITHOUT_CONTENT = (model.MISSING, model.REPLACED, model.CLOSED, model.NOT_EXECUTABLE)


class RestorePlan(NamedTuple):
    archive: SnapshotArchive  # without the damage, for a pristine restore
    embedded: List[PipPackage]  # their files are in the snapshot
    fetched: List[PipPackage]
    built: List[PipPackage]  # from a restored clone

    @property
    def snapshot(self) -> Snapshot:
        return self.archive.snapshot


def make_plan(archive: SnapshotArchive, is_pristine: bool) -> RestorePlan:
    snapshot = archive.snapshot
    damaged = {file.package for file in snapshot.files if is_pristine and file.state in (model.EDITED, model.MISSING)}
    plan = RestorePlan(archive._replace(snapshot=pristine(snapshot)) if is_pristine else archive, [], [], [])
    for package in snapshot.pip:
        if package.origin == model.UNRECORDED or not package.record.endswith(".dist-info"):
            continue  # its files are among the stray ones
        if package.files and package.name not in damaged:
            plan.embedded.append(package)
        else:
            (plan.built if package.origin in (model.FOLDER, model.EDITABLE) else plan.fetched).append(package)
    return plan


def obstacles(plan: RestorePlan) -> Iterator[str]:
    """What stops a restore, as far as the snapshot itself shows."""
    snapshot, system = plan.snapshot, os.uname()
    here = f"{system.sysname}-{system.machine}".lower()
    if snapshot.platform not in ("", here):
        yield f"the snapshot is of {snapshot.platform}, and this machine is {here}"
    for package in plan.built:
        if package.url not in snapshot.places:
            yield f"{package.name} {package.version}: it was built from {package.url}, which was gone or not in git"


def outer_packages(snapshot: Snapshot) -> Dict[str, str]:
    """A few of the packages that the env's Python finds outside it, by folder. No copy of the env holds them."""
    return {one.path: first_few([p.name for p in one.packages]) for one in snapshot.sys_path or [] if one.packages}


def gaps(plan: RestorePlan) -> Iterator[str]:
    """What the restored env will lack."""
    snapshot, places = plan.snapshot, PathRewriter(plan.snapshot.places)
    files = [(file.path, file) for file in [*snapshot.files, *(f for package in plan.embedded for f in package.files)]]
    files += [(f"{clone.name}: {file.path}", file) for clone in snapshot.clones for file in clone.files]
    files = [(name, file) for name, file in files if file.state not in _WITHOUT_CONTENT]
    lost = [name for name, file in files if file.kind in (FILE, SPECIAL) and not file.kept]
    if lost:
        yield f"not in the snapshot (over {model.MAX_FILE_BYTES >> 20} MB, over the total, or a key): {first_few(lost)}"
    redacted = [name for name, file in files if file.redacted]
    if redacted:
        yield f"credentials were removed from {first_few(redacted)}"
    binaries = [(name, plan.archive.contents.get(file.sha256, b"")) for name, file in files]
    tied = [name for name, content in binaries if not is_text(content) and places.occur_in(content)]
    if tied:
        yield f"these binary files hold the old paths, and may load libraries from there: {first_few(tied)}"
    for clone in snapshot.clones:
        if clone.problem:
            yield f"the clone {clone.name} was not fully captured: {clone.problem}"
    for package in plan.built:
        yield f"{package.name} is built again from its clone, unless an intact copy of it is found"
