"""The steps that put a snapshot with its packages into a file, on the controller or on the target."""

import contextlib
import os
from typing import Callable, Iterable, List

from provision.agent.apply.actions import Action, StepContext
from provision.agent.envs.model import SnapshotArchive
from provision.agent.envs.packing import PackagePacker
from provision.agent.filesystem import beside


class ForeseeLacking(Action[List[str]]):
    def __init__(self, archive: SnapshotArchive) -> None:
        self.archive = archive

    def apply(self, context: StepContext) -> List[str]:
        packer = PackagePacker(self.archive, False, context)
        packer.foresee()
        return packer.lacking()


class SendWithPackages(Action[List[str]]):
    """Returns what could not be included."""

    def __init__(self, archive: SnapshotArchive, is_fresh: bool, send: Callable[[Iterable[bytes]], None]) -> None:
        self.archive, self.is_fresh, self.send = archive, is_fresh, send

    def apply(self, context: StepContext) -> List[str]:
        packer = PackagePacker(self.archive, self.is_fresh, context)
        self.send(packer.chunks())
        return packer.lacking()


class WriteWithPackages(SendWithPackages):
    """Such a file is far too large for the journal."""

    def __init__(self, archive: SnapshotArchive, path: str) -> None:
        super().__init__(archive, True, self._write)
        self.path = path
        self.irreversible: str = f"write a snapshot with packages to {path}"

    def apply(self, context: StepContext) -> List[str]:
        lacking = super().apply(context)
        context.report.add("run", self.irreversible)
        return lacking

    def _write(self, chunks: Iterable[bytes]) -> None:
        partial = beside(self.path, os.urandom(6).hex())
        try:
            with open(partial, "xb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, self.path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(partial)
