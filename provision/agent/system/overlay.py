"""Check mode's filesystem: the real disk, with what earlier tasks would have done laid over it.

Only changed entries and the folders above them are held. Each remembers where on the disk its unchanged
content or children are, so a moved folder costs one node, whatever its size.
"""

import contextlib
import errno
import os
import stat
import time
from typing import Callable, Dict, Iterator, List, Optional, Set, Tuple

from provision.agent.content import Content
from provision.agent.filesystem import (
    DEFAULT_ACL,
    DIRECTORY,
    Entry,
    FileSystem,
    Keep,
    Leftover,
    Metadata,
    Remains,
    Vet,
    Xattrs,
    my_groups,
    os_error,
)
from provision.agent.system import same_storage
from provision.agent.system.removal import remove_entries


class _Node:
    def __init__(self, entry: Entry, origin: Optional[str]) -> None:
        self.entry = entry
        self.origin = origin
        self.content: Optional[Content] = None
        self.xattrs: Optional[Xattrs] = None
        self.children: Dict[str, Optional[_Node]] = {}  # None marks a removed name
        self.access_changed = origin is None
        self.inode_shift = 0  # in a copy, which must share no inode with its source


class Overlay(FileSystem):
    def __init__(self, disk: FileSystem, umask: Callable[[], int]) -> None:
        self._disk = disk
        self._umask = umask
        root = disk.entry("/")
        assert root is not None
        self._root = _Node(root, "/")
        self._by_inode: Dict[Tuple[int, int], _Node] = {}  # hard links share a node
        self._made = 0

    def _child(self, folder: _Node, name: str) -> Optional[_Node]:
        if name in folder.children:
            return folder.children[name]
        if folder.origin is None or folder.entry.kind != DIRECTORY:
            return None
        origin = os.path.join(folder.origin, name)
        entry = self._disk.entry(origin)
        if entry is None:
            return None
        if folder.inode_shift:
            entry = entry._replace(device=folder.entry.device, inode=entry.inode + folder.inode_shift)
        node = _Node(entry, origin)
        node.inode_shift = folder.inode_shift
        return self._by_inode.get((entry.device, entry.inode), node)

    def _find(self, path: str, hold: bool = False) -> Optional[_Node]:
        node = self._root
        for name in filter(None, path.split("/")):
            if node.access_changed and node.entry.kind == DIRECTORY and not _allows(node.entry, os.X_OK):
                raise os_error(errno.EACCES, path)
            child = self._child(node, name)
            if child is None:
                return None
            if hold:
                node.children[name] = self._by_inode[child.entry.device, child.entry.inode] = child
            node = child
        return node

    def _node(self, path: str, hold: bool = False, access: int = 0) -> _Node:
        node = self._find(path, hold)
        if node is None:
            raise os_error(errno.ENOENT, path)
        if access and not self.may(path, access):
            raise os_error(errno.EACCES, path)
        return node

    def entry(self, path: str) -> Optional[Entry]:
        node = self._find(path)
        return node.entry if node else None

    is_same, contains = same_storage.is_same, same_storage.contains

    def expire(self, path: Optional[str] = None) -> None:
        self._disk.expire(path)

    def is_as_on_disk(self, path: str) -> bool:
        node = self._find(path)
        return node is not None and node.origin == path and not node.children and not node.access_changed

    def content(self, path: str) -> Content:
        node = self._node(path)
        if not self.may(path, os.R_OK):
            return Content(node.entry.size, lambda: self._refuse(path))
        return node.content or self._disk.content(node.origin or path)

    def _refuse(self, path: str) -> List[bytes]:
        raise os_error(errno.EACCES, path)

    def names(self, path: str) -> List[str]:
        node = self._node(path, access=os.R_OK)
        on_disk = self._disk.names(node.origin) if node.origin else []
        return sorted(name for name in {*on_disk, *node.children} if node.children.get(name, node))

    def xattrs(self, path: str) -> Xattrs:
        node = self._find(path)
        if node is None or node.xattrs is not None or node.origin is None:
            return dict((node and node.xattrs) or {})
        return self._disk.xattrs(node.origin)

    def may(self, path: str, access: int) -> bool:
        node = self._find(path)
        if node is None:
            return False
        if node.access_changed or node.origin is None:
            return _allows(node.entry, access)
        return self._disk.may(node.origin, access)

    @contextlib.contextmanager
    def locked(self, path: str) -> Iterator[None]:
        yield

    def tidy(self, path: str) -> None:
        """A preview does not clean up after killed runs."""

    def _place(self, path: str, node: Optional[_Node]) -> None:
        folder, name = os.path.split(path)
        parent, replaced = self._node(folder, hold=True), self._find(path, hold=True)
        if parent.entry.kind != DIRECTORY:
            raise os_error(errno.ENOTDIR, path)
        _count_link(replaced, -1)
        _count_link(node, 1)
        if replaced and replaced.content and not replaced.entry.links:
            del self._by_inode[replaced.entry.device, replaced.entry.inode]  # or each version of a file would stay
        parent.entry = parent.entry._replace(mtime_ns=int(time.time() * 1e9))
        parent.children[name] = node

    def _create(self, path: str, kind: int, metadata: Metadata, size: int, target: str = "") -> _Node:
        parent = self._node(os.path.dirname(path)).entry
        gid = parent.gid if parent.mode & stat.S_ISGID or os.uname().sysname == "Darwin" else os.getegid()
        mode = 0o777 if target else self.birth_mode(path, kind == stat.S_IFDIR, self._umask())
        now = int(time.time() * 1e9)
        self._made += 1
        links = int(kind == stat.S_IFDIR)
        entry = Entry(kind, mode, os.geteuid(), gid, size, now, now, now, links, parent.device, -self._made, target)
        node = _Node(entry, None)
        _update(node, metadata)
        self._place(path, node)
        return node

    def write_file(self, path: str, content: Content, metadata: Metadata, vet: Vet = None, new: bool = False) -> None:
        self._create(path, stat.S_IFREG, metadata, content.size).content = content

    def make_directory(self, path: str, metadata: Metadata) -> None:
        if self._find(path):
            raise os_error(errno.EEXIST, path)
        inherited = self.xattrs(os.path.dirname(path)).get(DEFAULT_ACL)
        if inherited and metadata.xattrs is None:
            metadata = metadata._replace(xattrs={DEFAULT_ACL: inherited})
        self._create(path, stat.S_IFDIR, metadata, 4096)

    def make_link(self, path: str, target: str, metadata: Metadata, new: bool = False) -> None:
        self._create(path, stat.S_IFLNK, metadata, len(os.fsencode(target)), target)

    def make_hard_link(self, path: str, source: str, new: bool = False) -> None:
        node = self._node(source, hold=True)
        if node.entry.device != self._node(os.path.dirname(path)).entry.device:
            raise os_error(errno.EXDEV, path)
        self._place(path, node)

    def set_metadata(self, path: str, metadata: Metadata) -> None:
        _update(self._node(path, hold=True), metadata)

    def rename(self, source: str, path: str) -> None:
        if self._find(path):
            raise os_error(errno.EEXIST, path)
        if self._node(source).entry.device != self._node(os.path.dirname(path)).entry.device:
            raise os_error(errno.EXDEV, path)
        self._place(path, self._node(source, hold=True))
        self._place(source, None)

    def add_name(self, source: str, path: str) -> None:
        if self._find(path):
            raise os_error(errno.EEXIST, path)
        self.make_hard_link(path, source)

    def replace(self, source: str, path: str) -> None:
        self.make_hard_link(path, source)
        self._place(source, None)

    def sync_folder(self, path: str) -> None:
        pass

    def clone(self, source: str, path: str, only: Optional[Set[str]]) -> bool:
        self._made += 1
        device, shift = self._node(os.path.dirname(path)).entry.device, self._made << 80

        def copy_of(node: _Node) -> _Node:
            key = (device, node.entry.inode + shift)
            if key not in self._by_inode:
                copy = self._by_inode[key] = _Node(
                    node.entry._replace(device=device, inode=key[1], links=0), node.origin
                )
                copy.content, copy.xattrs, copy.access_changed = node.content, node.xattrs, node.access_changed
                copy.inode_shift = node.inode_shift + shift
                copy.children = {name: child and copy_of(child) for name, child in node.children.items()}
            _count_link(self._by_inode[key], 1)
            return self._by_inode[key]

        top = copy_of(self._node(source))
        _count_link(top, -1)
        self._place(path, top)
        for name in [] if only is None else set(self.names(path)) - only:
            self.remove_tree(os.path.join(path, name))
        return True

    def remove(self, path: str) -> None:
        node = self._find(path)
        if node and node.entry.kind == DIRECTORY and self.names(path):
            raise os_error(errno.ENOTEMPTY, path)
        self.remove_tree(path)

    def remove_unchanged(self, path: str, has_changed: Keep) -> Remains:
        self.remove_tree(path)  # no other program writes here
        return Remains([], [])

    def set_aside(self, path: str, leftover: Leftover) -> None:
        self.remove_tree(path)

    def remove_tree(self, path: str, keep: Optional[Keep] = None, may_stop: bool = True) -> None:
        if keep:
            remove_entries(self, path, None)  # one by one, which keeps the count of hard links
            return
        top = self._find(path)
        if top:
            self._place(path, None)
        pending = [top]
        while pending:
            folder = pending.pop()
            for node in folder.children.values() if folder else []:
                _count_link(node, -1)
                pending.append(node)


def _count_link(node: Optional[_Node], step: int) -> None:
    if node:
        node.entry = node.entry._replace(links=node.entry.links + step)


def _update(node: _Node, metadata: Metadata) -> None:
    wanted = {name: value for name, value in metadata._asdict().items() if value is not None}
    node.xattrs = wanted.pop("xattrs", node.xattrs)
    if node.entry.target:
        wanted.pop("mode", None)
    node.access_changed |= bool({"mode", "uid", "gid"} & set(wanted))
    node.entry = node.entry._replace(**wanted)


def _allows(entry: Entry, access: int) -> bool:
    if os.geteuid() == 0:
        return not access & os.X_OK or entry.kind == DIRECTORY or bool(entry.mode & 0o111)
    shift = 6 if entry.uid == os.geteuid() else 3 if entry.gid in my_groups() else 0
    return entry.mode >> shift & access == access
