"""Requirements that the packages which are really imported don't meet."""

from typing import Iterator, List, Optional

from provision.agent.envs.diagnosis.changes import Changes
from provision.agent.envs.diagnosis.owners import CONDA, PIP, Owner, Owners
from provision.agent.envs.dists import canonical
from provision.agent.envs.findings import EnvFinding
from provision.agent.envs.model import Snapshot
from provision.agent.envs.versions import Requirement, applies, marker_facts, parse_requirement, satisfies
from provision.agent.tools.conda.specs import parse_spec


class Requirements:
    def __init__(self, snapshot: Snapshot, owners: Owners, changes: Changes) -> None:
        self._snapshot, self._owners, self._changes = snapshot, owners, changes
        self._facts = marker_facts(snapshot.python.version)

    def of(self, owner: Owner) -> List[Requirement]:
        dist = self._owners.dists.get(owner)
        stated = filter(None, map(parse_requirement, dist.requires if dist else []))
        return [wanted for wanted in stated if applies(wanted.marker, self._facts)]

    def unmet_for_conda(self) -> Iterator[EnvFinding]:
        conda = {package.name: package for package in self._snapshot.conda}
        from_pip = {package.over or package.name: self._owners.pip[package.name] for package in self._snapshot.pip}
        for package in (package for package in self._snapshot.conda if package.name not in from_pip):
            for name, spec, *_ in ([*dependency.split(), "", ""] for dependency in package.depends):
                wanted = f"{name} {spec}".strip()
                # Solvers add pip to Python's dependencies on their own, and leave it out on request.
                if name.startswith("__") or "[" in wanted or (package.name, name) == ("python", "pip"):
                    continue
                replacement = from_pip.get(name) or (None if name in conda else from_pip.get(canonical(name)))
                there, parsed = replacement or self._owners.conda.get(name), parse_spec(wanted)
                if not there or (parsed and not parsed.admits(there.version, "")):
                    fix = self._changes.commands.conda("install", wanted)
                    fix = f"{self._changes.commands.pip_uninstall(replacement.name)} && {fix}" if replacement else fix
                    yield self._finding("unmet", self._owners.conda[package.name], wanted, there, fix)

    def unmet_for_pip(self) -> Iterator[EnvFinding]:
        """Skips conda's packages: their METADATA often lists requirements that they were built without."""
        for owner in (owner for owner in self._owners.dists if owner.layer != CONDA):
            if owner.folder and self._owners.named(owner.name) != owner:
                continue
            for wanted in self.of(owner):
                there = self._owners.named(wanted.name) if canonical(wanted.name) in self._owners.copies else None
                if there and satisfies(self._owners.dists[there].package.version, wanted.specifier):
                    continue
                # The stack's own gaps are its maker's business, unless the env caused them.
                if not owner.folder or (there and there.layer == PIP):
                    requirement = wanted.name + wanted.specifier
                    fix = self._changes.commands.pip("install", requirement)
                    yield self._finding("stack conflict" if owner.folder else "unmet", owner, requirement, there, fix)

    def _finding(self, kind: str, owner: Owner, wanted: str, there: Optional[Owner], fix: str) -> EnvFinding:
        found = f"{there.version} is" if there else "it is not"
        cause = f"{owner.with_place if owner.folder else owner.name} needs {wanted}, and {found} installed"
        if there is None:
            return EnvFinding(kind, cause, fix, (owner.name,))
        culprit = self._changes.culprit([there, owner])
        change = self._changes.of(culprit)
        return EnvFinding(kind, f"{cause}; {change.sentence}", change.undo or fix, (owner.name, there.name))
