"""Packing one clone."""

import contextlib
import os
import stat
import time
from typing import ContextManager, Iterator, Mapping, Optional

from provision.agent.failure import Failure
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.git.command import DirectGit
from provision.agent.tools.git.sandbox import ClonePaths, first_line, safe_git
from provision.agent.tools.walk.folders import Opener
from provision.agent.upkeep.fix import Handle
from provision.agent.upkeep.git_clones import CloneState, contents
from provision.agent.view import user_name

_GRACE_SECONDS = 14 * 86400  # git's own, for unreachable objects
_LOCK_SECONDS = 12 * 3600  # after which git disregards a gc.pid


class Packer:
    def __init__(
        self, clone: ClonePaths, prune: bool, threads: int, environment: Mapping[str, str], heartbeat: Heartbeat
    ) -> None:
        self._folder, self._lock = clone.common_dir, os.path.join(clone.common_dir, "gc.pid")
        self._clone = (
            clone if clone.git_dir == clone.common_dir else clone._replace(work_tree=None, git_dir=self._folder)
        )
        self._prune, self._threads, self._environment, self._heartbeat = prune, threads, environment, heartbeat
        self.before = CloneState(self._folder, heartbeat)

    def obstacle(self) -> Optional[str]:
        if self.before.foreign_link:
            name, uid = self.before.foreign_link
            return f"its {name} is a link that {user_name(uid)} made"
        return "another gc is running in it" if self._is_locked() else None

    def _is_locked(self) -> bool:
        """By git's rules for gc.pid. Opening the file gets past an NFS client's cache."""
        try:
            with open(os.open(self._lock, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                age, (pid, host) = time.time() - os.fstat(file.fileno()).st_mtime, (file.read(300) or b"").split()
            if age < _LOCK_SECONDS and os.fsdecode(host) == os.uname().nodename:
                with contextlib.suppress(PermissionError):
                    os.kill(int(pid), 0)
        except (OSError, ValueError, OverflowError):
            return False
        return age < _LOCK_SECONDS

    def has_gain(self) -> bool:
        before, expiry = self.before, time.time() - _GRACE_SECONDS
        if before.has_spare_packs or before.has_spare_refs:
            return True
        if not self._prune:
            return before.loose_objects > 0
        # An old git leaves unreachable objects loose until they expire.
        if before.newest_loose >= max(before.pack_files.values(), default=1) or before.oldest_loose < expiry:
            return True
        if all(before.pack_files[stem + "pack"] > expiry for stem in before.packs("keep", "promisor")):
            return False
        with self._git() as git:
            return bool(git.output("fsck", "--connectivity-only", "--unreachable", "--no-progress").strip())

    def pack(self) -> CloneState:
        before = self.before
        with self._locked(), self._git() as git:
            if self._prune:
                git.output("gc", "--quiet")
            else:
                git.output("pack-refs", "--all", "--prune")
                if before.loose_objects or before.has_spare_packs:
                    self._repack(git)
                    # git packs unreachable objects only where there is a pack already.
                    if not before.packs("keep") and CloneState(self._folder, self._heartbeat).loose_objects:
                        self._repack(git)
            if self._is_shared():
                self._open_to_group(os.lstat(self._lock))
        return CloneState(self._folder, self._heartbeat)

    def _repack(self, git: DirectGit) -> None:
        is_served = os.path.exists(os.path.join(self._folder, "info/refs"))
        git.output("repack", "-a", "-d", "-l", "-q", "--keep-unreachable", *([] if is_served else ["-n"]))

    def _git(self) -> ContextManager[DirectGit]:
        has_bitmap = any(name.endswith(".bitmap") for name in self.before.pack_files)
        settings = [
            ("pack.threads", str(self._threads)),
            ("pack.windowmemory", "256m"),
            ("repack.writebitmaps", str(has_bitmap)),
            ("gc.cruftpacks", "true"),
            ("gc.packrefs", "true"),
            *([("core.sharedrepository", "group")] if self._is_shared() else []),
        ]
        return safe_git(self._clone, self._environment, self._heartbeat, settings)

    def _is_shared(self) -> bool:
        """Whether the clone is group-writable, or lies in a folder that is. Folders such as /tmp don't count."""
        top = self._clone.work_tree or self._folder
        modes = [os.stat(path).st_mode for path in (self._folder, top, os.path.dirname(top))]
        return any(mode & stat.S_IWGRP and mode & 0o1002 != 0o1002 for mode in modes)

    def _open_to_group(self, lock: os.stat_result) -> None:
        """What git wrote since the lock was made. git leaves packs read-only and ignores the group."""
        top = os.stat(self._folder)
        opener = Opener([(self._folder, top.st_ino)])
        for name, found in contents(self._folder):
            is_new_file = stat.S_ISREG(found.st_mode) and found.st_nlink == 1 and found.st_ctime_ns >= lock.st_ctime_ns
            if (
                is_new_file
                and found.st_uid == os.geteuid()
                and name.startswith(("objects/", "packed-refs", "logs/", "info/"))
            ):
                folder, _, leaf = name.rpartition("/")
                with contextlib.suppress(OSError), Handle(opener.by_path(0, folder), leaf) as entry:
                    if entry.stat().st_ino == found.st_ino:
                        if found.st_gid != top.st_gid:
                            entry.set_group(top.st_gid)
                        if not entry.acl():
                            entry.set_access(found.st_mode | 0o060, "")

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """As git does it: only the process that created gc.pid.lock, which is atomic on NFS, may replace gc.pid."""
        claim, holder = f"{self._lock}.lock", f"{os.getpid()} {os.uname().nodename}"
        try:
            descriptor = os.open(claim, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o664)
        except FileExistsError:
            raise GcRunning(f"another gc is starting in it; if none is, remove {claim}") from None
        try:
            with open(descriptor, "wb") as file:
                file.write(os.fsencode(holder))
            if self._is_locked():
                raise GcRunning("another gc is running in it")
            os.rename(claim, self._lock)
        except BaseException:
            os.unlink(claim)
            raise
        try:
            yield
        finally:
            if first_line(self._lock) == holder:
                with contextlib.suppress(OSError):
                    os.unlink(self._lock)


class GcRunning(Failure):
    pass
