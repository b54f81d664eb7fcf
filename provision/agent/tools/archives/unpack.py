"""The steps that read and unpack an archive."""

import contextlib
import os
from typing import IO, Iterator, List, Optional, Sequence, Tuple

from provision.agent import steps
from provision.agent.apply.actions import Action, PreviewContext, Read, ReadContext, StepContext
from provision.agent.apply.batch_write import BatchEntry, preview_batch, write_batch
from provision.agent.apply.checks import permitted
from provision.agent.content import Content
from provision.agent.filesystem import DIRECTORY, FILE, Metadata
from provision.agent.steps import Attrs
from provision.agent.system.spool import Spool
from provision.agent.tools.archives.plan import Plan
from provision.agent.tools.archives.reading import Member, read_archive
from provision.agent.view import View


class ReadArchive(Read[Tuple[str, List[Member]]]):
    """Read an archive. `path` is where it is on the target, if it is; `folder` has room for a copy."""

    def __init__(self, content: Content, path: Optional[str], folder: str) -> None:
        self.content, self.path, self.folder = content, path, folder

    def read(self, context: ReadContext) -> Tuple[str, List[Member]]:
        view = context.view

        def new_spool() -> Spool:
            return Spool(context.spool_folders(self.folder))

        file = self._open_in_place(view)
        if file is None:
            spool = new_spool()
            for chunk in self.content.chunks():
                spool.add(chunk)
            file = spool.file
        return read_archive(file, context.heartbeat, view.which("zstd"), new_spool)

    def _open_in_place(self, view: View) -> Optional[IO[bytes]]:
        """None if the file on the disk is not the one that the view shows."""
        entry, path = view.entry(self.path) if self.path else None, view.resolve(self.path or "")
        return open(path, "rb") if entry and os.path.exists(path) and os.stat(path).st_ino == entry.inode else None


class Unpack(Action[None]):
    def __init__(self, dest: str, members: Sequence[Tuple[str, Member]], attrs: Attrs, keep_newer: bool) -> None:
        self.dest, self.members, self.attrs, self.keep_newer = dest, members, attrs, keep_newer

    def preview(self, context: PreviewContext) -> None:
        plan = self._plan(context)
        with self._reporting(context, plan):
            preview_batch(context, plan.entries)

    def apply(self, context: StepContext) -> None:
        plan, folder = self._plan(context), context.view.resolve(self.dest)
        with contextlib.ExitStack() as held:
            if plan.entries:
                if context.files.may(folder, os.W_OK):
                    held.enter_context(context.files.locked(os.path.join(folder, "landing")))
                plan = self._plan(context)
            with self._reporting(context, plan):
                # New files are not synced, as in tar: after a power cut they can be unpacked again.
                write_batch(context, plan.entries, sync_new=False)

    def _plan(self, context: StepContext) -> Plan:
        plan = Plan(context.view, self.dest, self.members, self.attrs, self.keep_newer)
        if plan.entries:
            permitted(context.files, self.dest, Metadata(None, self.attrs.uid, self.attrs.gid), existing=True)
        return plan

    @contextlib.contextmanager
    def _reporting(self, context: StepContext, plan: Plan) -> Iterator[None]:
        """Wraps the writing of the entries and reports them. Then sets the attributes of the unchanged ones."""
        roots = [entry for entry in plan.entries.values() if entry.root == entry.path]
        diffs = [_diff(context, root) for root in roots]
        yield
        for root, diff in zip(roots, diffs):
            verb = "update" if root.before else "create"
            context.report.add(verb, root.path + "/" * (root.kind == DIRECTORY), "", diff)
        for path, attrs in reversed(plan.adjustments):
            context.writer.attributes(steps.Attributes(path, attrs, follow=False))


def _diff(context: StepContext, entry: BatchEntry) -> str:
    before, content = entry.before, entry.content
    if not before or before.kind != FILE or not content or not context.files.may(entry.path, os.R_OK):
        return ""
    return context.report.diff(context.files.content(entry.path), content, not before.mode & 0o044)
