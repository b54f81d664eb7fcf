"""The commands that take some changes back in the real env, and nothing else. They delete nothing that people wrote."""

import os
import shlex
from typing import Iterator, List, NamedTuple, Set

from provision.agent.envs import model
from provision.agent.envs.bisect.changes import COMMIT, Change, files_of, key_of, packages_by_key
from provision.agent.envs.bisect.repaired_files import RepairedFiles
from provision.agent.envs.clones import CLONES_FOLDER
from provision.agent.envs.commands import EnvCommands
from provision.agent.envs.dists import canonical
from provision.agent.envs.model import FILE, MODULE, PACKAGE, VARIABLE, Snapshot


class _FileCommands(NamedTuple):
    set_aside: List[str]
    put_back: List[str]
    reinstalled: Set[str]  # the keys of packages whose files have no copy


def _line(*words: str) -> str:
    return " ".join(map(shlex.quote, words))


class TakeBack:
    def __init__(self, good: Snapshot, bad: Snapshot, conda: str, repaired: RepairedFiles) -> None:
        self._good, self._bad, self._repaired = good, bad, repaired
        self._old, self._new = packages_by_key(good), packages_by_key(bad)
        self._keys = {package.name: key_of(package) for package in [*good.pip, *bad.pip]}
        self._commands = EnvCommands(bad, conda=conda)
        self._clones = {clone.name: clone for clone in bad.clones}

    def commands(self, changes: List[Change], last_commits: List[Change]) -> List[str]:
        """`last_commits` has the newest change of each clone. Files come last, as git and installers replace them."""
        keys = {change.name for change in changes if change.kind == PACKAGE}
        files = _FileCommands([], [], set())
        for change in (change for change in changes if change.kind == FILE):
            self._add_file(change, files, bool(keys))
        keys |= files.reinstalled
        taken = {path for change in changes if not change.clone for path in change.paths}
        for file in self._good.files:  # the edits that GOOD had in a package which is installed again
            if file.state == model.EDITED and self._key(file.package) in keys and file.path not in taken:
                files.put_back.extend(self._put_back(file.path, os.path.join(self._bad.prefix, file.path)))
        commits = (
            self._commits([one for one in changes if one[:2] == (COMMIT, last.name)], last) for last in last_commits
        )
        lines = [*(line for some in commits for line in some), *files.set_aside, *self._packages(sorted(keys))]
        return [*lines, *files.put_back, *(line for change in changes for line in _surroundings(change))]

    def _key(self, package: str) -> str:
        return self._keys.get(package, canonical(package))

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

    def _commits(self, commits: List[Change], last: Change) -> List[str]:
        clone = self._clones[last.name]
        git = ["git", "-C", clone.path]
        if (commits[1:] and commits[-1] == last) or not all(one.is_revertible or one.dropped for one in commits):
            return [_line(*git, "checkout", "--merge", "-b", f"at-{commits[0].old[:10]}", commits[0].old[:12])]
        lines = [
            _line(*git, "cherry-pick", "--ff", *(commit[:12] for commit in one.dropped))
            if one.dropped
            else _line(*git, "revert", "--no-edit", *["-m", "1"] * one.is_merge, one.new[:12])
            for one in reversed(commits)
        ]
        has_edits = lines and any(file.state in (model.EDITED, model.MISSING) for file in clone.files)
        return [_line(*git, "stash"), *lines, _line(*git, "stash", "pop")] if has_edits else lines

    def _add_file(self, change: Change, commands: _FileCommands, has_packages: bool) -> None:
        top = self._clones[change.clone].path if change.clone else self._bad.prefix
        inner, new = f"{CLONES_FOLDER}/{change.clone}/" * bool(change.clone), files_of(self._bad, change.clone)
        is_whole = change.name.endswith("/") and not change.old and self._holds_only(change)
        for path in [change.name.rstrip("/")] if is_whole else change.paths:
            file, real = new.get(path), os.path.join(top, path)
            if file and file.state == model.NOT_EXECUTABLE:
                commands.put_back.append(_line("chmod", "+x", real))
                continue
            if file.state != model.MISSING if file else is_whole or change.new.startswith(("intact", "->")):
                commands.set_aside.append(_line("mv", real, f"{real}.off"))
            # A stray file in a package's place goes before that package comes back.
            if self._repaired.exists(inner + path) and not (has_packages and change.new == model.STRAY):
                lines = self._put_back(inner + path, real)
                commands.put_back.extend(lines)
                if not lines and file and file.package:
                    commands.reinstalled.add(self._key(file.package))
                elif not lines and change.clone and change.old == "intact":
                    commands.put_back.append(_line("git", "-C", top, "checkout", "HEAD", "--", path))

    def _put_back(self, path: str, real: str) -> List[str]:
        """As a new file, since the old one may be a hard link into a package cache."""
        copy = self._repaired.copy_of(path)
        parent = [] if os.path.isdir(os.path.dirname(real)) else [_line("mkdir", "-p", os.path.dirname(real))]
        return [*parent, _line("cp", "-RPT", "--remove-destination", copy, real)] if copy else []

    def _holds_only(self, change: Change) -> bool:
        """Whether that folder of the real env has nothing but the change's files."""
        top, own = self._bad.prefix, set(change.paths)
        found = (os.path.join(parent, name) for parent, _, names in os.walk(f"{top}/{change.name}") for name in names)
        return all(os.path.relpath(path, top) in own or "__pycache__" in path for path in found)


def _surroundings(change: Change) -> Iterator[str]:
    if change.kind == MODULE:
        yield from [_line("module", "unload", change.new)] * bool(change.new)
        yield from [_line("module", "load", change.old)] * bool(change.old)
    elif change.kind == VARIABLE:
        yield f"export {change.name}={shlex.quote(change.old)}" if change.old else f"unset {change.name}"
