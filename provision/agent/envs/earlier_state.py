"""An env as it was on a date for which there is no snapshot, as far as conda's history and the reflogs can tell."""

import json
import os
import re
from typing import Dict, List, Optional, Sequence

from provision.agent.envs import model
from provision.agent.envs.conda_history import packages_after, read_revisions
from provision.agent.envs.conda_meta import with_record
from provision.agent.envs.dists import canonical
from provision.agent.envs.findings import first_few
from provision.agent.envs.layout import read_text
from provision.agent.envs.model import CapturedClone, CondaPackage, FileState, Snapshot
from provision.agent.envs.reflog import head_moves


def earlier_state(now: Snapshot, moment: float, caches: Sequence[str]) -> Optional[Snapshot]:
    """None if the history doesn't reach back to `moment`. `now` was just taken on this machine."""
    revisions = [one for one in read_revisions(now.prefix) if one.time <= moment] if now.kind == model.CONDA else []
    if not revisions:
        return None
    logged, installed = packages_after(revisions), {package.name: package for package in now.conda}
    folders = list(filter(None, {*caches, *(package.cache for package in now.conda)}))
    conda = {name: one for name, one in installed.items() if one.installed_at <= moment}  # even if it was not logged
    for name, package in logged.items():
        is_same = name in installed and installed[name][:3] == package[:3]
        conda[name] = installed[name] if is_same else _completed(package, installed, folders)
    names = {canonical(name) for name in conda}
    later = [package for package in now.pip if package.installed_at > moment]
    over_conda = [package for package in later if package.over in conda or package.name in names]
    pip = [package for package in now.pip if package not in over_conda]
    kept = {name for name, one in conda.items() if installed.get(name) == one} - {one.over for one in over_conda}
    kept.update(package.name for package in pip)
    files = [file for file in now.files if _was_there(file, moment) and (not file.package or file.package in kept)]
    notes = ["It was worked out from conda's history and the reflogs. Modules and variables are taken as they are now."]
    unknown = [package.name for package in later if package not in over_conda]
    if unknown:
        notes.append(f"pip keeps no history, so what it installed later is taken as it is now: {first_few(unknown)}.")
    has_same_links = sorted(conda.values()) == sorted(now.conda)
    return now._replace(
        time=int(moment),
        python=now.python._replace(version=conda["python"].version) if "python" in conda else now.python,
        conda=sorted(conda.values()),
        pip=pip,
        clones=[_earlier_clone(clone, moment) for clone in now.clones],
        files=files,
        links=now.links if has_same_links else {},
        hooks=[file for file in now.hooks if file.package in kept],
        notes=notes,
        sys_path=None,
        libraries=None,
    )


def _was_there(file: FileState, moment: float) -> bool:
    """Nothing tells when a file went missing, so that counts as later."""
    if file.state in (model.REPLACED, model.CLOSED, model.NOT_EXECUTABLE) or model.is_part_of_env(file):
        return True
    return file.state != model.MISSING and file.mtime <= moment


def _completed(package: CondaPackage, installed: Dict[str, CondaPackage], caches: List[str]) -> CondaPackage:
    """The history has no URL or hash, but a package cache may still have the record."""
    stem = "-".join(package[:3])
    for cache in sorted(caches):
        try:
            record = json.loads(read_text(os.path.join(cache, stem, "info/repodata_record.json")))
            return with_record(package, record)._replace(cache=cache)
        except (ValueError, TypeError, AttributeError):
            continue
    channel = package.channel
    if "://" not in channel:  # conda logs a channel by its name
        urls = (os.path.dirname(one.url) for one in installed.values())
        name, _, subdir = channel.rpartition("/")
        bases = (os.path.dirname(url) for url in urls if re.search(rf"/{re.escape(name)}/[^/]+$", url))
        channel = next((f"{base}/{subdir}" for base in bases), "")
    cache = installed[package.name].cache if package.name in installed else ""
    return package._replace(url=channel and f"{channel}/{stem}.conda", cache=cache)


def _earlier_clone(clone: CapturedClone, moment: float) -> CapturedClone:
    moves = head_moves(clone.path)
    earlier = [move for move in moves if move.time <= moment]
    clone = clone._replace(
        files=[file for file in clone.files if 0 < file.mtime <= moment or file.state == model.BUILT]
    )
    if not earlier or earlier[-1].new == clone.commit:
        return clone
    move = earlier[-1]
    commits = [one.commit for one in clone.recent]
    recent = clone.recent[commits.index(move.new) :] if move.new in commits else []
    return clone._replace(
        commit=move.new,
        subject=recent[0].subject if recent else "",
        bases=[move.new],
        unpushed=[],
        bundle="",
        recent=recent,
        moved_by=move.by,
        moved_at=move.time,
    )
