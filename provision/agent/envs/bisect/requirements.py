"""Which changes can't be made without which others, so that no trial has a mixture that an installer would refuse."""

from typing import Callable, Dict, Iterator, List, Set, Tuple

from provision.agent.envs.bisect.changes import BAD, GOOD, Change, files_of, key_of, packages_by_key
from provision.agent.envs.bisect.search import Pair
from provision.agent.envs.dists import canonical
from provision.agent.envs.model import FILE, PACKAGE, Snapshot
from provision.agent.envs.packages import InstalledPackages
from provision.agent.envs.versions import applies, marker_facts, parse_requirement, satisfies
from provision.agent.tools.conda.specs import name_in, parse_spec


class Side:
    """GOOD or BAD, with the records of its restored packages."""

    def __init__(self, snapshot: Snapshot, restored: InstalledPackages) -> None:
        self.snapshot, self.layers = snapshot, packages_by_key(snapshot)
        self.keys = {package.name: key_of(package) for package in snapshot.pip}  # by the name of a distribution
        self.versions: Dict[str, str] = {}
        for dist in restored.dists:
            claim = restored.claims.get(f"{dist.package.record}/METADATA")
            self.keys.setdefault(dist.package.name, canonical(claim.package if claim else dist.package.name))
            self.versions[dist.package.name] = dist.package.version
        self.versions.update({package.name: package.version for package in snapshot.pip})
        self.requires = {dist.package.name: dist.requires for dist in restored.pip}


_Requirement = Tuple[str, Callable[[Side], bool]]  # the key that it is about, and whether a side meets it


def package_pairs(changes: List[Change], sides: Dict[str, Side]) -> Iterator[Pair]:
    """Only where the other change helps: a requirement that BAD itself doesn't meet may well be the culprit's doing."""
    numbers = {change.name: number for number, change in enumerate(changes) if change.kind == PACKAGE}
    good, bad = sides[GOOD], sides[BAD]
    keys = {**good.keys, **bad.keys}
    for key, number in numbers.items():
        new = list(_requirements(bad, key, keys))
        for other, is_met in new:
            if other in numbers and is_met(bad) and not is_met(good):
                yield number, numbers[other]
        still_unmet = {other for other, is_met in new if not is_met(bad)}
        for other, is_met in _requirements(good, key, keys):
            if other in numbers and other not in still_unmet and is_met(good) and not is_met(bad):
                yield numbers[other], number


def _requirements(side: Side, key: str, keys: Dict[str, str]) -> Iterator[_Requirement]:
    layers, facts = side.layers[key], marker_facts(side.snapshot.python.version)
    for conda in [] if layers.pip else layers.conda:
        yield from map(_of_conda, filter(str.strip, conda.depends))
    for package in layers.pip:
        for wanted in filter(None, map(parse_requirement, side.requires.get(package.name, []))):
            name = canonical(wanted.name)
            if applies(wanted.marker, facts):
                yield keys.get(name, name), _of_pip(name, wanted.specifier)


def _of_pip(name: str, specifier: str) -> Callable[[Side], bool]:
    return lambda side: name in side.versions and satisfies(side.versions[name], specifier)


def _of_conda(text: str) -> _Requirement:
    key, spec = canonical(name_in(text)), parse_spec(text)

    def is_met(side: Side) -> bool:
        conda, pip = side.layers[key]
        if pip:
            return not spec or spec._replace(build="*").admits(pip[-1].version, "")
        return any(not spec or spec.admits(one.version, one.build) for one in conda)

    return key, is_met


def file_pairs(changes: List[Change], sides: Dict[str, Side], paths: Dict[str, List[List[str]]]) -> Iterator[Pair]:
    """`paths` has, for each side, the files of each changed package."""
    owners: Dict[str, Dict[str, Set[int]]] = {GOOD: {}, BAD: {}}
    for name, by_change in paths.items():
        for number, files in enumerate(by_change):
            for path in files:
                owners[name].setdefault(path, set()).add(number)
    for path in owners[GOOD].keys() & owners[BAD].keys():  # a file that has moved to another package
        old, new = owners[GOOD][path], owners[BAD][path]
        for one, other in ((one, other) for one in old - new for other in new - old):
            yield from ((one, other), (other, one))
    numbers = {change.name: number for number, change in enumerate(changes) if change.kind == PACKAGE}
    deviations = {name: files_of(side.snapshot, "") for name, side in sides.items()}
    for number, change in enumerate(changes):
        for path in change.paths if change.kind == FILE and not change.clone else ():
            # GOOD's edit must be gone before its package goes, and BAD's comes after its package.
            for name, opposite in ((GOOD, BAD), (BAD, GOOD)):
                file = deviations[name].get(path)
                key = sides[name].keys.get(file.package, canonical(file.package)) if file else ""
                packages = {*owners[opposite].get(path, ()), *([numbers[key]] if key in numbers else [])}
                for package in packages if file else ():
                    yield (package, number) if name == GOOD else (number, package)
