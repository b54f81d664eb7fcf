"""In check mode, the part of a tree that earlier tasks would have changed. The rest is left to the real walk."""

import errno
import os
from typing import Iterator, Optional

from provision.agent.failure import Failure
from provision.agent.filesystem import os_error
from provision.agent.tools.walk.coordinator import Walk, root_orders
from provision.agent.tools.walk.folders import Folder
from provision.agent.tools.walk.job import ENTER, Order
from provision.agent.view import View


class _OverlayFolder(Folder):
    def __init__(self, view: View, root: int, path: str, full_path: str, device: int) -> None:
        self.root, self.path, self.device = root, path, device
        self._view, self._full_path = view, full_path

    def __del__(self) -> None:
        """It holds no descriptor."""

    def _at(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._full_path, name))

    def lstat(self, name: str) -> os.stat_result:
        entry = self._view.entry(self._at(name), follow=False)
        if entry is None:
            raise os_error(errno.ENOENT, self._at(name))
        fields = (entry.format | entry.mode, entry.inode, entry.device, entry.links, entry.uid, entry.gid, entry.size)
        blocks = entry.blocks if entry.inode > 0 else -(-entry.size // 4096) * 8
        return os.stat_result((*fields, 0, 0, 0), {"st_blocks": blocks})

    def crosses_at(self, name: str) -> bool:
        return False

    def xattr(self, name: str, attribute: str) -> Optional[bytes]:
        return self._view.xattrs(self._at(name)).get(attribute)


def walk_roots(walk: Walk, view: View) -> None:
    walk.run(orders_for(walk, view))
    require_roots(walk, view)


def require_roots(walk: Walk, view: View) -> None:
    """Fails if a root went away, as what was in it would otherwise look like deleted files."""
    lost = [path for path, _ in walk.tally.samples.get("lost", [])]
    for root in walk.job.opener.roots:
        top = view.fresh_entry(root.path)
        if root.path in lost or top is None or top.inode != root.inode:
            raise Failure(f"{root.path} went away during the walk; check that its storage is mounted, and run again")


def orders_for(walk: Walk, view: View) -> Iterator[Order]:
    """Covers all roots. Whatever exists only in the overlay is visited here and now."""
    for index, root in enumerate(walk.job.opener.roots):
        top = view.entry(root.path, follow=False)
        if top is None or view.is_as_on_disk(root.path):
            yield from root_orders(index)
            continue
        pending = [""]
        walk.job.visit(_OverlayFolder(view, index, "", root.path, top.device), ["."], False)
        while pending:
            walk.checkpoint()
            path = pending.pop()
            full_path = walk.job.opener.full_path(index, path)
            if view.is_as_on_disk(full_path):
                yield [ENTER, index, path]
                continue
            folder = _OverlayFolder(view, index, path, full_path, top.device)
            try:
                names = view.names(full_path)
            except OSError as error:
                walk.job.note_error(index, path, error)
                continue
            pending += map(folder.path_of, walk.job.visit(folder, names, False))
