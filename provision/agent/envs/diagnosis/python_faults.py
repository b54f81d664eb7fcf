"""What the traceback of a failed check says of the packages, where no library is at fault."""

import os
import re
import shlex
from typing import List, Optional

from provision.agent.envs import model
from provision.agent.envs.diagnosis.changes import Changes
from provision.agent.envs.diagnosis.owners import Owner, Owners
from provision.agent.envs.diagnosis.requirements import Requirements
from provision.agent.envs.diagnosis.tracebacks import FailureText, Frame, modules_in, paths_in
from provision.agent.envs.diff import by_whom
from provision.agent.envs.dists import canonical
from provision.agent.envs.findings import EnvFinding
from provision.agent.envs.layout import read_text
from provision.agent.envs.outside.libraries import is_extension
from provision.agent.envs.versions import satisfies


class PythonFaults:
    def __init__(self, failure: FailureText, owners: Owners, changes: Changes, requirements: Requirements) -> None:
        self._failure, self._owners, self._changes, self._requirements = failure, owners, changes, requirements
        self._framed = [(frame, owners.of_file(frame.path)) for frame in failure.frames]
        self.running = _distinct([owner for _, owner in self._framed])  # innermost first
        in_error = [*map(owners.of_file, paths_in(failure.error)), *map(owners.of_module, modules_in(failure.error))]
        self.named = _distinct(in_error)

    def subjects(self) -> List[str]:
        """The names of what the failure is about, also of those that no record has."""
        inner = [frame.path.rpartition("-packages/")[2].partition("/")[0] for frame in self._failure.frames[:1]]
        names = [*inner, *modules_in(self._failure.error)]
        return [*(owner.name for owner in [*self.running[:1], *self.named]), *map(canonical, filter(None, names))]

    def _dependencies(self, owner: Owner) -> List[Owner]:
        return _distinct([self._owners.named(wanted.name) for wanted in self._requirements.of(owner)])

    def abi_mismatch(self) -> Optional[EnvFinding]:
        """A compiled module fails as it loads, and another package's compiled code is what it stands on."""
        if re.match("ModuleNotFoundError|.*cannot import name", self._failure.error):
            return None
        seen: List[Owner] = []
        for frame, owner in self._framed:
            if owner and owner not in seen:
                seen.append(owner)
                extension = self._extension_at(frame, owner)
                bases = self._bases_of(owner) if extension else []
                if bases:
                    return self._abi_finding(owner, extension, bases)
        return None

    def _bases_of(self, owner: Owner) -> List[Owner]:
        needed = self._dependencies(owner)
        blamed = [one for one in [*self.named, *self.running[: self.running.index(owner)]] if one != owner]
        mentioned = [one for one in needed if re.search(rf"(?i)\b{re.escape(one.name)}\b", self._failure.error)]
        candidates = blamed or mentioned or (needed if self._failure.is_crash else [])
        return [one for one in candidates if any(map(is_extension, self._owners.files(one)))]

    def _extension_at(self, frame: Frame, owner: Owner) -> str:
        """The compiled module that this frame is in, or is importing."""
        if frame.path.endswith((".pyx", ".pxd")):
            words = [os.path.basename(frame.path).partition(".")[0]]
        else:
            line = "".join(read_text(frame.path).split("\n")[frame.line - 1 : frame.line])
            words = re.findall(r"\w+", line) if "import" in line or self._failure.is_crash else []
        extensions = filter(is_extension, self._owners.files(owner) if words else [])
        return next((path for path in extensions if os.path.basename(path).partition(".")[0] in words), "")

    def _abi_finding(self, owner: Owner, extension: str, bases: List[Owner]) -> EnvFinding:
        base = self._changes.culprit(bases)
        culprit = self._changes.culprit([base, owner])
        change = self._changes.of(culprit)
        cause = f"{owner.with_place} was built for another {base.name} than {base.version or base.folder}"
        cause += f", so {os.path.basename(extension)} fails with {self._quoted()}; {change.sentence}"
        fix = change.undo or self._changes.of(base).undo or self._other_version(owner, base)
        return EnvFinding(_kind("ABI mismatch", owner, base), cause, fix)

    def _other_version(self, user: Owner, other: Owner) -> str:
        """What `user` asks for, if that is not there."""
        stated = (one.specifier for one in self._requirements.of(user) if canonical(one.name) == other.name)
        unmet = (specifier for specifier in stated if not satisfies(other.version, specifier))
        return self._changes.pin(other, next(unmet, _older_series(other.version)))

    def missing_module(self) -> Optional[EnvFinding]:
        match = re.search(r"No module named '(\w+)'", self._failure.error)
        if not match or self._owners.of_module(match.group(1)):
            return None
        name, good = match.group(1), self._changes.last_good()
        cause = f"{self.running[0] if self.running else 'the check'} imports {name}, which is nowhere on sys.path"
        # A package may have another name than its module, as PyYAML has.
        needed = [one.name for user in self.running[:1] for one in self._requirements.of(user)]
        absent = [one for one in needed if canonical(one) not in self._owners.copies]
        removal = next(filter(None, map(self._changes.removal, [name, *absent])), None)
        if removal:
            return EnvFinding("missing module", f"{cause}; {removal.sentence}", removal.undo)
        for folder in good.sys_path or [] if good else []:
            for one in (one for one in folder.packages if name in one.modules):
                cause += f"; the last good snapshot had it in {folder.path}, from {folder.set_by or folder.source}"
                is_there = folder.source == model.PYTHONPATH and os.path.exists(folder.path)
                is_dropped = is_there and all(other.path != folder.path for other in self._owners.folders)
                install = self._changes.commands.pip("install", f"{one.name}=={one.version}")
                fix = f"put {folder.path} back on PYTHONPATH" if is_dropped else install if one.version else ""
                return EnvFinding("missing module", cause, fix or f"put {name} back in {folder.path}")
        return None

    def incompatibility(self) -> Optional[EnvFinding]:
        """One package asks another for something, and the error names the other."""
        for user in self.running[:1]:
            others = [owner for owner in self.named if owner != user and owner.name != "python"]
            if others and re.match(r"(\w+\.)*(Import|ModuleNotFound|Attribute)Error", self._failure.error):
                return self._incompatible(user, others[0])
        if len(self.running) > 1 and self.named == self.running[:1] and "AttributeError" in self._failure.error:
            return self._incompatible(self.running[1], self.running[0])  # raised by a module's __getattr__
        return None

    def _incompatible(self, user: Owner, other: Owner) -> EnvFinding:
        change = self._changes.of(self._changes.culprit([other, user]))
        cause = f"{user.with_place} doesn't work with {other.with_place}: {self._quoted()}; {change.sentence}"
        fix = change.undo or self._other_version(user, other)
        return EnvFinding(
            _kind("incompatible", user, other), cause, fix if other.version else f"remove {other.with_place}"
        )

    def edited_clone(self, bisect: str) -> Optional[EnvFinding]:
        """The error is raised in a file with uncommitted edits, which the last good snapshot didn't have."""
        good = self._changes.last_good()
        known = {file.sha256 for clone in (good.clones if good else []) for file in clone.files}
        for frame, owner in self._framed[:1]:
            clone = self._owners.clone_of(owner) if owner else None
            for file in clone.files if clone else []:
                is_new = file.state == model.EDITED and file.sha256 not in known
                if clone and is_new and f"{clone.path}/{file.path}" == os.path.realpath(frame.path):
                    cause = f"{self._quoted()} is raised in {frame.path}, edited {by_whom(file.owner, file.mtime)}"
                    fix = f"git -C {shlex.quote(clone.path)} stash push -- {shlex.quote(file.path)}"
                    had_edits = good and any(one.path == file.path for other in good.clones for one in other.files)
                    return EnvFinding("edited", cause, bisect if had_edits else fix)
        return None

    def unexplained(self, latest: str, bisect: str) -> EnvFinding:
        raisers = [owner for owner in self.running if owner.name != "python"]
        places = [*(owner.with_place for owner in raisers), *(frame.path for frame in self._failure.frames)]
        cause = f"the check fails with {self._quoted()}" + (f", in {places[0]}" if places else "")
        related = [*raisers[:1], *self.named, *raisers[1:], *(self._dependencies(raisers[0]) if raisers else [])]
        suspects = [owner for owner in related if self._changes.is_new(owner)]
        change = self._changes.of((suspects or raisers)[0]) if suspects or raisers else None
        parts = [cause, change.sentence if change else "", latest]
        fix = f"{change.undo}  # if it still fails: {bisect}" if change and change.undo and suspects else bisect
        return EnvFinding("check fails", "; ".join(filter(None, parts)), fix)

    def _quoted(self) -> str:
        return self._failure.error if self._failure.is_crash else f'"{self._failure.error}"'


def _kind(plain: str, one: Owner, other: Owner) -> str:
    return f"{plain} with the stack" if bool(one.folder) != bool(other.folder) else plain


def _older_series(version: str) -> str:
    """What is known to fail is this series, and packages mostly break their users by moving on."""
    numbers = re.findall(r"\d+", version)
    return "<" + ".".join(numbers[:2] if numbers[:1] in (["0"], ["1"]) else numbers[:1]) if numbers else ""


def _distinct(owners: List[Optional[Owner]]) -> List[Owner]:
    return [owner for owner in dict.fromkeys(owners) if owner]
