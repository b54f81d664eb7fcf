"""What the real disk and check mode's overlay both offer.

Paths here are absolute and already resolved: no link is followed. `View.resolve` makes them.
"""

import os
import stat
import struct
from abc import ABC, abstractmethod
from typing import Callable, ContextManager, Dict, List, NamedTuple, Optional, Set

from provision.agent.content import Content

FILE, DIRECTORY, LINK, SPECIAL = "file", "directory", "link", "special"
ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"

Xattrs = Dict[str, bytes]

_KINDS = {stat.S_IFREG: FILE, stat.S_IFDIR: DIRECTORY, stat.S_IFLNK: LINK}


class Entry(NamedTuple):
    format: int  # one of stat.S_IF*
    mode: int
    uid: int
    gid: int
    size: int
    atime_ns: int
    mtime_ns: int
    ctime_ns: int
    links: int
    device: int
    inode: int
    target: str = ""  # of a link
    blocks: int = 0
    block_size: int = 4096
    device_type: int = 0

    @property
    def kind(self) -> str:
        return _KINDS.get(self.format, SPECIAL)

    def same_inode(self, other: "Entry") -> bool:
        return (self.device, self.inode) == (other.device, other.inode)


class Metadata(NamedTuple):
    """Values to set. None leaves one as it is, or as the system makes it."""

    mode: Optional[int] = None
    uid: Optional[int] = None
    gid: Optional[int] = None
    atime_ns: Optional[int] = None
    mtime_ns: Optional[int] = None
    xattrs: Optional[Xattrs] = None


class Leftover(NamedTuple):
    """What could not be removed yet, as a program holds it open."""

    name: str  # that it had
    in_use: List[str]
    copy: str = ""  # if the program may still write to it: what to compare it with before it goes
    since: int = 0  # and the change time from which on that is needed


class Remains(NamedTuple):
    kept: List[str]  # what `keep` spared, and what appeared meanwhile
    open: List[str]  # by the names that they had


Keep = Callable[[str, Entry], bool]
Vet = Optional[Callable[[str], None]]


class FileSystem(ABC):
    @abstractmethod
    def entry(self, path: str) -> Optional[Entry]: ...

    def link_at(self, path: str) -> Optional[Entry]:
        """The entry if it is a link. Resolving a path asks this of every folder on the way."""
        entry = self.entry(path)
        return entry if entry and entry.kind == LINK else None

    def fresh_entry(self, path: str) -> Optional[Entry]:
        """As the file server has it now, at the price of a call to it. What is about to be removed needs this."""
        return self.entry(path)

    @abstractmethod
    def expire(self, path: Optional[str] = None) -> None:
        """Another machine may have changed `path`, or without one anything, so the next look must ask the server."""

    @abstractmethod
    def is_same(self, one: str, other: str) -> bool:
        """Whether two paths are one place, under any mounts."""

    @abstractmethod
    def contains(self, folder: str, path: str) -> bool:
        """Whether `path` is `folder` or lies within it, under any mounts."""

    def share_a_marker(self, one: str, other: str) -> bool:
        """Whether a name that is made in one folder, for a moment, shows in the other."""
        return False

    @abstractmethod
    def content(self, path: str) -> Content: ...

    @abstractmethod
    def names(self, path: str) -> List[str]:
        """A folder's names, sorted."""

    @abstractmethod
    def xattrs(self, path: str) -> Xattrs: ...

    @abstractmethod
    def may(self, path: str, access: int) -> bool:
        """Like os.access."""

    @abstractmethod
    def locked(self, path: str) -> ContextManager[None]:
        """Keep other runs, on any machine, from changing `path`."""

    @abstractmethod
    def tidy(self, path: str) -> None:
        """Clear what a killed run left beside `path`."""

    @abstractmethod
    def write_file(self, path: str, content: Content, metadata: Metadata, vet: Vet = None, new: bool = False) -> None:
        """Replace `path` in one step, under its lock. `vet` sees the staged file first, and may raise.

        With `new`, here and for the links, nothing is replaced: a name that is taken raises `Appeared`.
        """

    @abstractmethod
    def make_directory(self, path: str, metadata: Metadata) -> None: ...

    @abstractmethod
    def make_link(self, path: str, target: str, metadata: Metadata, new: bool = False) -> None:
        """Replace `path` in one step, under its lock."""

    @abstractmethod
    def make_hard_link(self, path: str, source: str, new: bool = False) -> None:
        """Replace `path` in one step, under its lock."""

    @abstractmethod
    def set_metadata(self, path: str, metadata: Metadata) -> None: ...

    @abstractmethod
    def rename(self, source: str, path: str) -> None:
        """Never overwrites."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """One file, link or empty folder."""

    @abstractmethod
    def remove_tree(self, path: str, keep: Optional[Keep] = None, may_stop: bool = True) -> None:
        """Fails, once the rest has gone, if `keep` spares an entry or a new one appears. Open files are set aside."""

    @abstractmethod
    def remove_unchanged(self, path: str, has_changed: Keep) -> Remains:
        """Removes a tree, but for the entries that other programs have changed or hold open."""

    @abstractmethod
    def set_aside(self, path: str, leftover: Leftover) -> None:
        """Free the name of what a program still uses."""

    @abstractmethod
    def add_name(self, source: str, path: str) -> None:
        """A hard link that never overwrites."""

    @abstractmethod
    def replace(self, source: str, path: str) -> None:
        """Rename a file over a link, in one step."""

    @abstractmethod
    def sync_folder(self, path: str) -> None:
        """Make its names outlast a power cut, where the filesystem lets us ask."""

    def clone(self, source: str, path: str, only: Optional[Set[str]]) -> bool:
        """Copy a tree, or `only` some names of it, without reading its bytes. False where that can't be done."""
        return False

    def is_as_on_disk(self, path: str) -> bool:
        """Whether the operating system's own calls see the same at and under `path`."""
        return True

    def birth_mode(self, path: str, is_directory: bool, umask: int) -> int:
        """The mode that `touch` or `mkdir` would give `path`."""
        folder = os.path.dirname(path)
        acl = self.xattrs(folder).get(DEFAULT_ACL)
        allowed = _acl_bits(acl) if acl else ~umask
        if not is_directory:
            return 0o666 & allowed
        parent = self.entry(folder)
        return 0o777 & allowed | (parent.mode & stat.S_ISGID if parent else 0)


def _acl_bits(acl: bytes) -> int:
    owner, group, mask, other = 0x01, 0x04, 0x10, 0x20
    allowed = {tag: bits for tag, bits, _ in struct.iter_unpack("<HHI", acl[4:])}
    return int(allowed[owner] << 6 | allowed.get(mask, allowed[group]) << 3 | allowed[other])


def beside(path: str, purpose: str) -> str:
    """The hidden name under which we keep something next to `path`. Fixed, so that a rerun finds it."""
    folder, name = os.path.split(path)
    if len(os.fsencode(name)) > 200:
        name = Content.of(os.fsencode(name)).sha1
    return os.path.join(folder, f".{name}.provision-{purpose}")


def under(top: str, name: str) -> str:
    """The path of a name that `View.walk` gave."""
    return os.path.join(top, name) if name else top


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def my_groups() -> List[int]:
    return [os.getegid(), *os.getgroups()]


def os_error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)
