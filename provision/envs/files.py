"""Snapshot files on the controller."""

from __future__ import annotations

import os
from dataclasses import dataclass

from provision.agent.envs.archive import MAX_BYTES, unpack
from provision.agent.envs.model import Snapshot
from provision.agent.envs.revisions import split
from provision.agent.failure import Failure
from provision.errors import InputError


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


def is_snapshot(start: bytes) -> bool:
    return start.startswith(b"PK") and b"snapshot.json" in start
