"""The folder in which a bisect works, and what it remembers there so that a rerun goes on."""

import contextlib
import hashlib
import json
import os
import stat
from typing import Dict, List, NamedTuple, Optional

from provision.agent.apply.actions import StepContext
from provision.agent.content import Content
from provision.agent.envs.archive import fingerprint, pack, unpack
from provision.agent.envs.bisect.changes import (
    BAD,
    GOOD,
    Change,
    file_changes,
    for_restore,
    only_changed,
    package_changes,
)
from provision.agent.envs.diff import differences
from provision.agent.envs.layout import read_bytes, read_text
from provision.agent.envs.model import SnapshotArchive
from provision.agent.envs.restore.phases import PackageSources, build, download, progress_of
from provision.agent.failure import Failure
from provision.agent.filesystem import Metadata
from provision.agent.system.typed_json import Malformed, from_json, to_json
from provision.agent.view import View

FORMAT = 1


class Plan(NamedTuple):
    changes: List[Change]
    requires: List[List[int]]  # pairs of indexes into `changes`
    paths: Dict[str, List[List[str]]]  # by side: the files of each change's package
    stored: Dict[str, List[str]]  # by side: all its files that a trial may move
    covered: List[List[str]]  # the files that each change of a file replaces
    notes: List[str]  # what can't be tried
    untracked: List[List[str]]  # of each clone that both ends have, as it was restored


class Progress(NamedTuple):
    format: int
    ends: List[str]  # the fingerprints of GOOD and BAD
    check: str = ""
    outcomes: Dict[str, List[bool]] = {}  # noqa: RUF012 - by mixture, in hex


def scratch_folder(view: View, given: Optional[str], good: str, bad: str) -> str:
    """It goes by the names of the two ends, so that a later bisect clears away what an abandoned one left."""
    name = "bisect-" + hashlib.sha256(os.fsencode(f"{good}\0{bad}")).hexdigest()[:10]
    parent = given or view.environment.get("SCRATCH", "")
    if given or (os.path.isabs(parent) and os.path.isdir(parent)):
        return os.path.join(view.resolve(parent, to_write=True), f"provision-{name}")
    return os.path.join(view.resolve(view.state_dir, to_write=True), name)


class Scratch:
    def __init__(self, folder: str, context: StepContext) -> None:
        self.folder, self._context = folder, context
        self.prefix = os.path.join(folder, "env")
        self.stores = {side: os.path.join(folder, side) for side in (GOOD, BAD)}
        with contextlib.suppress(FileNotFoundError):
            found = os.lstat(folder)
            if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o022:
                raise Failure(f"others can write {folder}, so its files can't be trusted; remove it, or use --scratch")

    def progress(self) -> Optional[Progress]:
        """None until both ends are downloaded."""
        with contextlib.suppress(ValueError, Malformed):
            progress = from_json(Progress, json.loads(read_text(f"{self.folder}/progress.json")))
            return progress if progress.format == FORMAT else None
        return None

    def plan(self) -> Optional[Plan]:
        with contextlib.suppress(ValueError, Malformed):
            return from_json(Plan, json.loads(read_text(f"{self.folder}/plan.json")))
        return None

    def save(self, record: object) -> None:
        self._write("plan.json" if isinstance(record, Plan) else "progress.json", json.dumps(to_json(record)).encode())

    def _write(self, name: str, data: bytes) -> None:
        self._context.files.write_file(os.path.join(self.folder, name), Content.of(data), Metadata(0o600))

    def archives(self) -> Dict[str, SnapshotArchive]:
        paths = {side: f"{self.folder}/{side}.snapshot" for side in (GOOD, BAD)}
        return {side: unpack(read_bytes(path), path) for side, path in paths.items()}

    def download(self, archives: Dict[str, SnapshotArchive], sources: PackageSources) -> None:
        """All that needs the network. It does nothing if an interrupted bisect of these two got this far."""
        good, bad = archives[GOOD].snapshot, archives[BAD].snapshot
        ends, progress = [fingerprint(good), fingerprint(bad)], self.progress()
        if progress and progress.ends == ends:
            return
        self.remove()
        os.makedirs(self.folder, 0o700)
        found = differences(good, bad)
        changes = [*package_changes(good, bad, found), *file_changes(good, bad, found)]
        wanted = {GOOD: for_restore(good, changes), BAD: only_changed(for_restore(bad, changes), changes)}
        packages = {**archives[BAD].packages, **archives[GOOD].packages}
        for side, archive in archives.items():
            self._write(f"{side}.snapshot", pack(archive))
            try:
                download(
                    archive._replace(snapshot=wanted[side], packages=packages),
                    self.prefix,
                    False,
                    sources,
                    self._context,
                )
            except Failure as failure:
                raise Failure(f"{side.upper()}: {failure.message}", **failure.fields) from None
            os.rename(self.prefix, f"{self.stores[side]}.downloaded")
        self.save(Progress(FORMAT, ends))

    def build(self) -> None:
        """Leaves GOOD as the env, and what BAD adds in its store."""
        if not os.path.exists(self.stores[BAD]):
            self._build(BAD)
            os.rename(self.prefix, self.stores[BAD])
        self._build(GOOD)

    def _build(self, side: str) -> None:
        if not os.path.exists(self.prefix):
            os.rename(f"{self.stores[side]}.downloaded", self.prefix)
        progress = progress_of(self.prefix)
        if progress is None:
            raise Failure(f"part of {self.folder} is gone; run the same command again")
        if not progress.finished:
            self._context.heartbeat.show(f"making the scratch env from {side.upper()}")
            build(self.prefix, progress, self._context)

    def remove(self) -> None:
        """The record goes first, so that nobody takes up a folder that is half gone."""
        self._context.files.expire()
        for path in (f"{self.folder}/progress.json", self.folder):
            self._context.files.remove_tree(path)
