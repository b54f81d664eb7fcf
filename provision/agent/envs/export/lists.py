"""Conda's explicit list, and all that neither it nor a requirements file can hold."""

from typing import Iterator, List

from provision.agent.envs import model
from provision.agent.envs.export.omissions import NO_HASH, Omission
from provision.agent.envs.export.sources import for_a_list
from provision.agent.envs.findings import first_few
from provision.agent.envs.model import CondaPackage, Snapshot
from provision.agent.envs.restore.conda import in_order
from provision.agent.envs.restore.plan import outer_packages

_ORIGINS = {model.EDITABLE: "an editable install of", model.FOLDER: "built from", model.VCS: "built from"}


def explicit_lines(snapshot: Snapshot) -> List[str]:
    return [_explicit_line(package) for package in in_order(snapshot.conda) if package.url]


def _explicit_line(package: CondaPackage) -> str:
    digest = package.md5 or package.sha256  # older condas read only md5
    return for_a_list(package.url) + f"#{digest}" * bool(digest)


def omissions(snapshot: Snapshot) -> Iterator[Omission]:
    for conda in snapshot.conda:
        if not conda.url or not (conda.md5 or conda.sha256):
            lack = "no hash, so it is listed without one" if conda.url else "no URL, so it is not listed"
            yield Omission(NO_HASH, f"{conda.name} {conda.version}", f"conda's record has {lack}")
    for pip in snapshot.pip:
        if pip.origin in _ORIGINS:
            place = pip.url + f" at {pip.revision}" * bool(pip.revision)
            yield Omission("package", f"{pip.name} {pip.version}", f"{_ORIGINS[pip.origin]} {place}")
        elif pip.origin == model.UNRECORDED:
            yield Omission(NO_HASH, f"{pip.name} {pip.version}", "its installer left no list of its files")
    for clone in snapshot.clones:
        facts = [f"{clone.remote or clone.path} at {clone.commit}" if clone.commit else f"{clone.path}, not in git"]
        facts += [f"unpushed commits: {len(clone.unpushed)}"] * bool(clone.unpushed)
        facts += [f"patched or added: {first_few([file.path for file in clone.files])}"] * bool(clone.files)
        yield Omission("clone", clone.name, "; ".join(facts))
    for state in (*model.DAMAGE, model.STRAY):
        paths = [file.path for file in snapshot.files if file.state == state and not model.is_part_of_env(file)]
        if paths:
            yield Omission("files", state, first_few(paths))
    yield from (Omission("stack", path, names) for path, names in outer_packages(snapshot).items())
    yield from (Omission("module", name, "") for name in snapshot.modules)
    yield from (Omission("variable", name, value) for name, value in snapshot.variables.items())
    yield from (Omission("note", note, "") for note in snapshot.notes)
