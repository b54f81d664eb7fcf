"""The steps that read and unpack an archive.

All that is new is first written under hidden names beside its place. Only then do renames bring it in, one for each
changed file or new tree, and they are taken back if one fails.
"""

import contextlib
import os
from typing import IO, Dict, List, Optional, Sequence, Tuple

from provision.agent import steps
from provision.agent.archives.plan import Landing, Plan
from provision.agent.archives.reading import Member, read_archive
from provision.agent.bulk import Bulk, Workbench
from provision.agent.content import Content
from provision.agent.disk import write_all
from provision.agent.downloads.spool import Spool
from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, FILE, LINK, FileSystem, beside, my_groups
from provision.agent.journal import Record
from provision.agent.recorder import outline
from provision.agent.steps import Attrs
from provision.agent.view import group_name, user_name


class Listing(Bulk[Tuple[str, List[Member]]]):
    """Read an archive. `path` is where it is on the target, if it is; `folder` has room for a copy."""

    def __init__(self, content: Content, path: Optional[str], folder: str) -> None:
        self.content, self.path, self.folder = content, path, folder

    def perform(self, bench: Workbench) -> Tuple[str, List[Member]]:
        view = bench.writer.view

        def new_spool() -> Spool:
            return Spool([None if bench.is_preview else self.folder, view.environment.get("TMPDIR"), "/tmp"])

        return read_archive(
            self._in_place(bench) or self._copied(new_spool()), bench.pulse, view.which("zstd"), new_spool
        )

    def _in_place(self, bench: Workbench) -> Optional[IO[bytes]]:
        entry = bench.writer.view.entry(self.path) if self.path else None
        path = bench.writer.view.resolve(self.path or "")
        # In a preview, the disk may hold what an earlier task would have replaced.
        return open(path, "rb") if entry and os.path.exists(path) and os.stat(path).st_ino == entry.inode else None

    def _copied(self, spool: Spool) -> IO[bytes]:
        for chunk in self.content.chunks():
            spool.add(chunk)
        return spool.file


class Unpack(Bulk[None]):
    def __init__(self, dest: str, members: Sequence[Tuple[str, Member]], attrs: Attrs, keep_newer: bool) -> None:
        self.dest, self.members, self.attrs, self.keep_newer = dest, members, attrs, keep_newer

    def perform(self, bench: Workbench) -> None:
        writer = bench.writer
        plan = self._plan(bench)
        if plan.landings:
            self._require_rights()
            lock = os.path.join(writer.view.resolve(self.dest), "unarchive")
            with (
                writer.files.locked(lock)
                if writer.files.may(os.path.dirname(lock), os.W_OK)
                else contextlib.ExitStack()
            ):
                plan = plan if bench.is_preview else self._plan(bench)
                self._land(bench, plan.landings)
        for path, attrs in reversed(plan.adjustments):
            writer.attributes(steps.Attributes(path, attrs, follow=False))

    def _plan(self, bench: Workbench) -> Plan:
        return Plan(bench.writer.view, self.dest, self.members, self.attrs, self.keep_newer)

    def _require_rights(self) -> None:
        if os.geteuid() and self.attrs.uid not in (None, os.geteuid()):
            raise Failure(f"only root can give files to {user_name(self.attrs.uid or 0)}")
        if os.geteuid() and self.attrs.gid not in (None, *my_groups()):
            raise Failure(f"can't give files the group {group_name(self.attrs.gid or 0)}, as this account is no member")

    def _land(self, bench: Workbench, landings: Dict[str, Landing]) -> None:
        files, report = bench.writer.files, bench.writer.report
        roots = [landing for landing in landings.values() if landing.root == landing.path]
        for root in roots:
            bench.writer.admit(root.path)
        diffs = [_diff(bench, root) for root in roots]
        changes = [(landing.path, landing.before, _outline(landing)) for landing in landings.values()]
        if bench.is_preview:
            with bench.writer.recorder.replacing_all(changes):
                _foresee(files, landings)
        else:
            try:
                _clear(bench, roots)
                _stage(bench, landings)
                with bench.writer.recorder.replacing_all(changes):
                    _publish(files, roots)
            finally:
                with bench.pulse.shielded():
                    _clear(bench, roots)
        for root, diff in zip(roots, diffs):
            report.add(
                "update" if root.before else "create", root.path + "/" * (root.member.kind == DIRECTORY), "", diff
            )


