"""Some of a folder's entries, read once for all that a job does with them."""

import os
from typing import Collection, Dict, List

from provision.agent.tools.walk.folders import Folder
from provision.agent.tools.walk.job import WalkJob


class Listing:
    def __init__(self, job: WalkJob, folder: Folder, names: List[str], may_chdir: bool) -> None:
        """Entries that can't be read are noted, and left out."""
        self.folder, self.names, self._opener = folder, names, job.opener
        self.is_inside = may_chdir and folder.enter()  # then a bare name leads to an entry
        self.found: List[os.stat_result] = []
        self._mounts: Dict[str, bool] = {}
        unread = map(os.lstat if self.is_inside else folder.lstat, names)
        while len(self.found) < len(self.names):
            try:
                self.found.extend(unread)
            except OSError as error:
                self.names = list(names) if self.names is names else self.names
                job.note_error(folder.root, folder.path_of(self.names.pop(len(self.found))), error)

    def drop(self, names: Collection[str]) -> None:
        if names:
            self.found = [found for name, found in zip(self.names, self.found) if name not in names]
            self.names = [name for name in self.names if name not in names]

    def is_mount(self, name: str, found: os.stat_result) -> bool:
        """On NFS it takes a call to find out, so the answer is kept."""
        if name not in self._mounts:
            self._mounts[name] = self._opener.is_mount(self.folder, name, found)
        return self._mounts[name]
