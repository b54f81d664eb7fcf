"""The real filesystem. Writes are staged, synced and renamed, and reach their folder without following links."""

import contextlib
import errno
import os
import stat
from typing import Callable, Dict, Iterator, List, Optional, Tuple, Union

from provision.agent.content import CHUNK_BYTES, Content
from provision.agent.failure import NO_ROOM, Failure
from provision.agent.filesystem import (
    ACCESS_ACL,
    DEFAULT_ACL,
    DIRECTORY,
    Entry,
    FileSystem,
    Metadata,
    Xattrs,
    beside,
    os_error,
)
from provision.agent.locks import Lock
from provision.agent.pulse import Pulse

_NO_XATTRS = (errno.ENOTSUP, errno.ENODATA, errno.EACCES, errno.EPERM, errno.ENOENT)
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class Disk(FileSystem):
    def __init__(self, pulse: Pulse) -> None:
        self._pulse = pulse
        self._held: Dict[str, Lock] = {}

    def entry(self, path: str) -> Optional[Entry]:
        self._pulse.tick(path)
        try:
            found = os.lstat(path)
            target = os.readlink(path) if stat.S_ISLNK(found.st_mode) else ""
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Entry(
            *(stat.S_IFMT(found.st_mode), stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid, found.st_size),
            *(found.st_atime_ns, found.st_mtime_ns, found.st_ctime_ns, found.st_nlink, found.st_dev, found.st_ino),
            *(target, found.st_blocks, found.st_blksize, found.st_rdev),
        )

    def content(self, path: str) -> Content:
        def chunks() -> Iterator[bytes]:
            with _parent(path) as (folder, name):
                descriptor = os.open(name, _READ, dir_fd=folder)
            with open(descriptor, "rb", buffering=0) as file:
                if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                    raise Failure(f"{path} is not a regular file")
                for chunk in iter(lambda: file.read(CHUNK_BYTES), b""):
                    self._pulse.checkpoint(path)
                    yield chunk

        return Content(os.lstat(path).st_size, chunks)

    def names(self, path: str) -> List[str]:
        self._pulse.tick(path)
        return sorted(os.listdir(path))

    def xattrs(self, path: str) -> Xattrs:
        found = {}
        with _ignoring(_NO_XATTRS):
            for name in os.listxattr(path, follow_symlinks=False) if hasattr(os, "listxattr") else []:
                with _ignoring(_NO_XATTRS):
                    found[name] = os.getxattr(path, name, follow_symlinks=False)
        return found

    def may(self, path: str, access: int) -> bool:
        return os.access(path, access)

    @contextlib.contextmanager
    def locked(self, path: str) -> Iterator[None]:
        if path in self._held:
            yield
            return
        lock = Lock(path, self._pulse)
        with _naming(path):
            lock.acquire()
        self._held[path] = lock
        try:
            yield
        finally:
            del self._held[path]
            lock.release()

    def tidy(self, path: str) -> None:
        if path in self._held or not os.path.lexists(beside(path, "lock")):
            return
        with contextlib.suppress(OSError):
            lock = Lock(path, self._pulse)
            lock.clear_if_unclaimed()
            if lock.clear_if_dead():
                with self.locked(path):
                    self.remove(beside(path, "new"))
                    self.remove(beside(beside(path, "new"), "new"))  # of a backup

    @contextlib.contextmanager
    def _staged(self, path: str) -> Iterator[Tuple[int, str]]:
        """Gives a free name in the folder of `path`; what the caller makes there then replaces `path`."""
        staged = os.path.basename(beside(path, "new"))
        with _parent(path) as (folder, name):
            with _ignoring((errno.ENOENT,)):
                os.unlink(staged, dir_fd=folder)
            try:
                yield folder, staged
                if path in self._held:
                    self._held[path].confirm()
                os.rename(staged, name, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                with contextlib.suppress(OSError):
                    os.unlink(staged, dir_fd=folder)
                raise

    def write_file(
        self, path: str, content: Content, metadata: Metadata, vet: Optional[Callable[[str], None]] = None
    ) -> None:
        with self._staged(path) as (folder, staged):
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            descriptor = os.open(staged, flags, 0o666 if metadata.mode is None else 0o600, dir_fd=folder)
            try:
                for chunk in content.chunks():
                    self._pulse.checkpoint(path)
                    write_all(descriptor, chunk)
                _apply(descriptor, metadata)
                os.fsync(descriptor)
            finally:
                os.close(descriptor)  # NFS reports a full quota as late as this
            if vet:
                vet(beside(path, "new"))

    def make_directory(self, path: str, metadata: Metadata) -> None:
        with _parent(path) as (folder, name):
            os.mkdir(name, 0o777 if metadata.mode is None else metadata.mode & 0o777 | 0o700, dir_fd=folder)
        try:
            self.set_metadata(path, metadata)
        except OSError:
            with contextlib.suppress(OSError):
                self.remove(path)
            raise

    def make_link(self, path: str, target: str, metadata: Metadata) -> None:
        if metadata == Metadata() and not os.path.lexists(path):
            # Unlike a rename, this can't replace a file that appears just now.
            with _parent(path) as (folder, name):
                os.symlink(target, name, dir_fd=folder)
            return
        with self._staged(path) as (folder, staged):
            os.symlink(target, staged, dir_fd=folder)
            _apply_to_link(folder, staged, metadata)

    def make_hard_link(self, path: str, source: str) -> None:
        with self._staged(path) as (folder, staged), _parent(source) as (source_folder, name):
            os.link(name, staged, src_dir_fd=source_folder, dst_dir_fd=folder, follow_symlinks=False)

    def set_metadata(self, path: str, metadata: Metadata) -> None:
        if metadata == Metadata():
            return
        with _parent(path) as (folder, name):
            found = os.lstat(name, dir_fd=folder).st_mode
            if stat.S_ISLNK(found):
                _apply_to_link(folder, name, metadata)
                return
            try:
                descriptor = os.open(name, _READ, dir_fd=folder) if stat.S_ISREG(found) or stat.S_ISDIR(found) else None
            except PermissionError:
                descriptor = None
            if descriptor is None:
                _apply_unopened(folder, name, path, metadata)
                return
            try:
                _apply(descriptor, metadata)
            finally:
                os.close(descriptor)

    def rename(self, source: str, path: str) -> None:
        with _parent(source) as (source_folder, source_name), _parent(path) as (folder, name):
            if os.path.lexists(path):
                raise os_error(errno.EEXIST, path)
            # A rename would replace a file that appeared just now; a hard link can't.
            with _ignoring((errno.EPERM, errno.ENOTSUP, errno.EMLINK, *NO_ROOM)):
                if stat.S_ISREG(os.lstat(source_name, dir_fd=source_folder).st_mode):
                    os.link(source_name, name, src_dir_fd=source_folder, dst_dir_fd=folder)
                    os.unlink(source_name, dir_fd=source_folder)
                    return
            os.rename(source_name, name, src_dir_fd=source_folder, dst_dir_fd=folder)

    def add_name(self, source: str, path: str) -> None:
        """A hard link that never overwrites."""
        with _parent(source) as (source_folder, source_name), _parent(path) as (folder, name):
            os.link(source_name, name, src_dir_fd=source_folder, dst_dir_fd=folder, follow_symlinks=False)

    def replace(self, source: str, path: str) -> None:
        """Rename a file over a link, in one step."""
        with _parent(source) as (source_folder, source_name), _parent(path) as (folder, name):
            os.rename(source_name, name, src_dir_fd=source_folder, dst_dir_fd=folder)

    def sync_folder(self, path: str) -> None:
        """Make its names outlast a power cut, where the filesystem lets us ask."""
        with _naming(path), _ignoring((errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.EBADF)):
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def remove(self, path: str) -> None:
        with _ignoring((errno.ENOENT,)), _parent(path) as (folder, name):
            is_directory = stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode)
            (os.rmdir if is_directory else os.unlink)(name, dir_fd=folder)

    def remove_tree(self, path: str, may_stop: bool = True) -> None:
        top = self.entry(path)
        pending = [(path, False)]
        while top and pending:
            current, emptied = pending.pop()
            if may_stop:
                self._pulse.checkpoint(current)
            entry = self.entry(current)
            if entry is None or entry.kind != DIRECTORY or emptied:
                self.remove(current)
            elif entry.device != top.device:
                raise Failure(f"{current} is a mounted filesystem, so it was not removed; unmount it first")
            else:
                pending.append((current, True))
                pending += [(os.path.join(current, name), False) for name in os.listdir(current)]


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


