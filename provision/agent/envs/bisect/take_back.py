"""The commands that take some changes back in the real env, and nothing else."""

import os
import shlex
from typing import Callable, Iterator, List, Optional

from provision.agent.envs import model
from provision.agent.envs.bisect.changes import COMMIT, Change, files_of, packages_by_key
from provision.agent.envs.commands import EnvCommands
from provision.agent.envs.dists import canonical
from provision.agent.envs.model import FILE, MODULE, PACKAGE, VARIABLE, FileState, Snapshot
from provision.agent.filesystem import LINK


def _line(*words: str) -> str:
    return " ".join(map(shlex.quote, words))


class TakeBack:
    def __init__(self, good: Snapshot, bad: Snapshot, conda: str, save: Callable[[FileState], str]) -> None:
        """`save` puts GOOD's content of a file somewhere for good, and returns that path."""
        self._good, self._bad, self._save = good, bad, save
        self._old, self._new = packages_by_key(good), packages_by_key(bad)
        self._commands = EnvCommands(bad, conda=conda)
        self._clones = {clone.name: clone.path for clone in bad.clones}

    def commands(self, changes: List[Change], last_commits: List[Change]) -> List[str]:
        """`last_commits` has the newest change of each clone. Packages come first, as an installer undoes edits."""
        keys = [change.name for change in changes if change.kind == PACKAGE]
        files = [change for change in changes if change.kind == FILE]
        damaged = [self._damaged_package(change) for change in files]
        lines = [line for change in files for line in self._set_aside(change)]
        lines += self._packages(list(dict.fromkeys([*keys, *filter(None, damaged)])))
        for last in last_commits:
            lines += self._commits([one for one in changes if (one.kind, one.name) == (COMMIT, last.name)], last)
        lines += [line for change in files for line in self._put_back(change)]
        for change in changes:
            if change.kind == MODULE:
                lines += [_line("module", "unload", change.new)] * bool(change.new)
                lines += [_line("module", "load", change.old)] * bool(change.old)
            elif change.kind == VARIABLE:
                lines += [f"export {change.name}={shlex.quote(change.old)}" if change.old else f"unset {change.name}"]
        return lines

    def _packages(self, keys: List[str]) -> Iterator[str]:
        commands, sides = self._commands, [(self._old[key], self._new[key]) for key in keys]
        for old, new in sides:
            if new.pip and not old.pip:
                yield commands.pip_uninstall(new.pip[-1].name)
        gone = [one.name for old, new in sides if not old.conda for one in new.conda]
        there = {one[:3] for _, new in sides for one in new.conda}
        wanted = [one for old, _ in sides for one in old.conda if one[:3] not in there or not old.pip]
        yield from [commands.conda("remove", "--force", *gone)] if gone else []
        yield from [commands.conda_reinstall(*wanted)] if wanted else []
        for package in (old.pip[-1] for old, _ in sides if old.pip):
            yield commands.pip_reinstall(package)

    def _commits(self, commits: List[Change], last: Change) -> Iterator[str]:
        git = ["git", "-C", self._clones[last.name]]
        if (commits[1:] and commits[-1] == last) or not all(one.is_revertible for one in commits):
            yield _line(*git, "checkout", "--merge", commits[0].old[:12])
            return
        for one in reversed(commits):
            yield _line(*git, "revert", "--no-edit", *["-m", "1"] * one.is_merge, one.new[:12])

    def _damaged_package(self, change: Change) -> Optional[str]:
        file = None if change.clone or change.old != "intact" else files_of(self._bad, "")[change.paths[0]]
        if file is None or file.state == model.NOT_EXECUTABLE:
            return None
        pip = next((key for key, layers in self._new.items() if file.package in [one.name for one in layers.pip]), None)
        return pip or canonical(file.package)

    def _set_aside(self, change: Change) -> Iterator[str]:
        """Somebody may still want what they wrote, so nothing of theirs is deleted."""
        top, old, new = self._top(change), files_of(self._good, change.clone), files_of(self._bad, change.clone)
        added = [path for path in change.paths if path in new and path not in old]
        state = new[added[0]].state if added else ""
        if change.clone and state in (model.EDITED, model.MISSING):
            yield _line("git", "-C", top, "stash", "push", "--", *added)
        elif state == model.NOT_EXECUTABLE:
            yield _line("chmod", "+x", os.path.join(top, added[0]))
        elif state in (model.STRAY, model.UNTRACKED, model.BUILT):
            is_own_folder = change.name.endswith("/") and added == change.paths and not self._is_packaged(change.name)
            for path in [change.name.rstrip("/")] if is_own_folder else added:
                yield _line("mv", os.path.join(top, path), os.path.join(top, f"{path}.off"))

    def _is_packaged(self, folder: str) -> bool:
        """Whether anything but stray files lies in that folder of the real env."""
        strays, top = {file.path for file in self._bad.files if file.state == model.STRAY}, self._bad.prefix
        found = (os.path.join(parent, name) for parent, _, names in os.walk(f"{top}/{folder}") for name in names)
        return any(os.path.relpath(path, top) not in strays and "__pycache__" not in path for path in found)

    def _put_back(self, change: Change) -> Iterator[str]:
        top, old = self._top(change), files_of(self._good, change.clone)
        for path in change.paths:
            file, full = old.get(path), os.path.join(top, path)
            if change.old.startswith("->"):
                yield _line("ln", "-sfn", self._good.links[path], full)
            elif file and file.state == model.MISSING:
                yield _line("mv", full, f"{full}.off")
            elif file and file.kind == LINK:
                yield _line("ln", "-sfn", file.target, full)
            elif file and file.kept:  # as a new file, since the old one may be a hard link into a package cache
                yield _line("install", "-D", "-m", f"{file.mode:o}", self._save(file), full)

    def _top(self, change: Change) -> str:
        return self._clones[change.clone] if change.clone else self._bad.prefix
