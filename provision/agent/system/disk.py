"""The real filesystem. Writes are staged, synced and renamed, and reach their folder without following links."""

import contextlib
import errno
import os
import stat
from typing import Callable, Dict, Iterable, Iterator, List, Optional, Tuple

from provision.agent.content import CHUNK_BYTES, Content
from provision.agent.failure import NO_ROOM, Appeared, Failure, again_if_stale, ignoring
from provision.agent.filesystem import (
    Entry,
    FileSystem,
    Keep,
    Leftover,
    Metadata,
    Remains,
    Vet,
    Xattrs,
    beside,
    os_error,
)
from provision.agent.system import same_storage
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.locks import Lock
from provision.agent.system.metadata import NO_XATTRS, apply_metadata, apply_to_link, apply_unopened
from provision.agent.system.nfs_cache import NfsCache
from provision.agent.system.removal import remove_entries

_MARKER = "same-folder"
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class Disk(FileSystem):
    def __init__(self, heartbeat: Heartbeat) -> None:
        self._heartbeat = heartbeat
        self._held: Dict[str, Lock] = {}
        self._cache = NfsCache()
        self.leftovers: Dict[str, Leftover] = {}

    is_same, contains = same_storage.is_same, same_storage.contains

    def expire(self, path: Optional[str] = None) -> None:
        self._cache.expire(path)

    def entry(self, path: str) -> Optional[Entry]:
        return again_if_stale(lambda: self._lstat(path, False), self.expire)

    def link_at(self, path: str) -> Optional[Entry]:
        self._heartbeat.tick(path)
        try:
            if not stat.S_ISLNK(self._cache.lstat(path).st_mode):
                return None
        except OSError as error:
            if error.errno == errno.ENOENT:
                return None
        return super().link_at(path)  # which also deals with any other error

    def fresh_entry(self, path: str) -> Optional[Entry]:
        return again_if_stale(lambda: self._lstat(path, True), self.expire)

    def _lstat(self, path: str, always: bool) -> Optional[Entry]:
        self._heartbeat.tick(path)
        try:
            found = self._cache.lstat(path, always)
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
                yield from self._heartbeat.checked(iter(lambda: file.read(CHUNK_BYTES), b""), path)

        return Content(self._cache.lstat(path).st_size, chunks)

    def names(self, path: str) -> List[str]:
        self._heartbeat.tick(path)
        names = again_if_stale(lambda: os.listdir(path), self.expire)
        self._cache.listed(path)
        return sorted(names)

    def xattrs(self, path: str) -> Xattrs:
        found = {}
        with ignoring(NO_XATTRS):
            for name in os.listxattr(path, follow_symlinks=False) if hasattr(os, "listxattr") else []:
                with ignoring(NO_XATTRS):
                    found[name] = os.getxattr(path, name, follow_symlinks=False)
        return found

    def may(self, path: str, access: int) -> bool:
        return os.access(path, access)

    @contextlib.contextmanager
    def locked(self, path: str) -> Iterator[None]:
        if path in self._held:
            yield
            return
        lock = Lock(path, self._heartbeat)
        with _errors_naming(path):
            lock.acquire()
        self._held[path] = lock
        self.expire(path)
        try:
            yield
        finally:
            del self._held[path]
            lock.release()

    def share_a_marker(self, one: str, other: str) -> bool:
        # The marker is a lock, since those are cleaned up after a kill. A full or read-only side can't take one.
        for side in (one, other):
            self.tidy(os.path.join(side, _MARKER))
        for here, there in ((one, other), (other, one)):
            path, counterpart = os.path.join(here, _MARKER), beside(os.path.join(there, _MARKER), "lock")
            with contextlib.suppress(OSError), self.locked(path):
                self.expire(counterpart)
                # The holder's name is new, so no cache has it. A listing might come from one.
                return bool(self.entry(counterpart) and self.entry(os.path.join(counterpart, self._held[path].holder)))
        return False

    def tidy(self, path: str) -> None:
        if path in self._held or not os.path.lexists(beside(path, "lock")):
            return
        with contextlib.suppress(OSError):
            lock = Lock(path, self._heartbeat)
            lock.clear_if_unclaimed()
            if lock.clear_if_dead():
                with self.locked(path):
                    self.remove(beside(path, "new"))
                    self.remove(beside(beside(path, "new"), "new"))  # of a backup

    @contextlib.contextmanager
    def _staged(self, path: str, new: bool, make: Callable[[int, str], None]) -> Iterator[Tuple[int, str]]:
        """What `make` creates, under a hidden name that must be free, replaces `path` at the end of the block."""
        staged = os.path.basename(beside(path, "new"))
        with _parent(path) as (folder, name), renamed_into_place(folder, staged, name, new):
            try:
                make(folder, staged)
            except FileExistsError:  # a killed run left it
                with ignoring((errno.ENOENT,)):
                    os.unlink(staged, dir_fd=folder)
                make(folder, staged)
            yield folder, staged
            if path in self._held:
                self._held[path].confirm()

    def write_file(self, path: str, content: Content, metadata: Metadata, vet: Vet = None, new: bool = False) -> None:
        def write(folder: int, staged: str) -> None:
            sync_and_close(create_file(staged, self._heartbeat.checked(content.chunks(), path), metadata, folder))

        with self._staged(path, new, write):
            if vet:
                vet(beside(path, "new"))
        self._cache.written(path)

    def make_directory(self, path: str, metadata: Metadata) -> None:
        with _parent(path) as (folder, name):
            os.mkdir(name, 0o777 if metadata.mode is None else metadata.mode & 0o777 | 0o700, dir_fd=folder)
        try:
            # Even if it has that mode: on some file servers, only a chmod limits an inherited NFSv4 ACL.
            self.set_metadata(path, metadata)
        except OSError:
            with contextlib.suppress(OSError):
                self.remove(path)
            raise

    def make_link(self, path: str, target: str, metadata: Metadata, new: bool = False) -> None:
        if metadata == Metadata() and (new or self.entry(path) is None):
            with _parent(path) as (folder, name), _seemed_free():
                os.symlink(target, name, dir_fd=folder)
            return
        with self._staged(path, new, lambda folder, name: os.symlink(target, name, dir_fd=folder)) as (folder, staged):
            apply_to_link(folder, staged, metadata)

    def make_hard_link(self, path: str, source: str, new: bool = False) -> None:
        def link(folder: int, staged: str) -> None:
            with _parent(source) as (source_folder, name):
                os.link(name, staged, src_dir_fd=source_folder, dst_dir_fd=folder, follow_symlinks=False)

        with self._staged(path, new, link):
            pass

    def set_metadata(self, path: str, metadata: Metadata) -> None:
        if metadata == Metadata():
            return
        with _parent(path) as (folder, name):
            found = os.lstat(name, dir_fd=folder).st_mode
            if stat.S_ISLNK(found):
                apply_to_link(folder, name, metadata)
                return
            try:
                descriptor = os.open(name, _READ, dir_fd=folder) if stat.S_ISREG(found) or stat.S_ISDIR(found) else None
            except PermissionError:
                descriptor = None
            if descriptor is None:
                apply_unopened(folder, name, path, metadata)
                return
            try:
                apply_metadata(descriptor, metadata)
            finally:
                os.close(descriptor)

    def rename(self, source: str, path: str) -> None:
        with _parent(source) as (source_folder, source_name), _parent(path) as (folder, name):
            self.expire(path)
            if self.entry(path):
                raise os_error(errno.EEXIST, path)
            _rename_to_free_name(source_folder, source_name, folder, name)

    def add_name(self, source: str, path: str) -> None:
        with _parent(source) as (source_folder, source_name), _parent(path) as (folder, name):
            os.link(source_name, name, src_dir_fd=source_folder, dst_dir_fd=folder, follow_symlinks=False)

    def replace(self, source: str, path: str) -> None:
        with _parent(source) as (source_folder, source_name), _parent(path) as (folder, name):
            os.rename(source_name, name, src_dir_fd=source_folder, dst_dir_fd=folder)

    def sync_folder(self, path: str) -> None:
        with _errors_naming(path), ignoring((errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.EBADF)):
            sync_and_close(os.open(path, os.O_RDONLY | os.O_DIRECTORY))

    def remove(self, path: str) -> None:
        def remove() -> None:
            with ignoring((errno.ENOENT,)), _parent(path) as (folder, name):
                is_directory = stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode)
                (os.rmdir if is_directory else os.unlink)(name, dir_fd=folder)

        again_if_stale(remove, self.expire)

    def remove_tree(self, path: str, keep: Optional[Keep] = None, may_stop: bool = True) -> None:
        remains = remove_entries(self, path, keep, self._heartbeat.checkpoint if may_stop else self._heartbeat.tick)
        if remains.kept:
            raise Failure(f"{remains.kept[0]} was written while {path} was being removed, so it stays; run again")
        if remains.open:
            self.set_aside(path, Leftover(path, remains.open))

    def remove_unchanged(self, path: str, has_changed: Keep) -> Remains:
        return remove_entries(self, path, has_changed)

    def set_aside(self, path: str, leftover: Leftover) -> None:
        """The loop reports it, and saves a note for a later run."""
        hidden = beside(leftover.name, f"{'written' if leftover.copy else 'open'}-{os.urandom(4).hex()}")
        self.rename(path, hidden)
        self.leftovers[hidden] = leftover


