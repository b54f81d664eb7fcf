"""What an interrupted pip leaves: a package that has no record, and the old copy that it renamed to `~...`."""

import collections
import shlex
from typing import Dict, Iterator, List

from provision.agent.envs import model
from provision.agent.envs.diagnosis.changes import Changes
from provision.agent.envs.diff import by_whom
from provision.agent.envs.dists import canonical
from provision.agent.envs.findings import EnvFinding, first_few
from provision.agent.envs.layout import names_in, written
from provision.agent.envs.model import FileState, Snapshot
from provision.agent.envs.outside.packages import modules_of
from provision.agent.envs.packages import InstalledPackages

_KIND = "half installed"


def half_installs(packages: InstalledPackages, snapshot: Snapshot, changes: Changes) -> Iterator[EnvFinding]:
    for site in packages.env.sites:
        folder = packages.env.path(site)
        names = names_in(folder)
        leftovers = [name for name in names if name.startswith("~")]
        for module, files in sorted(_unrecorded(packages, snapshot, site).items()):
            old = [name for name in leftovers if _is_renamed(name, module)]
            started = [name for name in names if name.endswith(".dist-info") and name.partition("-")[0] == module]
            leftovers = [name for name in leftovers if name not in old]
            good = changes.last_good()
            if good and not old and not started and {one.path for one in good.files} & {one.path for one in files}:
                continue  # copied there by hand, and it worked
            last = max(files, key=lambda file: file.mtime)
            lack = "its dist-info has no RECORD" if started else "has no dist-info"
            cause = f"{module} is importable, but {lack}; it was written {by_whom(last.owner, last.mtime)}"
            cause += f", by a pip that was interrupted and left {first_few(old)}" * bool(old)
            versions = [name[: -len(".dist-info")].partition("-")[2] for name in old + started if ".dist-info" in name]
            removal = changes.removal(module)
            if versions:
                doomed = _remove(folder, [*old, *started, module])
                fix = f"{doomed} && {changes.commands.pip('install', '--no-deps', f'{module}=={versions[0]}')}"
            else:
                fix = removal.undo if removal else f"install {module} again, or remove {folder}/{module}"
            yield EnvFinding(_KIND, cause, fix, (canonical(module),))
        if leftovers:
            who = by_whom(*written(f"{folder}/{leftovers[0]}"))
            cause = f"a pip that did not finish left {first_few(leftovers)} in {folder} ({who})"
            yield EnvFinding("leftovers", cause, _remove(folder, leftovers))


def _remove(folder: str, names: List[str]) -> str:
    return " ".join(["rm -r", *(shlex.quote(f"{folder}/{name}") for name in names)])


def _is_renamed(leftover: str, module: str) -> bool:
    """pip writes over the first letters, with more of them if the name is taken."""
    stem = leftover[0:2] + leftover[2:].partition("-")[0].partition(".")[0]
    return len(stem) == len(module) and module.lower().endswith(stem.lstrip("~-.=%0123456789").lower())


def _unrecorded(packages: InstalledPackages, snapshot: Snapshot, site: str) -> Dict[str, List[FileState]]:
    """The folders of code that no package lists. A single file is more likely someone's own."""
    found: Dict[str, List[FileState]] = collections.defaultdict(list)
    for file in snapshot.files:
        top, is_folder, _ = file.path[len(site) + 1 :].partition("/")
        is_code = file.state == model.STRAY and file.path.endswith((".py", ".so"))
        if is_code and file.path.startswith(f"{site}/") and is_folder and top.isidentifier():
            found[top].append(file)
    if not found or any(record.problem for record in packages.conda):
        return {}
    owned = {path[len(site) + 1 :].partition("/")[0] for path in packages.claims if path.startswith(f"{site}/")}
    for package in snapshot.pip:
        # pip writes INSTALLER and RECORD last. Eggs have no RECORD, and distributions remove theirs on purpose.
        if package.origin == model.UNRECORDED and (package.installer or not package.record.endswith(".dist-info")):
            owned.update(modules_of(snapshot.prefix, package)[0])
    return {top: files for top, files in found.items() if top not in owned}
