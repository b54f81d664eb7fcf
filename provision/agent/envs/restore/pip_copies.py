"""Verified copies of pip packages. They wait in a folder of the restore's own, and the build moves them into place."""

import functools
import hashlib
import itertools
import os
import zipfile
from typing import Dict, List, Sequence

from provision.agent.apply.actions import StepContext
from provision.agent.envs.layout import names_in
from provision.agent.envs.model import PipPackage
from provision.agent.envs.restore.pip_sources import PipSources, write_zip
from provision.agent.envs.restore.plan import RestorePlan
from provision.agent.envs.restore.records import record_row, record_text
from provision.agent.envs.restore.root import RestoreRoot
from provision.agent.envs.restore.scripts import relocated
from provision.agent.envs.restore.verified_files import Damage, PackageReader, WheelReader
from provision.agent.filesystem import is_within


class PipCopies:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def _place(self, package: PipPackage, kind: str) -> str:
        return f"{self._folder}/.copies/{package.record}/{kind}"

    def has_files(self, package: PipPackage) -> bool:
        return os.path.isdir(self._place(package, "files"))

    def wheel(self, package: PipPackage) -> str:
        folder = self._place(package, "wheel")
        return next((f"{folder}/{name}" for name in names_in(folder)), "")

    def has(self, package: PipPackage) -> bool:
        return self.has_files(package) or bool(self.wheel(package))

    def gather(self, plan: RestorePlan, prefix: str, envs: Sequence[str], context: StepContext) -> None:
        os.mkdir(self._folder)
        sources, damage = PipSources(plan.archive, envs, self._folder, context), Damage(plan.snapshot)
        for package in [*plan.fetched, *plan.built]:
            context.heartbeat.show(f"copying {package.name} {package.version}")
            sources.take(package, functools.partial(self._copy, damage, prefix, context))
        context.files.remove_tree(f"{self._folder}/.partial")

    def _copy(self, damage: Damage, prefix: str, context: StepContext, reader: PackageReader) -> None:
        partial = f"{self._folder}/.partial"
        context.files.remove_tree(partial)
        os.mkdir(partial)
        if isinstance(reader, WheelReader):
            with open(f"{partial}/{reader.name}", "wb") as file:
                write_zip(reader, damage, file, zipfile.ZIP_STORED)
        else:
            _write_files(reader, damage, partial, prefix)
        place = self._place(reader.package, "wheel" if isinstance(reader, WheelReader) else "files")
        os.makedirs(os.path.dirname(place), exist_ok=True)
        context.files.remove_tree(place)
        os.rename(partial, place)

    def move_into(self, root: RestoreRoot, packages: List[PipPackage]) -> None:
        """What an interrupted build has moved is no longer here, so it can run again."""
        for package in packages:
            _move(self._place(package, "files"), "", root)


def _write_files(reader: PackageReader, damage: Damage, folder: str, prefix: str) -> None:
    """RECORD is written anew, as the source's could list anything for an uninstall to remove."""
    hashes, site = dict(reader.hashes), os.path.dirname(reader.package.record)
    sizes: Dict[str, int] = {}
    made, unlike_record = set(), []
    for path, chunks, is_executable in reader.files(damage):
        full, start, digest = f"{folder}/{path}", next(chunks, b""), hashlib.sha256()
        moved = relocated(start, prefix) if path.startswith("bin/") else start
        if os.path.dirname(full) not in made:
            made.add(os.path.dirname(full))
            os.makedirs(os.path.dirname(full), exist_ok=True)
        with open(os.open(full, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if is_executable else 0o666), "wb") as file:
            for chunk in itertools.chain([moved], chunks):
                digest.update(chunk)
                file.write(chunk)
            sizes[path] = file.tell()
        if moved != start and path not in damage.too_large:
            hashes[path] = digest.hexdigest()
        elif hashes[path] != digest.hexdigest() and path not in damage.too_large:
            unlike_record.append(full)
    os.makedirs(f"{folder}/{reader.package.record}", exist_ok=True)
    listed = [*sorted(hashes.items()), (reader.record, "")]
    with open(f"{folder}/{reader.record}", "wb") as file:
        file.write(record_text(record_row(os.path.relpath(path, site), sha, sizes.get(path)) for path, sha in listed))
    recorded = os.path.getmtime(f"{folder}/{reader.record}")
    for full in unlike_record:  # the audit knows a wheel's wrong hash by the file being just older than RECORD
        os.utime(full, (recorded - 1, recorded - 1))


def _move(staged: str, inner: str, root: RestoreRoot) -> None:
    for entry in list(os.scandir(staged)):
        path = os.path.join(inner, entry.name)
        full = root.locate(path)
        if entry.is_dir() and os.path.isdir(full) and is_within(os.path.realpath(full), root.prefix):
            _move(entry.path, os.path.relpath(os.path.realpath(full), root.prefix), root)  # lib64 is a link
        else:
            root.remove(path)
            os.rename(entry.path, full)
