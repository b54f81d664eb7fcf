"""The only way in which a snapshot's files reach the disk. It follows no link, so it can't leave its folder."""

import contextlib
import os
import stat

from provision.agent.apply.actions import StepContext
from provision.agent.envs.model import CLOSED, MISSING, NOT_EXECUTABLE, REPLACED, FileState, SnapshotArchive
from provision.agent.envs.path_rewriting import PathRewriter
from provision.agent.failure import Failure
from provision.agent.filesystem import LINK


class RestoreRoot:
    def __init__(self, prefix: str, archive: SnapshotArchive, context: StepContext) -> None:
        self.prefix, self._contents, self.context = prefix, archive.contents, context
        self.places = PathRewriter(archive.snapshot.places)

    def locate(self, path: str, make_parents: bool = False) -> str:
        """`path` is relative, and has no `..`."""
        full = os.path.join(self.prefix, path)
        self.context.heartbeat.checkpoint(full)
        if os.path.realpath(os.path.dirname(full)) != os.path.dirname(full):
            raise Failure(f"refusing to write {path}: a link in its path could lead outside {self.prefix}")
        if make_parents:
            os.makedirs(os.path.dirname(full), exist_ok=True)
        return full

    def remove(self, path: str) -> None:
        self.context.files.remove_tree(self.locate(path))

    def write(self, path: str, content: bytes, mode: int = 0o644) -> None:
        """A new inode, always. The umask decides who else may read it."""
        full = self.locate(path, make_parents=True)
        self.remove(path)
        with open(os.open(full, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if mode & 0o100 else 0o666), "wb") as file:
            file.write(content)
            if mode and not mode & 0o044:
                os.fchmod(file.fileno(), mode & 0o700)

    def link(self, path: str, target: str) -> None:
        full, target = self.locate(path, make_parents=True), self.places.rewrite_text(target, self.prefix)
        if not os.path.islink(full) or os.readlink(full) != target:
            self.remove(path)
            os.symlink(target, full)

    def content(self, file: FileState) -> bytes:
        return self.places.rewrite(self._contents[file.sha256], self.prefix)

    def restore_file(self, file: FileState, folder: str = "") -> None:
        path = os.path.join(folder, file.path)
        if file.state in (MISSING, REPLACED):
            self.remove(path)
        elif file.state in (CLOSED, NOT_EXECUTABLE):
            self._restrict_mode(path, file.mode & (0o700 if file.state == CLOSED else 0o666))
        elif file.kind == LINK:
            self.link(path, file.target)
        elif file.kept:
            self.write(path, self.content(file), file.mode)

    def _restrict_mode(self, path: str, mode: int) -> None:
        full = self.locate(path)
        with contextlib.suppress(FileNotFoundError):
            if not stat.S_ISLNK(os.lstat(full).st_mode):
                os.chmod(full, mode)
