"""The faults that show in a live env's files and records, and how to fix them. It runs nothing from the env."""

import collections
import os
import shlex
import stat
from typing import Callable, Dict, Iterator, List, Optional

from provision.agent.envs.commands import EnvCommands
from provision.agent.envs.diff import by_whom
from provision.agent.envs.findings import EnvFinding, first_few
from provision.agent.envs.layout import minor_of
from provision.agent.envs.model import CLOSED, EDITABLE, EDITED, MISSING, STRAY, FileState, Snapshot
from provision.agent.envs.packages import InstalledPackages
from provision.agent.filesystem import DIRECTORY, is_within
from provision.agent.view import group_name


class FileFaults:
    def __init__(self, packages: InstalledPackages, snapshot: Snapshot, commands: EnvCommands) -> None:
        self._packages, self._snapshot, self._env = packages, snapshot, packages.env
        self._conda = {package.name: package for package in snapshot.conda}
        self._name = shlex.quote(self._env.name)
        self._commands = commands

    def interpreter(self) -> Iterator[EnvFinding]:
        python = self._snapshot.python
        if python.problem:
            relink = f"{self._env.name}/bin/python to a Python {minor_of(python.version)}, or load the one that it had"
            fix = self._reinstall("python", True) if "python" in self._conda else f"link {relink}"
            fix = f"run `python{minor_of(python.version)} -m venv {self._name}`" if "cfg" in python.problem else fix
            yield EnvFinding("interpreter", python.problem, fix)

    def _reinstall(self, name: str, by_conda: bool) -> str:
        if by_conda:
            return self._commands.conda_reinstall(self._conda[name])
        return self._commands.pip_reinstall(next(package for package in self._snapshot.pip if package.name == name))

    def dangling(self) -> Iterator[EnvFinding]:
        for dist in self._packages.pip:
            package = dist.package
            if package.origin != EDITABLE:
                continue
            for folder in [package.url, *self._packages.source_folders(dist)]:
                try:
                    os.listdir(folder)
                except OSError as error:
                    state = "which does not exist" if isinstance(error, FileNotFoundError) else "which can't be read"
                    cause = f"{package.name} is an editable install of {folder}, {state}"
                    fix = f"put the clone back there, or run {self._commands.pip('install', '-e', 'CLONE')}"
                    yield EnvFinding("dangling", cause, fix, (package.name,))
                    break

    def damage(self, last_good: Callable[[], Optional[Snapshot]], bisect: Callable[[], str]) -> Iterator[EnvFinding]:
        for record in self._packages.conda:
            if record.problem:
                yield EnvFinding("record", record.problem, self._reinstall(record.package.name, True))
        for state in (MISSING, EDITED):
            groups: Dict[str, List[FileState]] = collections.defaultdict(list)
            for file in self._snapshot.files:
                if file.state == state:
                    groups[file.package].append(file)
            for name, files in groups.items():
                by_conda = name in self._conda and all(package.name != name for package in self._snapshot.pip)
                named = first_few([_with_details(file) for file in files])
                fix = self._reinstall(name, by_conda)
                if state == EDITED and by_conda and any(self._is_shared(file) for file in files):
                    fix = f"delete {name} from the package cache, which has the same edit by a hard link; then {fix}"
                good = last_good()
                known = {
                    (*one[:2], one.sha256)
                    for one in (good.files if good else [])
                    if (one.package, one.state) == (name, EDITED)
                }
                if known and any((*file[:2], file.sha256) not in known for file in files):
                    fix = f"{bisect()}  # a reinstall would also undo the edits that the last good snapshot had"
                yield EnvFinding(state, f"{name}: {named}", fix, (name,))

    def _is_shared(self, file: FileState) -> bool:
        return os.path.isfile(self._env.path(file.path)) and os.stat(self._env.path(file.path)).st_nlink > 1

    def layers(self) -> Iterator[EnvFinding]:
        for package in self._snapshot.pip:
            if package.over:
                under = self._conda[package.over]
                cause = f"{package.name} {package.version} was installed over conda's {under.name} {under.version}"
                cause += f" {by_whom(package.installed_by, package.installed_at)}"
                fix = f"{self._commands.pip_uninstall(package.name)}; then {self._reinstall(under.name, True)}"
                yield EnvFinding("pip over conda", cause, fix)
        counts = collections.Counter(package.name for package in self._snapshot.pip)
        for name in sorted(name for name in counts if counts[name] > 1):
            records = [os.path.basename(package.record) for package in self._snapshot.pip if package.name == name]
            fix = f"{self._commands.pip_uninstall(name)}, until no copy is left; then install the one that you want"
            yield EnvFinding("installed twice", f"{name} has several records: {first_few(records)}", fix)

    def closed(self) -> Iterator[EnvFinding]:
        root = os.stat(self._env.prefix)
        team = group_name(root.st_gid)
        parent = os.stat(os.path.dirname(self._env.prefix))
        if root.st_mode & 0o050 != 0o050:
            if parent.st_mode & stat.S_ISGID and parent.st_mode & 0o050 == 0o050:
                cause = f"the env is in a folder of the group {group_name(parent.st_gid)}, which can't enter it"
                yield EnvFinding("unreadable", cause, f"as its owner: chmod -R g+rX {shlex.quote(self._env.prefix)}")
            return
        by_owner: Dict[str, List[str]] = collections.defaultdict(list)
        for file in self._snapshot.files:
            is_hook = file.state == STRAY and file.path.endswith((".pth", ".egg-link", "pyvenv.cfg", "/activate"))
            if file.state == CLOSED or (is_hook and file.kind == "file" and not file.mode & 0o044):
                by_owner[file.owner].append(file.path)
        for owner, paths in by_owner.items():
            commands = f"chgrp {shlex.quote(team)} and chmod g+rX on each, or the perms module on {self._env.prefix}"
            yield EnvFinding("unreadable", f"the group {team} can't read {first_few(paths)}", f"as {owner}: {commands}")
        for package in self._snapshot.pip:
            barrier = self._closed_parent(package.url, root.st_gid) if package.origin == EDITABLE else ""
            if barrier and parent.st_mode & stat.S_ISGID:
                cause = f"the group {team} can't enter {barrier}, which {package.name} is imported from"
                yield EnvFinding("unreadable", cause, "move the clone to the team's storage, and install it again")

    def _closed_parent(self, folder: str, gid: int) -> str:
        folder = os.path.realpath(folder)
        while not is_within(self._env.prefix, folder):
            if os.path.isdir(folder):
                found = os.stat(folder)
                if not found.st_mode & (0o010 if found.st_gid == gid else 0o001):
                    return folder
            folder = os.path.dirname(folder)
        return ""


def _with_details(file: FileState) -> str:
    if file.state == MISSING:
        return f"{file.path}/ ({file.size:,} files)" if file.kind == DIRECTORY else file.path
    return f"{file.path} ({by_whom(file.owner, file.mtime)})"
