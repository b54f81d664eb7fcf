"""An area's folders as the tree that the treemap draws."""

from __future__ import annotations

import heapq
import json

from markupsafe import Markup

from provision.agent.shared_walk.area_report import AreaReport
from provision.agent.upkeep.usage_records import FolderUsage
from provision.cli.job_text import day
from provision.cli.status_page.detail import shortened
from provision.cli.status_page.limits import share
from provision.cli.usage_text import bounded


def _size(number: int) -> int:
    return max(0, int(bounded(number)))


class FolderTree:
    """Each folder hangs below its nearest listed ancestor. Of two with one path, the first counts."""

    def __init__(self, area: AreaReport) -> None:
        self._area = area
        # The keys end in "/", so that in their order all of a folder's descendants follow it directly.
        self._folders: dict[str, FolderUsage] = {}
        for folder in area.folders:
            key = "".join(f"{part}/" for part in folder.path.split("/") if part not in ("", "."))
            self._folders.setdefault(key, folder)
        root = self._folders.get("", FolderUsage("", "", 0, 0, 0, 0))
        self._folders[""] = root._replace(bytes=area.bytes, inodes=area.inodes)
        self._children: dict[str, list[str]] = {key: [] for key in self._folders}
        ancestors = [""]
        for key in sorted(self._folders)[1:]:
            while not key.startswith(ancestors[-1]):
                ancestors.pop()
            self._children[ancestors[-1]].append(key)
            ancestors.append(key)

    def top_folders(self) -> list[FolderUsage]:
        return sorted((self._folders[key] for key in self._children[""]), key=lambda folder: -folder.bytes)

    def as_json(self, room: int, letters: int) -> tuple[Markup, int]:
        """The largest folders, by bytes or by inodes, that fit in `room` bytes; and how many do not.

        A row is [parent's row, name, bytes, inodes, owner, day of the last change]. Row 0 is always the area.
        """
        rows: list[str] = []
        waiting = [(0.0, "", -1, 0)]
        while waiting:
            _, key, parent, name_start = heapq.heappop(waiting)
            folder = self._folders[key]
            name, owner = shortened(key[name_start:-1] or self._area.path, letters), shortened(folder.owner, letters)
            changed = day(folder.changed) if folder.changed else ""
            fields = [parent, name, _size(folder.bytes), _size(folder.inodes), owner, changed]
            # Inside a script element, only "<" can start anything.
            row = json.dumps(fields, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
            room -= len(row.encode()) + 1
            if rows and room < 0:
                break
            for child in self._children[key]:
                heapq.heappush(waiting, (-self._weight(child), child, len(rows), len(key)))
            rows.append(row)
        return Markup(f"[{','.join(rows)}]"), len(self._folders) - len(rows)

    def _weight(self, key: str) -> float:
        folder = self._folders[key]
        return max(share(folder.bytes, self._area.bytes), share(folder.inodes, self._area.inodes))
