"""Finds the folders that the account shares with a group, and its own folders outside the home."""

import collections
import contextlib
import itertools
import os
import re
import stat
from pathlib import PurePath
from typing import Dict, List, Optional

from provision.agent.failure import Failure
from provision.agent.filesystem import is_within
from provision.agent.modules._internal.survey.facts import Folder
from provision.agent.modules._internal.survey.ownership import (
    doubt_about,
    has_word,
    is_called_shared,
    is_colleagues,
    is_named_after,
)
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.mounts import mount_table
from provision.agent.view import View

SEARCH_DEPTH = 3

_MAX_LISTED = 200  # in a larger folder, only the names of the account and its groups are tried
_MAX_LOOKS = 1500  # below one starting point
_MAX_TOPS = 100
_SYSTEM = re.compile(r"/(s?bin|boot|dev|etc|lib\w*|lost\+found|opt|proc|root|run|snap|sys|tmp|usr|var)(/|$)")
_VOLATILE = re.compile(r"/(dev|proc|run|sys)(/|$)")
_NOT_STORAGE = re.compile(r"^(OLD)?PWD$|^XDG_|^SSH_|TE?MP|SECRET|TOKEN|PASSW|CREDENTIAL|(^|_)KEYS?($|_)", re.I)
_FOR_A_PROGRAM = re.compile(r"CACHE|CONDA|MAMBA|PATH$|PREFIX|_ENV$|^HF_|^EB", re.I)
_STORAGE = re.compile(r"WORK|SCRATCH|STOR|DATA|ARCHIVE|PROJ|GROUP|TEAM|SHARE", re.I)


def path_variables(environment: Dict[str, str]) -> Dict[str, str]:
    """Those that may name storage. Only a value that proves to be such a folder ever leaves the target."""
    return {
        name: value
        for name, value in environment.items()
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not _NOT_STORAGE.search(name)
        if value.startswith("/") and ":" not in value and not _VOLATILE.match(value)
    }


def search_tops() -> List[str]:
    """Where sites put storage. Finding these touches no mount but the root's."""
    mounted = sorted((mount.point for mount in mount_table()), key=lambda point: point.count("/"))
    points = [*sorted("/" + name for name in os.listdir("/")), *mounted]
    return [point for point in dict.fromkeys(points) if point != "/" and not _SYSTEM.match(point)][:_MAX_TOPS]


