"""The steps that read and unpack an archive."""

import contextlib
import os
from typing import IO, Dict, List, Optional, Sequence, Tuple

from provision.agent import steps
from provision.agent.apply.actions import Bulk, Workbench
from provision.agent.apply.batch_write import Landing, land
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, FILE, my_groups
from provision.agent.steps import Attrs
from provision.agent.system.spool import Spool
from provision.agent.tools.archives.plan import Plan
from provision.agent.tools.archives.reading import Member, read_archive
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
            lock = os.path.join(writer.view.resolve(self.dest), "landing")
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
        roots = [landing for landing in landings.values() if landing.root == landing.path]
        diffs = [_diff(bench, root) for root in roots]
        land(bench, landings, sync_new=False)  # as tar does: the archive is still there after a power cut
        for root, diff in zip(roots, diffs):
            verb = "update" if root.before else "create"
            bench.writer.report.add(verb, root.path + "/" * (root.kind == DIRECTORY), "", diff)


def _diff(bench: Workbench, landing: Landing) -> str:
    before, content = landing.before, landing.content
    if not before or before.kind != FILE or not content or not bench.writer.files.may(landing.path, os.R_OK):
        return ""
    return bench.writer.report.diff(bench.writer.files.content(landing.path), content, not before.mode & 0o044)