def _diff(bench: Workbench, landing: Landing) -> str:
    before, content = landing.before, landing.member.content
    if not before or before.kind != FILE or not content or not bench.writer.files.may(landing.path, os.R_OK):
        return ""
    return bench.writer.report.diff(bench.writer.files.content(landing.path), content, not before.mode & 0o044)


def _outline(landing: Landing) -> Record:
    member = landing.member
    fields = {"sha1": member.content.sha1} if member.content else {"target": member.target} if member.target else {}
    return outline(member.kind, landing.metadata, **fields)


def _foresee(files: FileSystem, landings: Dict[str, Landing]) -> None:
    for path, landing in landings.items():
        if landing.twin:
            files.make_hard_link(path, landing.twin)
        elif landing.member.content:
            files.write_file(path, landing.member.content, landing.metadata)
        elif landing.member.kind == LINK:
            files.make_link(path, landing.member.target, landing.metadata)
        else:
            files.make_directory(path, landing.metadata._replace(mode=0o700 | (landing.metadata.mode or 0)))
    _close_folders(files, [(landing.path, landing) for landing in landings.values()])


def _close_folders(files: FileSystem, placed: List[Tuple[str, Landing]]) -> None:
    for path, landing in reversed(placed):
        if landing.member.kind == DIRECTORY:
            files.set_metadata(path, landing.metadata)


def _staged(landing: Landing) -> str:
    return beside(landing.root, "unpacked") + landing.path[len(landing.root) :]


def _stage(bench: Workbench, landings: Dict[str, Landing]) -> None:
    """New folders stay private until they are full, so nobody can plant a link in them."""
    files = bench.writer.files
    for landing in landings.values():
        bench.pulse.checkpoint(landing.path)
        try:
            if landing.twin:
                os.link(_staged(landings[landing.twin]), _staged(landing), follow_symlinks=False)
            elif landing.member.content:
                _write(_staged(landing), landing.member.content, landing)
            elif landing.member.kind == LINK:
                files.make_link(_staged(landing), landing.member.target, landing.metadata)
            else:
                os.mkdir(_staged(landing), 0o700)
        except OSError as error:
            error.filename = landing.path
            raise
    _close_folders(files, [(_staged(landing), landing) for landing in landings.values()])


def _write(path: str, content: Content, landing: Landing) -> None:
    mode, uid, gid, _, mtime, _ = landing.metadata
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        for chunk in content.chunks():
            write_all(descriptor, chunk)
        if (uid, gid) != (None, None):
            os.fchown(descriptor, -1 if uid is None else uid, -1 if gid is None else gid)
        os.fchmod(descriptor, mode or 0)
        if mtime is not None:
            os.utime(descriptor, ns=(mtime, mtime))
        if landing.before:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _publish(files: FileSystem, roots: List[Landing]) -> None:
    with contextlib.ExitStack() as back:
        for root in roots:
            staged, old = _staged(root), beside(root.path, "replaced")
            if root.before is None:
                files.rename(staged, root.path)
                back.callback(os.rename, root.path, staged)
                continue
            try:
                os.link(root.path, old, follow_symlinks=False)
            except OSError:  # another's file, or a filesystem without hard links
                os.rename(root.path, old)
            back.callback(os.rename, old, root.path)
            os.rename(staged, root.path)
        back.pop_all()


def _clear(bench: Workbench, roots: List[Landing]) -> None:
    files = bench.writer.files
    for root in roots:
        staged = _staged(root)
        for name, entry in bench.writer.view.walk(staged):
            if entry.kind == DIRECTORY and entry.mode & 0o700 != 0o700:
                os.chmod(os.path.join(staged, name), 0o700)
        files.remove_tree(staged)
        if files.entry(root.path):
            files.remove(beside(root.path, "replaced"))
