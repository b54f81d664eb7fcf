"""What `git_gc` and `disk_usage` take from the walks that an earlier `perms` of the same run has made or used."""

import os
from typing import IO, List, NamedTuple, Optional

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.failure import Failure
from provision.agent.filesystem import is_within
from provision.agent.schedules.status_dir import opened_folder
from provision.agent.shared_walk.owner_lists import OwnerList, merged, outermost
from provision.agent.shared_walk.published import list_files, read_file
from provision.agent.shared_walk.reliance import Reliance, used_in_run
from provision.agent.shared_walk.walk_file import WalkFile
from provision.agent.system.mounts import mount_of
from provision.agent.upkeep.usage import below
from provision.agent.upkeep.usage_records import Usage
from provision.agent.upkeep.usage_sums import is_below
from provision.agent.view import user_name


class _Walk(NamedTuple):
    walker: str
    time: float
    usage: Usage
    mine: OwnerList


class WalkFindings(NamedTuple):
    """About one folder of an area."""

    path: str  # from the area's root
    walks: List[_Walk]  # newest first; none while the first one is still going

    def clone_places(self) -> List[str]:
        return self._within(merged([walk.mine for walk in self.walks]).clones)

    def unseen_folders(self) -> List[str]:
        """Ours, whose clones are not listed."""
        folders = merged([walk.mine for walk in self.walks]).to_walk()
        return [""] if any(is_below(self.path, folder) for folder in folders) else self._within(folders)

    def uncounted_folders(self) -> List[str]:
        """Ours."""
        return outermost(filter(None, self._within(self.walks[0].mine.closed)))

    def _within(self, paths: List[str]) -> List[str]:
        return [below(path, self.path) for path in paths if is_below(path, self.path)]


class ReadFindings(Read[Optional[WalkFindings]]):
    """None if no walk of this run covers the folder."""

    def __init__(self, real_path: str, status_dir: str) -> None:
        self._path, self._status_dir = real_path, status_dir

    def read(self, context: ReadContext) -> Optional[WalkFindings]:
        view = context.view
        try:
            areas = [one for one in used_in_run(view, context.settings.run) if is_within(self._path, one.root)]
            area = max(areas, key=lambda one: len(one.root), default=None)
            walks = self._walks(area, view.resolve(self._status_dir, follow=False)) if area else []
            if area is None or len(walks) < len(area.files) or _leaves_filesystem(area.root, self._path):
                return None
        except (Failure, OSError):
            return None
        return WalkFindings(below(self._path, area.root), walks)

    def _walks(self, area: Reliance, status_dir: str) -> List[_Walk]:
        def read(file: IO[bytes]) -> Optional[_Walk]:
            walk = WalkFile(file)
            mine = walk.work_of(user_name(os.geteuid()))._replace(entries=[])
            found = _Walk(walk.walker, walk.header.ended, walk.usage(), mine)
            return found if walk.header.key == area.key else None

        with opened_folder(status_dir) as folder:
            walks = [
                read_file(folder, file, read, []) for file in list_files(folder, area.key) if file.name in area.files
            ]
        return sorted(filter(None, walks), key=lambda walk: -walk.time)


def _leaves_filesystem(root: str, path: str) -> bool:
    """A walk stops at every mount point, that of a bind mount too."""
    mount = mount_of(path)
    return os.stat(root).st_dev != os.stat(path).st_dev or bool(mount and not is_within(root, mount.point))