def create_file(name: str, chunks: Iterable[bytes], metadata: Metadata, folder: Optional[int] = None) -> int:
    """Writes a new file, which nobody else can read before it has its mode. Returns it open, for `sync_and_close`."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(name, flags, 0o666 if metadata.mode is None else 0o600, dir_fd=folder)
    try:
        for chunk in chunks:
            write_all(descriptor, chunk)
        apply_metadata(descriptor, metadata)
    except BaseException:
        with contextlib.suppress(OSError):
            os.close(descriptor)
        raise
    return descriptor


def make_state_folder(folder: str) -> None:
    """A private folder directly in the state folder, which may be missing too."""
    state_dir = os.path.dirname(folder)
    os.makedirs(os.path.dirname(state_dir), 0o755, exist_ok=True)
    for private in (state_dir, folder):
        os.makedirs(private, 0o700, exist_ok=True)


def sync_and_close(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)  # NFS may report a full quota only now


@contextlib.contextmanager
def renamed_into_place(folder: int, staged: str, name: str, new: bool = False) -> Iterator[None]:
    """What the caller makes as `staged` replaces `name` in one step, or is removed if anything fails."""
    try:
        yield
        if new:
            with _seemed_free():
                _rename_to_free_name(folder, staged, folder, name)
        else:
            os.rename(staged, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(staged, dir_fd=folder)
        raise


def _rename_to_free_name(source_folder: int, source: str, folder: int, name: str) -> None:
    """A rename would replace a file that appeared just now; a hard link can't."""
    with ignoring((errno.EPERM, errno.ENOTSUP, errno.EMLINK, *NO_ROOM)):
        if not stat.S_ISDIR(os.lstat(source, dir_fd=source_folder).st_mode):
            os.link(source, name, src_dir_fd=source_folder, dst_dir_fd=folder, follow_symlinks=False)
            os.unlink(source, dir_fd=source_folder)
            return
    os.rename(source, name, src_dir_fd=source_folder, dst_dir_fd=folder)


@contextlib.contextmanager
def _seemed_free() -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise Appeared(error.errno, error.strerror) from None


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


@contextlib.contextmanager
def _errors_naming(path: str) -> Iterator[None]:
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
    with _errors_naming(path):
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
