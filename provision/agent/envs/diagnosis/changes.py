"""How a package came to be as it is, and the command that takes that back."""

import contextlib
import shlex
from typing import Dict, Iterator, List, NamedTuple, Optional

from provision.agent.envs import model
from provision.agent.envs.archive import open_file
from provision.agent.envs.commands import EnvCommands
from provision.agent.envs.conda_history import packages_after, read_revisions
from provision.agent.envs.diagnosis.owners import CONDA, PIP, Owner, Owners
from provision.agent.envs.diff import by_whom
from provision.agent.envs.dists import canonical
from provision.agent.envs.model import CondaPackage, PipPackage, Snapshot
from provision.agent.envs.reflog import head_moves
from provision.agent.envs.stored import StoredSnapshot
from provision.agent.failure import Failure

_SEARCHED_SNAPSHOTS = 5


class Change(NamedTuple):
    sentence: str
    undo: str = ""  # empty if nothing tells what was there before


class Changes:
    def __init__(
        self, snapshot: Snapshot, owners: Owners, history: List[StoredSnapshot], commands: EnvCommands
    ) -> None:
        self._snapshot, self._owners, self._history, self.commands = snapshot, owners, history, commands
        self._revisions = read_revisions(snapshot.prefix)
        self._stored: Dict[str, Optional[Snapshot]] = {}

    def _stored_snapshots(self, only_good: bool = False) -> Iterator[Snapshot]:
        """The last good one; or if there is none, the latest few. A damaged history only means less evidence."""
        with contextlib.suppress(Failure, OSError):
            unjudged = [] if only_good else [one for one in self._history if one.entry.good is None]
            good = [one for one in self._history if one.entry.good][-1:]
            for path in (one.file for one in reversed(good or unjudged[-_SEARCHED_SNAPSHOTS:])):
                if path not in self._stored:
                    self._stored[path] = None
                    self._stored[path] = open_file(path).snapshot
                yield from filter(None, [self._stored[path]])

    def last_good(self) -> Optional[Snapshot]:
        return next(self._stored_snapshots(only_good=True), None)

    def of(self, owner: Owner) -> Change:
        who, clone = by_whom(owner.by, owner.time), self._owners.clone_of(owner)
        if clone:
            return self._of_clone(clone) or Change(f"{owner} was installed {who}")
        if owner.folder:
            return self._of_outer(owner, who)
        earlier_pip, earlier_conda = self._earlier_pip(owner), self._earlier_conda(owner)
        if earlier_pip:
            sentence = f"{owner.name} was changed from {earlier_pip.version} to {owner.version} {who}"
            return Change(sentence, self.commands.pip_reinstall(earlier_pip))
        if earlier_conda and owner.layer == CONDA:
            was, now = earlier_conda.version, owner.version
            versions = f"from {was} to {now}" if was != now else f"from the build {earlier_conda.build}"
            undo = self.commands.conda_reinstall(earlier_conda)
            return Change(f"{owner.name} was changed {versions} {who}", undo)
        if earlier_conda:
            undo = f"{self.commands.pip_uninstall(owner.name)} && {self.commands.conda_reinstall(earlier_conda)}"
            return Change(f"pip's {owner} was installed over conda's {earlier_conda.version} {who}", undo)
        below = [copy for copy in self._owners.copies.get(owner.name, [])[1:] if copy.folder]
        if below and owner.layer == PIP and self._owners.named(owner.name) == owner:
            sentence = f"{owner} was installed {who}, and hides {below[0].with_place}"
            return Change(sentence, self.commands.pip_uninstall(owner.name))
        return Change(f"{owner} was installed {who}")

    def _earlier_pip(self, owner: Owner) -> Optional[PipPackage]:
        stored = (one for snapshot in self._stored_snapshots() for one in snapshot.pip if one.name == owner.name)
        return next((one for one in stored if one.version != owner.version and owner.layer == PIP), None)

    def _earlier_conda(self, owner: Owner) -> Optional[CondaPackage]:
        good = self.last_good()
        if owner.layer == CONDA:
            now = next((one[:3] for one in self._snapshot.conda if one.name == owner.name), None)
            removed = [one for revision in self._revisions for one in revision.removed]
            earlier = [one for one in (good.conda if good else removed) if one.name == owner.name]
            return earlier[-1] if earlier and earlier[-1][:3] != now else None
        if good and any(one.name == owner.name for one in good.pip):
            return None  # it worked on top of conda's
        # `conda list` deletes the record of a package that pip replaced, but conda's history still has it.
        names = {owner.name, *(one.over for one in self._snapshot.pip if one.name == owner.name)}
        known = [*(good.conda if good else []), *self._snapshot.conda, *packages_after(self._revisions).values()]
        return next((one for one in known if one.name in names or canonical(one.name) == owner.name), None)

    def _of_outer(self, owner: Owner, who: str) -> Change:
        for snapshot in self._stored_snapshots():
            folders = (folder for folder in snapshot.sys_path or [] if folder.path == owner.folder)
            for one in (one for folder in folders for one in folder.packages if one.name == owner.name):
                if one.version not in ("", owner.version):
                    sentence = f"{owner.name} in {owner.folder} was changed from {one.version} to {owner.version} {who}"
                    return Change(sentence, self.pin(owner, f"=={one.version}"))
        sentence = f"{owner.with_place} was {'installed' if owner.version else 'written'} {who}"
        hides = any(not copy.folder for copy in self._owners.copies.get(owner.name, []))
        if owner.layer == model.USER_SITE and hides:
            return Change(sentence, "export PYTHONNOUSERSITE=1")
        return Change(sentence)

    def _of_clone(self, clone: model.CapturedClone) -> Optional[Change]:
        moves = [move for move in head_moves(clone.path) if move.old]
        good = self.last_good()
        known = [one.commit for one in (good.clones if good else []) if one.path == clone.path]
        old = known[0] if known else moves[-1].old if moves else ""
        if old in ("", clone.commit):
            return None
        who = by_whom(clone.moved_by, clone.moved_at)
        sentence = f"the clone {clone.path} was moved from {old[:10]} to {clone.commit[:10]} {who}"
        return Change(sentence.strip(), f"git -C {shlex.quote(clone.path)} checkout {old[:10]}")

    def pin(self, owner: Owner, specifier: str) -> str:
        """Installs such a version in the env. For a package of the stack, that hides the stack's."""
        if owner.layer == CONDA:
            return self.commands.conda("install", owner.name + specifier)
        return self.commands.pip("install", owner.name + specifier)

    def culprit(self, suspects: List[Owner]) -> Owner:
        """The one that changed last, preferring those that the last good snapshot lacks. In a tie, the first."""
        changed = [owner for owner in suspects if self.is_new(owner)] or suspects
        return max(changed, key=self._changed_at)

    def _changed_at(self, owner: Owner) -> int:
        clone = self._owners.clone_of(owner)
        return max(owner.time, clone.moved_at if clone else 0)

    def is_new(self, owner: Owner) -> bool:
        """Since the last good snapshot."""
        good, clone = self.last_good(), self._owners.clone_of(owner)
        if good is None:
            return False
        if clone:
            return all(one.commit != clone.commit for one in good.clones)
        outer = [one[:2] for folder in good.sys_path or [] if folder.path == owner.folder for one in folder.packages]
        own = [one[:2] for one in good.conda] if owner.layer == CONDA else [one[:2] for one in good.pip]
        return owner[:2] not in (outer if owner.folder else own)

    def removal(self, name: str) -> Optional[Change]:
        """Of a package that the env no longer has."""
        for snapshot in self._stored_snapshots():
            for package in (one for one in snapshot.pip if one.name == canonical(name)):
                sentence = f"{package.name} {package.version} was removed after {by_whom('', snapshot.time)}"
                return Change(sentence, self.commands.pip_reinstall(package))
        for revision in reversed(self._revisions):
            for one in (one for one in revision.removed if canonical(one.name) == canonical(name)):
                sentence = f"{one.name} {one.version} was removed on {by_whom('', revision.time)}"
                return Change(sentence, self.commands.conda_reinstall(one))
        return None
