"""Editable clones whose compiled modules are older than their sources."""

import os
import re
import shlex
from typing import Container, Iterator

from provision.agent.envs import model
from provision.agent.envs.diagnosis.changes import Changes
from provision.agent.envs.diagnosis.owners import Owners
from provision.agent.envs.diff import by_whom, when
from provision.agent.envs.findings import EnvFinding, first_few
from provision.agent.envs.layout import written
from provision.agent.envs.model import Snapshot
from provision.agent.envs.outside.libraries import is_extension
from provision.agent.envs.reflog import head_moves
from provision.agent.system.heartbeat import Heartbeat

_SOURCE = re.compile(r".*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hip|pyx|pxd|pxi|rs|f|f90|F90)")
_NOT_ENTERED = re.compile(r"\..*|build|target|dist|docs?|examples?|tests?|benchmarks?|__pycache__")
_MAX_FOLDERS = 5000


def stale_builds(
    snapshot: Snapshot, owners: Owners, changes: Changes, failing: Container[str], heartbeat: Heartbeat
) -> Iterator[EnvFinding]:
    """A copy or a restore also gives sources a new time, so git must agree unless the package is `failing`."""
    for package in (package for package in snapshot.pip if package.origin == model.EDITABLE):
        clone = owners.clone_of(owners.pip[package.name])
        paths = [f"{clone.path}/{file.path}" for file in clone.files if is_extension(file.path)] if clone else []
        built = max(paths, key=_mtime, default="")
        if not clone or not built:
            continue
        built_at, moves = _mtime(built), head_moves(clone.path)
        before = [move for move in moves if move.time < int(built_at)] or moves[:1]
        has_moved = bool(before) and before[-1].time <= built_at and before[-1].new != clone.commit
        edited = {f"{clone.path}/{file.path}" for file in clone.files if file.state == model.EDITED}
        is_suspect = has_moved or package.name in failing
        sources = _files(os.path.realpath(package.url), snapshot.prefix, heartbeat) if is_suspect else sorted(edited)
        newer = [path for path in sources if _SOURCE.fullmatch(path) and _mtime(path) > built_at]
        if not newer:
            continue
        names = first_few([os.path.relpath(path, clone.path) for path in newer])
        cause = f"the build of {package.name} ({os.path.relpath(built, clone.path)}, {when(int(built_at))})"
        cause += f" is older than its sources; {names}"
        fix = changes.commands.pip_reinstall(package)
        if has_moved and not edited.issuperset(newer):
            move = min(moves[len(before) :] or moves, key=lambda move: abs(move.time - _mtime(newer[0])))
            cause += f" came with `git {re.split('[: ]', move.message)[0]}` {by_whom(move.by, move.time)}"
            fix += f"  # or go back: git -C {shlex.quote(clone.path)} checkout {before[-1].new[:10]}"
        else:
            cause += f" changed {by_whom(*written(max(newer, key=_mtime)))}"
        yield EnvFinding("stale build", cause, fix, (package.name,))


def _mtime(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0


def _files(top: str, prefix: str, heartbeat: Heartbeat) -> Iterator[str]:
    for _, (folder, folders, names) in zip(range(_MAX_FOLDERS), os.walk(top)):
        heartbeat.checkpoint(folder)
        folders[:] = sorted(one for one in folders if not _NOT_ENTERED.fullmatch(one) and f"{folder}/{one}" != prefix)
        yield from (f"{folder}/{name}" for name in sorted(names))