class StorageSearch:
    """Its methods run in threads of their own, and any of them may never return."""

    def __init__(self, account: str, view: View, groups: Dict[int, str]) -> None:
        self._account, self._view, self._groups = account, view, groups
        self._homes = {os.path.normpath(view.home), os.path.realpath(view.home)}
        self._mounts = {mount.point: mount.kind for mount in mount_table()}
        self._found: Dict[str, List[Folder]] = {}  # by real path, once for each way that led there

    def variable(self, name: str, value: str, is_the_sites: bool, heartbeat: Heartbeat) -> None:
        """A teammate's login lacks a variable that the person's own files set, so only the path of that counts."""
        path = os.path.normpath(value)
        names_storage = not _FOR_A_PROGRAM.search(name)
        self._consider(path, name if names_storage else "", is_listed=is_the_sites and names_storage)
        self._look_around(path, heartbeat)

    def link(self, path: str, heartbeat: Heartbeat) -> None:
        target = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))
        self._consider(target)
        self._look_around(target, heartbeat)

    def _look_around(self, path: str, heartbeat: Heartbeat) -> None:
        if not self._is_in_home(path) and os.access(path, os.W_OK) and os.path.isdir(path):
            for parent in map(str, PurePath(path).parents):
                self._consider(parent)
            if os.path.realpath(path) in self._found:
                self.below(os.path.dirname(path), 1, heartbeat)

    def below(self, top: str, depth: int, heartbeat: Heartbeat) -> None:
        pending, looks = collections.deque([(top, depth)]), 0
        while pending and looks < _MAX_LOOKS:
            heartbeat.checkpoint(top)
            path, left = pending.popleft()
            looks += 1
            if self._consider(path) or not left or self._is_in_home(path) or not os.path.isdir(path):
                continue
            if not _may_enter(path):
                continue
            # Entering each folder of an automounter would mount them all.
            is_listed = self._mounts.get(path) != "autofs" and all(os.path.dirname(one) != path for one in self._homes)
            names = [self._account, "users", *self._groups.values(), *(_subfolders(path) if is_listed else [])]
            children = (os.path.join(path, name) for name in dict.fromkeys(names))
            # Another mount is searched by itself, so that a dead one stops no other search.
            pending += [(child, left - 1) for child in children if child not in self._mounts and os.path.lexists(child)]

    def _is_in_home(self, path: str) -> bool:
        return any(is_within(path, home) for home in self._homes)

    def _consider(self, path: str, variable: str = "", is_listed: bool = False) -> bool:
        """Records it if it is a team's folder or a personal one."""
        try:
            return self._record(path, variable, is_listed)
        except (OSError, Failure):
            return False

    def _record(self, path: str, variable: str, is_listed: bool) -> bool:
        status = os.stat(path)
        real = self._view.resolve(path, to_write=True)  # refuses a link that somebody else may have planted
        if not stat.S_ISDIR(status.st_mode) or status.st_mode & stat.S_IWOTH or _VOLATILE.match(real):
            return False
        if self._is_in_home(real) or any(is_within(home, real) for home in self._homes):
            return False
        group = self._sharing_group(real, status, variable)
        if group is None or not os.access(path, os.W_OK | os.X_OK):
            return False
        folder = Folder(path, group, [variable] if is_listed else [], status.st_uid == 0)
        if group:
            folder = folder._replace(path=_for_everyone(path, real), doubt=doubt_about(real, group, variable))
        self._found.setdefault(real, []).append(folder)
        return True

    def _sharing_group(self, real: str, status: os.stat_result, variable: str) -> Optional[str]:
        """Empty for a personal folder, and None for one that is neither kind."""
        me, name, group = os.geteuid(), os.path.basename(real), self._groups.get(status.st_gid, "")
        is_own, is_trusted = status.st_uid == me, status.st_uid in (0, me)
        if is_named_after(real if variable else name, me, group):
            if not is_trusted:  # anybody can make a folder of any name in /scratch
                return None
            if name == self._account or (variable and (is_own or is_named_after(name, me, group))):
                return ""
        if not is_trusted and name != group and is_named_after(name, status.st_uid, group):
            return None
        is_shared = bool(group) and status.st_mode & 0o070 == 0o070
        if is_own and _STORAGE.search(variable) and not (is_shared and is_called_shared(real, group, variable)):
            return ""
        if is_shared or is_own:
            return group if is_shared else None
        # An ACL lets the account in.
        named = (one for one in self._groups.values() if has_word(variable, one) or (is_trusted and name == one))
        return next(named, None)

    def folders(self, without: str = "") -> List[Folder]:
        """One that is part of another counts only if the site's variables name it. `without` is a real path."""
        found = {real: _merged(list(ways)) for real, ways in dict(self._found).items() if ways}
        for real, folder in list(found.items()):
            if not folder.group and folder.variables:
                for parent in map(str, PurePath(real).parents):
                    if parent in found and found[parent].group:
                        found[parent] = found[parent]._replace(doubt=f"it holds your own ${folder.variables[0]}")

        def is_part(real: str, folder: Folder) -> bool:
            above = (found.get(str(parent)) for parent in PurePath(real).parents)
            return any(other and other.group == folder.group and (folder.doubt or not other.doubt) for other in above)

        return sorted(
            folder
            for real, folder in found.items()
            if real != without and (folder.variables or not is_part(real, folder))
        )


def _merged(ways: List[Folder]) -> Folder:
    """A folder that is personal by any sign is not the team's."""
    best = min(ways, key=lambda way: (bool(way.group), bool(way.doubt), not way.variables, len(way.path), way.path))
    return best._replace(variables=sorted(name for way in ways for name in way.variables))


def _for_everyone(path: str, real: str) -> str:
    """The real path. Only a link such as /scratch stays in it, since that is the site's name for the storage."""
    top, _, rest = path[1:].partition("/")
    return path if rest and os.path.join(os.path.realpath(f"/{top}"), rest) == real else real


def _may_enter(path: str) -> bool:
    try:
        return not is_colleagues(path)
    except OSError:
        return False


def _subfolders(path: str) -> List[str]:
    with contextlib.suppress(OSError), os.scandir(path) as listing:
        entries = list(itertools.islice(listing, _MAX_LISTED + 1))
        if len(entries) <= _MAX_LISTED:
            return sorted(one.name for one in entries if one.name[0] != "." and one.is_dir(follow_symlinks=False))
    return []


def home_links(home: str) -> List[str]:
    with os.scandir(home) as listing:
        links = [entry.path for entry in itertools.islice(listing, _MAX_LOOKS) if entry.is_symlink()]
    return sorted(links)[:_MAX_TOPS]
