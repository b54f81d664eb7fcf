"""Snapshot files on the controller."""

from __future__ import annotations

import contextlib
import os
import tempfile
from dataclasses import dataclass

from provision.agent.envs.archive import MAX_BYTES, unpack
from provision.agent.envs.model import Snapshot
from provision.agent.envs.revisions import split
from provision.agent.failure import Failure
from provision.errors import InputError, ProvisionError


@dataclass(frozen=True)
class SnapshotFile:
    data: bytes
    snapshot: Snapshot


def open_source(argument: str) -> SnapshotFile | str:
    """The file of that name here, or else what to ask the target for. Raises InputError."""
    try:
        if os.path.exists(argument) and not os.path.isdir(argument):
            with open(argument, "rb") as file:
                data = file.read(MAX_BYTES + 1)
            return SnapshotFile(data, unpack(data, argument).snapshot)
        split(argument)
    except Failure as failure:
        raise InputError(failure.message) from None
    except OSError as error:
        raise InputError(f"can't read {argument}: {error.strerror}") from None
    if argument.endswith((".snapshot", ".zip")):
        raise InputError(f"there is no file {argument} here; snapshot files are read on this machine")
    return argument


def require_writable(path: str) -> None:
    """Before any login. An earlier snapshot may be replaced, and no other file."""
    folder = os.path.dirname(os.path.realpath(path))
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(
            f"can't write {path}: {folder} {'is read-only' if os.path.isdir(folder) else 'is not a folder'}"
        )
    if os.path.exists(path):
        with contextlib.suppress(OSError):
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    start = file.read(64)
                if not start or (start.startswith(b"PK") and b"snapshot.json" in start):
                    return
        raise InputError(f"{path} exists and is not a snapshot; choose another name")


def save(path: str, data: bytes) -> None:
    """Write the file atomically."""
    real = os.path.realpath(path)
    try:
        with tempfile.TemporaryDirectory(prefix=".provision-", dir=os.path.dirname(real)) as folder:
            with open(os.path.join(folder, "new"), "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(file.name, real)
    except OSError as error:
        raise ProvisionError(f"can't write {path}: {error.strerror}") from None