@contextlib.contextmanager
def _ignoring(codes: Tuple[int, ...]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in codes:
            raise


@contextlib.contextmanager
def _naming(path: str) -> Iterator[None]:
    """Make an error name the user's path, not a descriptor or one of our hidden names."""
    try:
        yield
    except OSError as error:
        named = error.filename
        if error.filename2 or not isinstance(named, str) or not os.path.isabs(named) or ".provision-" in named:
            error.filename = path
        raise


@contextlib.contextmanager
def _parent(path: str) -> Iterator[Tuple[int, str]]:
    """The open folder of `path`, and its name there. Fails if a folder on the way has become a link."""
    folder, name = os.path.split(path)
    flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    with _naming(path):
        descriptor = os.open("/", flags)
        try:
            pending = ""
            for part in filter(None, folder.split("/")):
                pending = os.path.join(pending, part)
                try:
                    deeper = os.open(pending, flags, dir_fd=descriptor)
                except PermissionError:
                    continue  # without O_PATH, a folder that we may cross but not list can't be opened
                os.close(descriptor)
                descriptor, pending = deeper, ""
            if pending:
                raise os_error(errno.EACCES, path)
            yield descriptor, name or "."
        finally:
            os.close(descriptor)


def _owner(metadata: Metadata, found: os.stat_result) -> Optional[Tuple[int, int]]:
    uid = -1 if metadata.uid is None or metadata.uid == found.st_uid else metadata.uid
    gid = -1 if metadata.gid is None or metadata.gid == found.st_gid else metadata.gid
    return None if uid == gid == -1 else (uid, gid)


def _times(metadata: Metadata, found: os.stat_result) -> Optional[Tuple[int, int]]:
    if metadata.atime_ns is None and metadata.mtime_ns is None:
        return None
    return (
        found.st_atime_ns if metadata.atime_ns is None else metadata.atime_ns,
        found.st_mtime_ns if metadata.mtime_ns is None else metadata.mtime_ns,
    )


def _apply(file: Union[int, str], metadata: Metadata) -> None:
    """In this order, as chown clears setgid and an ACL sets the group bits."""
    found = os.stat(file)
    owner, times = _owner(metadata, found), _times(metadata, found)
    if owner:
        os.chown(file, *owner)
    if metadata.xattrs is not None and hasattr(os, "setxattr"):
        for inherited in {ACCESS_ACL, DEFAULT_ACL} - set(metadata.xattrs):
            with _ignoring(_NO_XATTRS):
                os.removexattr(file, inherited)
        # ACLs go last: one may take away the write permission that setting the others needs.
        for name in sorted(metadata.xattrs, reverse=True):
            managed_by_system = name.startswith(("security.", "trusted.", "lustre."))
            with _ignoring((*_NO_XATTRS, errno.EINVAL, errno.EEXIST) if managed_by_system else (errno.ENOTSUP,)):
                os.setxattr(file, name, metadata.xattrs[name])
    if metadata.mode is not None:
        os.chmod(file, metadata.mode)
    if times:
        os.utime(file, ns=times)


def _apply_unopened(folder: int, name: str, path: str, metadata: Metadata) -> None:
    """For what can't or mustn't be opened: unreadable files, FIFOs, devices."""
    if not hasattr(os, "O_PATH") or not os.path.isdir("/proc/self/fd"):
        _apply(path, metadata)
        return
    descriptor = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
    try:
        if stat.S_ISLNK(os.fstat(descriptor).st_mode):
            raise os_error(errno.ELOOP, path)
        _apply(f"/proc/self/fd/{descriptor}", metadata)
    except OSError as error:
        error.filename = path
        raise
    finally:
        os.close(descriptor)


def _apply_to_link(folder: int, name: str, metadata: Metadata) -> None:
    found = os.lstat(name, dir_fd=folder)
    owner, times = _owner(metadata, found), _times(metadata, found)
    if owner:
        os.chown(name, *owner, dir_fd=folder, follow_symlinks=False)
    if times:
        os.utime(name, ns=times, dir_fd=folder, follow_symlinks=False)
