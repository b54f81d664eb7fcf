"""Writes a snapshot file with packages. It is made as it is sent, and only one package at a time is on the disk."""

import functools
import os
import tempfile
import zipfile
from typing import Iterator, List, Optional, Tuple

from provision.agent.apply.actions import StepContext
from provision.agent.envs.archive import stream_with_packages
from provision.agent.envs.model import CapturedClone, PipPackage, SnapshotArchive
from provision.agent.envs.packed_names import (
    commits_name,
    conda_name,
    installed_name,
    repacked_name,
    shallow_name,
    wheel_name,
)
from provision.agent.envs.restore.conda_archives import ENDINGS, CondaArchives, CondaProblems
from provision.agent.envs.restore.pip_sources import PipSources, write_zip
from provision.agent.envs.restore.plan import make_plan
from provision.agent.envs.restore.servers import Servers
from provision.agent.envs.restore.source_folder import Mismatch, SourceFolder
from provision.agent.envs.restore.verified_files import Damage, PackageReader, WheelReader
from provision.agent.failure import Failure, explain
from provision.agent.system.process import run_process
from provision.agent.system.program_errors import require_success
from provision.agent.tools.git.sandbox import ClonePaths, find_clone, safe_git

_Member = Tuple[str, bool]  # its name, and whether it is worth compressing; its bytes are in the scratch file


class PackagePacker:
    def __init__(self, archive: SnapshotArchive, is_fresh: bool, context: StepContext) -> None:
        """`is_fresh` if the snapshot has just been taken of its prefix."""
        self._archive, self._is_fresh, self._context = archive, is_fresh, context
        plan = make_plan(archive, False)
        self._pip = [*plan.fetched, *plan.built]
        self._clones = [clone for clone in archive.snapshot.clones if clone.commit]
        self._conda = CondaArchives(archive.packages, [], Servers(context), context)
        self._lacking: List[str] = []
        self._conda_problems = CondaProblems()

    def lacking(self) -> List[str]:
        """What `foresee` or `chunks` found that can't be included, and why."""
        return [*self._conda_problems.lines(), *self._lacking]

    def foresee(self) -> None:
        """Reads only the packages' lists of files, so it takes seconds."""
        for conda in self._archive.snapshot.conda:
            try:
                self._conda.foresee(conda)
            except Failure as failure:
                self._conda_problems.add(conda, failure)
        with self._scratch() as folder:
            sources = PipSources(self._archive, [], folder, self._context, self._is_fresh)
            for package in self._pip:
                self._note_pip(package, sources.take(package, lambda reader: None))
        for clone in self._clones:
            try:
                self._repository(clone)
            except (Failure, OSError) as error:
                self._note_clone(clone, error)

    def chunks(self) -> Iterator[bytes]:
        with self._scratch() as folder:
            path = f"{folder}/package"
            members = ((name, path, compress) for name, compress in self._members(folder, path))
            yield from self._context.heartbeat.checked(stream_with_packages(self._archive, members, folder), "packing")

    def _scratch(self) -> "tempfile.TemporaryDirectory[str]":
        usable = (folder for folder in self._context.spool_folders(None) if folder and os.access(folder, os.W_OK))
        return tempfile.TemporaryDirectory(prefix="provision-", dir=next(usable, None))

    def _members(self, folder: str, path: str) -> Iterator[_Member]:
        show = self._context.heartbeat.show
        for conda in self._archive.snapshot.conda:
            show(f"packing {conda.name} {conda.version}")
            try:
                saved = self._conda.save(conda, path)
            except Failure as failure:
                self._conda_problems.add(conda, failure)
                continue
            yield (repacked_name(conda) if saved.is_repacked else conda_name(conda, saved.ending)), saved.is_repacked
        sources = PipSources(self._archive, [], folder, self._context, self._is_fresh)
        damage = Damage(self._archive.snapshot)
        for package in {installed_name(package): package for package in self._pip}.values():
            show(f"packing {package.name} {package.version}")
            names: List[str] = []
            # An intact copy serves a pristine restore too.
            problem = sources.take(package, functools.partial(_pack_pip, None, path, names))
            problem = problem and sources.take(package, functools.partial(_pack_pip, damage, path, names))
            self._note_pip(package, problem)
            yield from ((name, False) for name in names)
        for clone in {clone.commit: clone for clone in self._clones}.values():
            show(f"packing {clone.name}")
            try:
                shallow = self._pack_commits(clone, path)
            except (Failure, Mismatch, OSError) as error:
                self._note_clone(clone, error)
                continue
            yield commits_name(clone), False
            if shallow:
                with open(path, "wb") as file:
                    file.write(shallow)
                yield shallow_name(clone), False

    def _repository(self, clone: CapturedClone) -> ClonePaths:
        repository = find_clone(clone.path)
        if repository is None:
            raise Failure(f"{clone.path} is no longer a clone")
        if os.path.isdir(f"{repository.common_dir}/lfs/objects") and os.listdir(f"{repository.common_dir}/lfs/objects"):
            self._lacking.append(f"the clone {clone.name}: its files in git-lfs")
        return repository

    def _pack_commits(self, clone: CapturedClone, path: str) -> bytes:
        """Returns the commits at which a shallow clone's history ends."""
        repository, heartbeat = self._repository(clone), self._context.heartbeat
        with safe_git(repository, self._context.view.environment, heartbeat) as git, open(path, "wb") as file:
            argv, wanted = git.argv("pack-objects", "--revs", "--stdout", "--quiet"), f"{clone.commit}\n".encode()
            ran = run_process(
                argv, clone.path, git.variables, wanted, heartbeat, sink=lambda data: file.writelines([data])
            )
        require_success("git pack-objects", ran)
        with SourceFolder(repository.common_dir) as folder:
            return folder.read("shallow") if os.path.exists(f"{folder.top}/shallow") else b""

    def _note_pip(self, package: PipPackage, problem: str) -> None:
        self._lacking += [f"{package.name} {package.version} (pip): {problem}"] if problem else []

    def _note_clone(self, clone: CapturedClone, error: Exception) -> None:
        problem = explain(error) if isinstance(error, OSError) else getattr(error, "message", str(error))
        self._lacking.append(f"the clone {clone.name}: {' '.join(problem.split())}")


def _pack_pip(damage: Optional[Damage], path: str, names: List[str], reader: PackageReader) -> None:
    with open(path, "wb") as file:
        write_zip(reader, damage, file, zipfile.ZIP_DEFLATED)
    names.append((wheel_name if isinstance(reader, WheelReader) else installed_name)(reader.package))


def has_all_packages(archive: SnapshotArchive) -> bool:
    plan, snapshot = make_plan(archive, False), archive.snapshot
    wanted = [[repacked_name(one), *(conda_name(one, ending) for ending in ENDINGS)] for one in snapshot.conda]
    wanted += [[installed_name(one), wheel_name(one)] for one in [*plan.fetched, *plan.built]]
    wanted += [[commits_name(clone)] for clone in snapshot.clones if clone.commit]
    return all(any(name in archive.packages for name in names) for names in wanted)
