"""The workers' part of measuring a tree."""

import os
import stat
from typing import Any, Dict, List

from provision.agent.tools.walk.folders import Folder, Opener
from provision.agent.tools.walk.job import Throttle, WalkJob
from provision.agent.tools.walk.tally import Tally


class UsageJob(WalkJob):
    """Each finding is [folder, uid, blocks, inodes, inode], where `inode` is None unless it is one hard-linked file."""

    def __init__(self, plan: Any, opener: Opener, tally: Tally, throttle: Throttle) -> None:
        super().__init__(plan, opener, tally, throttle)
        self._depth = int(plan)

    def visit(self, folder: Folder, names: List[str], may_chdir: bool) -> List[str]:
        above = folder.path.split("/", self._depth) if folder.path else []
        here, lists_subfolders = "/".join(above[: self._depth]), len(above) < self._depth
        lstat, is_folder = os.lstat if may_chdir and folder.enter() else folder.lstat, stat.S_ISDIR
        blocks: Dict[int, List[int]] = {}  # by owner
        subfolders: List[str] = []
        findings: List[Any] = []
        for name in names:
            try:
                found = lstat(name)
            except OSError as error:
                self.note_error(folder.root, folder.path_of(name), error)
                continue
            if is_folder(found.st_mode):
                if self.opener.is_mount(folder, name, found):
                    self.tally.add("skipped:mount")
                    continue
                if name != ".":
                    subfolders.append(name)
                if lists_subfolders:
                    findings.append([folder.path_of(name), found.st_uid, found.st_blocks, 1, None])
                    continue
            elif found.st_nlink > 1:
                findings.append([here, found.st_uid, found.st_blocks, 1, found.st_ino])
                continue
            try:
                blocks[found.st_uid].append(found.st_blocks)
            except KeyError:
                blocks[found.st_uid] = [found.st_blocks]
        self.tally.add("scanned", len(names))
        self.tally.find(findings + [[here, uid, sum(sizes), len(sizes), None] for uid, sizes in blocks.items()])
        return subfolders
