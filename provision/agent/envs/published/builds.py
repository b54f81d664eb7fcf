"""What the env playbooks keep in NAME.build about each version, besides its clones."""

import contextlib
import os
import re
from typing import Optional

from provision.agent.apply.actions import StepContext
from provision.agent.content import Content
from provision.agent.envs.archive import open_file, pack
from provision.agent.envs.history import SnapshotHistory, access_like
from provision.agent.envs.layout import written
from provision.agent.envs.model import Snapshot, SnapshotArchive
from provision.agent.envs.readable_part import readable_part
from provision.agent.failure import Failure
from provision.agent.filesystem import Metadata
from provision.agent.view import View

VERSION = re.compile(r"[0-9a-f]{8}")


class BuildFolder:
    def __init__(self, name: str, view: View) -> None:
        """`name` is the link by which people know the env."""
        self.name, self._view = view.resolve(name, follow=False), view
        self.path, self._given_name = f"{self.name}.build", name

    def is_managed(self) -> bool:
        return os.path.islink(self.name) and os.path.isdir(self.path)

    def is_built(self, version: str) -> bool:
        return all(self._view.entry(path) for path in (f"{self.name}-{version}", f"{self.path}/{version}/built"))

    def version_in(self, link: str) -> str:
        """The version that a link in this folder names, if any."""
        entry = self._view.entry(os.path.join(self.path, link), follow=False)
        return entry.target if entry and VERSION.fullmatch(entry.target) else ""

    def revision(self, version: str) -> Optional[str]:
        data = self._view.read(f"{self.path}/{version}/revision") if version else None
        return None if data is None else os.fsdecode(data)

    def save_revision(self, context: StepContext, version: str, revision: str) -> None:
        if self.revision(version) != revision:
            self._write(context, f"{self.path}/{version}/revision", os.fsencode(revision), Metadata())

    def _folder_of(self, prefix: str) -> str:
        """`env promote` can put an env in use that was built elsewhere."""
        stem, _, version = os.path.basename(prefix).rpartition("-")
        is_ours = stem == os.path.basename(self.name) and VERSION.fullmatch(version)
        return os.path.join(self.path, version if is_ours else f"promoted-{os.path.basename(prefix)}")

    def finished_at(self, prefix: str) -> int:
        return written(f"{self._folder_of(prefix)}/built")[1] or written(self.name)[1]

    def baseline(self, prefix: str) -> Optional[Snapshot]:
        """The env as it was built, or as it was last accepted."""
        path = f"{self._folder_of(prefix)}/baseline.snapshot"
        if not os.path.lexists(path):
            return None
        try:
            return open_file(path).snapshot
        except Failure:
            raise Failure(
                f"{path} is damaged, or from a newer provision; remove it, and the env is judged by its files' times"
            ) from None

    def first_snapshot(self, prefix: str) -> Optional[Snapshot]:
        """The account's earliest of that version. It stands in for a baseline in a version that has none."""
        history = SnapshotHistory.of(self.name, None, self._view)
        with contextlib.suppress(Failure, OSError):
            for entry in (entry for entry in history.snapshots() if entry.prefix == prefix):
                return open_file(history.file(entry)).snapshot
        return None

    def save_baseline(self, context: StepContext, archive: SnapshotArchive, is_shared: bool) -> None:
        prefix = archive.snapshot.prefix
        access = access_like(prefix, 0o664) if is_shared else Metadata(0o600)
        archive = readable_part(archive, access, self._view)
        data = pack(archive._replace(snapshot=archive.snapshot._replace(check=None)))
        self._write(context, f"{self._folder_of(prefix)}/baseline.snapshot", data, access)

    def _write(self, context: StepContext, path: str, data: bytes, access: Metadata) -> None:
        self._view.resolve(self._given_name, follow=False, to_write=True)
        folder = self._view.resolve(os.path.dirname(path), to_write=True)
        os.makedirs(folder, exist_ok=True)
        context.files.write_file(os.path.join(folder, os.path.basename(path)), Content.of(data), access)
