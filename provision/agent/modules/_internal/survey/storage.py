"""Finds the folders that the account shares with a group, and its own folders outside the home."""

import collections
import contextlib
import itertools
import os
import re
import stat
from pathlib import PurePath
from typing import Dict, List, Optional

from provision.agent.filesystem import is_within
from provision.agent.modules._internal.survey.facts import Folder
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.mounts import mount_table
from provision.agent.view import user_name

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


def has_word(text: str, word: str) -> bool:
    return re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text, re.I) is not None


class StorageSearch:
    """Its methods run in threads of their own, and any of them may never return."""

    def __init__(self, account: str, home: str, groups: Dict[int, str]) -> None:
        self._account, self._groups = account, groups
        self._homes = {os.path.normpath(home), os.path.realpath(home)}
        self._mounts = {mount.point: mount.kind for mount in mount_table()}
        self._found: Dict[str, Folder] = {}  # by real path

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
            status, real = os.stat(path), os.path.realpath(path)
        except OSError:
            return False
        if not stat.S_ISDIR(status.st_mode) or status.st_mode & stat.S_IWOTH or _VOLATILE.match(real):
            return False
        if self._is_in_home(real) or any(is_within(home, real) for home in self._homes):
            return False
        group = self._sharing_group(path, status, variable)
        if group is None or not os.access(path, os.W_OK | os.X_OK):
            return False
        folder = self._found.setdefault(real, Folder(path, group, []))
        if is_listed:
            folder.variables.append(variable)
        return True

    def _sharing_group(self, path: str, status: os.stat_result, variable: str) -> Optional[str]:
        """Empty for a personal folder, and None for one that is neither kind."""
        is_own, name = status.st_uid == os.geteuid(), os.path.basename(path)
        is_trusted = is_own or status.st_uid == 0  # anybody can make a folder of any name in /scratch
        if (is_trusted and name == self._account) or (is_own and variable and self._account in path.split("/")):
            return ""
        is_shared = status.st_mode & 0o070 == 0o070
        if is_shared and status.st_gid in self._groups:
            group = self._groups[status.st_gid]
            return group if name == group or name != user_name(status.st_uid) else None  # or it is a colleague's
        if is_own:
            return "" if _STORAGE.search(variable) else None
        # An ACL lets the account in.
        named = (
            group for group in self._groups.values() if has_word(variable, group) or (is_trusted and name == group)
        )
        return next(named, None)

    def folders(self, without: str = "") -> List[Folder]:
        """One that is part of another counts only if the site's variables name it. `without` is a real path."""
        found = dict(self._found)

        def is_part(real: str, folder: Folder) -> bool:
            above = (found.get(str(parent)) for parent in PurePath(real).parents)
            return any(other and other.group == folder.group for other in above)

        kept = (
            folder
            for real, folder in found.items()
            if real != without and (folder.variables or not is_part(real, folder))
        )
        return sorted(folder._replace(variables=sorted(folder.variables)) for folder in kept)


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
