"""The two phases of a restore: `download` needs the network and builds nothing, and `build` finishes the env."""

import json
import os
import re
from typing import List, NamedTuple, Optional, Sequence, Set, Tuple

from provision.agent.apply.actions import StepContext
from provision.agent.envs.archive import fingerprint, pack, unpack
from provision.agent.envs.clones import CLONES_FOLDER
from provision.agent.envs.layout import RESTORE_MARK, minor_of, names_in, read_bytes, read_text
from provision.agent.envs.model import CLOSED, CONDA, MISSING, REPLACED, FileState, Snapshot, SnapshotArchive
from provision.agent.envs.restore.conda import CondaLayer, find_conda
from provision.agent.envs.restore.conda_archives import CondaArchives
from provision.agent.envs.restore.installers import run_installer
from provision.agent.envs.restore.pip import PipLayer
from provision.agent.envs.restore.pip_copies import PipCopies
from provision.agent.envs.restore.plan import RestorePlan, make_plan, obstacles
from provision.agent.envs.restore.repositories import CloneRestorer
from provision.agent.envs.restore.root import RestoreRoot
from provision.agent.envs.restore.servers import Servers
from provision.agent.failure import Failure
from provision.agent.filesystem import beside
from provision.agent.system.program_errors import require_success
from provision.agent.system.typed_json import Malformed, from_json, to_json

FORMAT = 1

_STATE, _SNAPSHOT, _DOWNLOADS = (f"{RESTORE_MARK}/{name}" for name in ("state.json", "snapshot", "downloads"))
_BASE_PYTHON_FILES = re.compile(r"bin/(python|pypy)[\d.]*t?|pyvenv\.cfg")


class RestoreProgress(NamedTuple):
    """How far the restore into a prefix has come."""

    format: int
    fingerprint: str
    pristine: bool
    finished: bool

    def is_of(self, snapshot: Snapshot, pristine: bool) -> bool:
        return (self.fingerprint, self.pristine) == (fingerprint(snapshot), pristine)


def progress_of(prefix: str) -> Optional[RestoreProgress]:
    try:
        progress = from_json(RestoreProgress, json.loads(read_text(os.path.join(prefix, _STATE))))
    except (ValueError, Malformed):
        return None
    return progress if progress.format == FORMAT else None


class PackageSources(NamedTuple):
    conda: Optional[str]  # the program
    folders: List[str]  # with conda archives and wheels
    envs: Sequence[str] = ()  # live envs to copy pip packages from, after the snapshot's own


def download(
    archive: SnapshotArchive, prefix: str, pristine: bool, sources: PackageSources, context: StepContext
) -> None:
    """Leaves the interpreter, the conda layer, the clones and the downloads in `prefix`, which the caller cleans up."""
    plan, root = make_plan(archive, pristine), RestoreRoot(prefix, archive, context)
    stage = beside(prefix, "downloads")
    context.files.remove_tree(stage)
    os.mkdir(stage)
    try:
        copies = PipCopies(f"{stage}/pip")
        copies.gather(plan, prefix, sources.envs, context)
        _install_base(plan._replace(built=[one for one in plan.built if not copies.has(one)]), root, stage, sources)
        os.rename(f"{stage}/pip", root.locate(_DOWNLOADS, make_parents=True))
    finally:
        with context.heartbeat.shielded():
            context.files.remove_tree(stage)
    _fail_if_missing(list(PipLayer(plan, root, root.locate(_DOWNLOADS)).fetch(sources.folders)))
    root.write(_SNAPSHOT, pack(archive), 0o600)
    _save_progress(RestoreProgress(FORMAT, fingerprint(archive.snapshot), pristine, False), root)


def _install_base(plan: RestorePlan, root: RestoreRoot, stage: str, sources: PackageSources) -> None:
    context, snapshot, unavailable = root.context, plan.snapshot, list(obstacles(plan))
    is_conda = snapshot.kind == CONDA
    program = find_conda(context.view, sources.conda) if is_conda else _find_python(snapshot, context)
    if program is None:
        wanted = sources.conda or "micromamba, mamba or conda"
        unavailable.append(f"{wanted if is_conda else 'Python ' + minor_of(snapshot.python.version)}: not on the PATH")
    conda = CondaLayer(snapshot.conda, stage, context)
    servers = Servers(context)
    unavailable += conda.fetch(CondaArchives(plan.archive.packages, sources.folders, servers, context))
    for number, clone in enumerate(snapshot.clones):
        context.heartbeat.show(f"fetching {clone.name}")
        problem = CloneRestorer(f"{stage}/{number}", context, servers).fetch(clone, plan.archive)
        unavailable += [f"the clone {clone.name}: {problem}"] if problem else []
    _fail_if_missing(unavailable)
    assert program
    if is_conda:
        if os.path.isdir(root.prefix):
            os.rmdir(root.prefix)  # micromamba refuses even an empty folder
        conda.install(program, root)
    else:
        argv = [program, "-I", "-m", "venv", "--without-pip", root.prefix]
        require_success("venv", run_installer(context, argv, stage))
    for number, clone in enumerate(snapshot.clones):
        root.remove(f"{CLONES_FOLDER}/{clone.name}")
        os.rename(f"{stage}/{number}", root.locate(f"{CLONES_FOLDER}/{clone.name}", make_parents=True))


