"""Takes a snapshot of a live env. It writes nothing, and runs nothing from the env."""

import os
import re
import time
from typing import Dict, List, Mapping

from provision.agent.apply.actions import ReadContext
from provision.agent.envs import model
from provision.agent.envs.clones import CloneCapturer, find_sources
from provision.agent.envs.content_store import ContentStore
from provision.agent.envs.file_audit import FileAudit
from provision.agent.envs.hashes import HashCache
from provision.agent.envs.model import FileState, PipPackage, Snapshot, SnapshotArchive, is_inside
from provision.agent.envs.outside.libraries import needed_libraries
from provision.agent.envs.outside.packages import with_packages
from provision.agent.envs.outside.search_settings import search_settings
from provision.agent.envs.outside.sys_path import sys_path
from provision.agent.envs.packages import InstalledPackages
from provision.agent.envs.path_rewriting import PathRewriter
from provision.agent.system.redact import MARK, is_secret_name, redact_url
from provision.agent.view import user_name

HOOK = re.compile(r"etc/conda/(de)?activate\.d/|etc/conda/env_vars\.d/|.*/site-packages/[^/]+\.pth$")
MAX_PACKAGE_BYTES = 64 * 1024 * 1024

_VARIABLES = re.compile(
    r"PYTHON(PATH|HOME|NOUSERSITE|USERBASE|SAFEPATH)|(DY)?LD_(LIBRARY_PATH|PRELOAD)|CUDA_(HOME|PATH|ROOT)|ROCM_PATH"
    r"|CC|CXX|TORCH_CUDA_ARCH_LIST|(OMP|MKL)_NUM_THREADS|(NCCL|FI)_\w+"
    r"|(PIP|UV)_((EXTRA_)?INDEX_URL|FIND_LINKS|NO_INDEX)",
    re.ASCII,
)


def capture(packages: InstalledPackages, hashes: HashCache, context: ReadContext) -> SnapshotArchive:
    env, environment = packages.env, context.view.environment
    pip = [dist.package for dist in packages.pip]
    sources = find_sources(pip, env.prefix, context)
    places = {**sources.places, env.name: "", env.prefix: ""}
    store = ContentStore(PathRewriter(places), hashes)
    audit = FileAudit(packages, list(sources.folders.values()), hashes, context.heartbeat)
    files = audit.deviations(store)
    deviating = {file.path for file in files if file.state in model.DAMAGE}
    hooks = [
        store.describe(env.prefix, path, model.PACKAGED, claim.package)
        for path, claim in sorted(packages.claims.items())
        if (path.startswith("etc/") or path.endswith(".pth")) and HOOK.match(path)
        if path not in deviating and os.path.isfile(env.path(path))
    ]
    capturer = CloneCapturer(env.prefix, store, context)
    clones = [clone for name, path in sources.folders.items() for clone in capturer.capture(name, path)]
    system = os.uname()
    snapshot = Snapshot(
        prefix=env.prefix,
        kind=env.kind,
        time=int(time.time()),
        host=system.nodename,
        user=user_name(os.geteuid()),
        platform=f"{system.sysname}-{system.machine}".lower(),
        python=packages.interpreter(),
        places=places,
        conda=[record.package for record in packages.conda],
        pip=[package._replace(files=_embedded_files(package, packages, files, store)) for package in pip],
        clones=clones,
        files=files,
        links=audit.links,
        hooks=hooks,
        modules=list(filter(None, environment.get("LOADEDMODULES", "").split(":"))),
        variables=recorded_variables(environment),
    )
    return SnapshotArchive(_with_surroundings(snapshot, packages, context), store.contents)


def _with_surroundings(snapshot: Snapshot, packages: InstalledPackages, context: ReadContext) -> Snapshot:
    settings = search_settings(packages.env, context.view)
    folders = with_packages(sys_path(packages.env, snapshot.python, settings), snapshot, context.heartbeat)
    libraries = needed_libraries(packages, snapshot, settings.variables, context.heartbeat)
    paths = [*(folder.path for folder in folders), *(library.path for library in libraries)]
    texts = [*snapshot.variables.values(), *(path for path in paths if not is_inside(path, snapshot))]
    home = context.view.home.rstrip("/")
    # Otherwise two people's snapshots of one env would count as different in a history that they share.
    return snapshot._replace(sys_path=folders, libraries=libraries, home=home * any(home in text for text in texts))


def _embedded_files(
    package: PipPackage, packages: InstalledPackages, deviations: List[FileState], store: ContentStore
) -> List[FileState]:
    """A package that was built here can't be downloaded, so the snapshot holds its files: all, or none."""
    if package.origin == model.INDEX or (package.origin == model.ARCHIVE and not package.url.startswith("file:")):
        return []
    prefix = packages.env.prefix
    damaged = {file.path for file in deviations if file.state in (model.EDITED, model.MISSING)}
    paths = [
        path
        for path in sorted(packages.pip_files[package.record])
        if path not in damaged and not path.endswith(".dist-info/direct_url.json")
        if os.path.exists(os.path.join(prefix, path))
    ]
    sizes = [os.path.getsize(os.path.join(prefix, path)) for path in paths]
    if sum(sizes) > min(store.room, MAX_PACKAGE_BYTES) or max(sizes, default=0) > model.MAX_FILE_BYTES:
        return []
    files = [store.describe(prefix, path, model.PACKAGED, package.name, verbatim=True) for path in paths]
    return files if all(file.kept for file in files) else []


def recorded_variables(environment: Mapping[str, str]) -> Dict[str, str]:
    return {
        name: MARK if is_secret_name(name) else redact_url(value)
        for name, value in sorted(environment.items())
        if value and _VARIABLES.fullmatch(name)
    }
