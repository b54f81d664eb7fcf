"""Snapshot files on the controller."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from provision.agent.envs.archive import MAX_BYTES, open_file, unpack
from provision.agent.envs.model import Snapshot
from provision.agent.envs.revisions import split
from provision.agent.failure import Failure
from provision.agent.filesystem import FILE
from provision.agent.runtime.file_transfer import PIECE_BYTES
from provision.errors import InputError
from provision.transport.session import OfferedFiles


@dataclass(frozen=True)
class SnapshotFile:
    """As an argument of `EnvTarget.ask`, it fills a FILES field, which the module opens with `open_sent`."""

    path: str
    snapshot: Snapshot
    data: bytes | None = None  # unless it is too large to send in one message

    def offered(self, offers: OfferedFiles) -> dict[str, Any]:
        item: dict[str, Any] = {"name": "", "kind": FILE, "mode": 0o600}
        if self.data is None:
            item["offered"] = [offers.add(self.path), os.path.getsize(self.path), ""]
        else:
            item["data"] = self.data
        return {"path": self.path, "items": [item]}


@dataclass(frozen=True)
class OutputFile:
    """As an argument of `EnvTarget.ask`, a file here that the module may fill."""

    path: str

    def offered(self, offers: OfferedFiles) -> int:
        return offers.accept(self.path, compare_only=False)


def open_source(argument: str) -> SnapshotFile | str:
    """The file of that name here, or else what to ask the target for. Raises InputError."""
    try:
        if os.path.isfile(argument) and os.path.getsize(argument) > PIECE_BYTES:
            return SnapshotFile(argument, open_file(argument).snapshot)
        if os.path.exists(argument) and not os.path.isdir(argument):  # it may be a pipe
            with open(argument, "rb") as file:
                data = file.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                raise Failure(f"{argument} is too large to read from a pipe; save it as a file first")
            return SnapshotFile(argument, unpack(data, argument).snapshot, data)
        split(argument)
    except Failure as failure:
        raise InputError(failure.message) from None
    except OSError as error:
        raise InputError(f"can't read {argument}: {error.strerror}") from None
    if argument.endswith((".snapshot", ".zip")):
        raise InputError(f"there is no file {argument} here; snapshot files are read on this machine")
    return argument