def _fail_if_missing(unavailable: List[str]) -> None:
    if unavailable:
        remedy = "Nothing was built. If you have copies of packages, name their folder with --find-links (find_links)."
        remedy += (
            "\nA snapshot taken with --with-packages needs no network, unless --pristine needs a file that it lacks."
        )
        raise Failure("\n  ".join(["could not download:", *unavailable]) + f"\n{remedy}", unavailable=unavailable)


def _find_python(snapshot: Snapshot, context: StepContext) -> Optional[str]:
    """The one that the venv was made from, or else one of its version."""
    minor, recorded = minor_of(snapshot.python.version), snapshot.python.path
    is_a_python = re.fullmatch(r"(platform-)?(python|pypy)[\d.]*t?", os.path.basename(recorded))
    names = [recorded] if is_a_python and not recorded.startswith(snapshot.prefix + "/") else []
    for program in filter(None, map(context.view.which, [*names, f"python{minor}", "python3", "python"])):
        ran = run_installer(context, [program, "-ISc", "import sys;print('%d.%d'%sys.version_info[:2])"], "/")
        if os.fsdecode(ran.stdout).strip() == minor:
            return program
    return None


def build(prefix: str, progress: RestoreProgress, context: StepContext) -> Snapshot:
    """Returns what the prefix should now be like."""
    archive = unpack(read_bytes(os.path.join(prefix, _SNAPSHOT)), os.path.join(prefix, _SNAPSHOT))
    plan, root = make_plan(archive, progress.pristine), RestoreRoot(prefix, archive, context)
    snapshot = plan.snapshot
    has_new_base = snapshot.kind != CONDA and _has_new_base_python(snapshot, archive.snapshot, prefix)
    files = [file for file in snapshot.files if not (has_new_base and _BASE_PYTHON_FILES.fullmatch(file.path))]
    _restore_clone_files(snapshot, root)
    PipLayer(plan, root, root.locate(_DOWNLOADS)).install()
    # From here on the env may be broken, and nothing of it is run.
    if plan.built:
        _restore_clone_files(snapshot, root)
    if snapshot.kind != CONDA:
        _remove_venv_extras({file.path for file in snapshot.files}, has_new_base, root)
    for path, target in snapshot.links.items():
        root.link(path, target)
    for file in sorted(files, key=_restore_order):
        root.restore_file(file)
    _save_progress(progress._replace(finished=True), root)
    root.remove(_DOWNLOADS)
    root.remove(_SNAPSHOT)
    return snapshot


def _has_new_base_python(wanted: Snapshot, taken: Snapshot, prefix: str) -> bool:
    """Whether the new venv keeps its own interpreter, as the recorded one isn't here and isn't meant to be broken."""
    if taken.python.problem:
        return not wanted.python.problem
    return not os.path.exists(taken.python.path) or (
        not taken.python.path.startswith(taken.prefix + "/")
        and os.path.realpath(f"{prefix}/bin/python") != taken.python.path
    )


def _remove_venv_extras(wanted: Set[str], has_new_base: bool, root: RestoreRoot) -> None:
    """Remove the files that `python -m venv` made and the original did not have."""
    names = [f"bin/{name}" for name in names_in(root.locate("bin"))]
    made = [name for name in names if re.fullmatch(r"bin/[Aa]ctivate(\.\w+)?", name)]
    made += [] if has_new_base else [name for name in [*names, "pyvenv.cfg"] if _BASE_PYTHON_FILES.fullmatch(name)]
    made += [".gitignore", *(["lib64"] if os.path.islink(root.locate("lib64")) else [])]
    for path in set(made) - wanted:
        root.remove(path)


def _restore_clone_files(snapshot: Snapshot, root: RestoreRoot) -> None:
    for clone in snapshot.clones:
        for file in sorted(clone.files, key=_restore_order):
            root.restore_file(file, f"{CLONES_FOLDER}/{clone.name}")


def _restore_order(file: FileState) -> Tuple[int, int]:
    """Removals come first. Folders lose their permissions last, deepest first."""
    return (0 if file.state in (MISSING, REPLACED) else 2 if file.state == CLOSED else 1, -len(file.path))


def _save_progress(progress: RestoreProgress, root: RestoreRoot) -> None:
    root.write(_STATE, json.dumps(to_json(progress)).encode())
