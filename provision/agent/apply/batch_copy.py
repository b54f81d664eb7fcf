"""Creates the new entries of a copied folder together, which is much faster than locking and writing each."""

import contextlib
import os
from typing import Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.apply.batch_write import BatchEntry, preview_batch, write_batch
from provision.agent.apply.checks import permitted
from provision.agent.apply.writer import Writer, new_mode
from provision.agent.fields import FileTransfer
from provision.agent.filesystem import DIRECTORY, LINK, Metadata, is_within
from provision.agent.sources import Item
from provision.agent.steps import Attrs
from provision.agent.system.login_files import runs_at_login


class NewEntry(NamedTuple):
    path: str
    item: Item
    attrs: Attrs


class BatchCopy(Action[Set[str]]):
    """`entries` are missing paths, each folder followed by its contents. Returns the paths that it created.

    It leaves out those that have just appeared, and those whose folder is not usable.
    """

    def __init__(self, entries: Sequence[NewEntry], transfer: FileTransfer, validate: Optional[str]) -> None:
        self.entries, self.transfer, self.validate = entries, transfer, validate

    def preview(self, context: PreviewContext) -> Set[str]:
        return self._copy(context.writer, lambda batch: preview_batch(context, batch))

    def apply(self, context: StepContext) -> Set[str]:
        return self._copy(context.writer, lambda batch: write_batch(context, batch, True, self.validate))

    def _copy(self, writer: Writer, write: Callable[[Dict[str, BatchEntry]], None]) -> Set[str]:
        created: Dict[str, BatchEntry] = {}
        self.transfer.expect([entry.item.content for entry in self.entries if entry.item.content])
        try:
            for folder, trees in self._by_folder().items():
                real = writer.view.resolve(folder, to_write=True)
                if writer.view.kind(real) != DIRECTORY or not writer.files.may(real, os.W_OK | os.X_OK):
                    continue
                # Another run may create one of them under that file's own lock.
                with contextlib.suppress(FileExistsError), writer.files.locked(os.path.join(real, "landing")):
                    planned = dict(pair for tree in trees for pair in _plan(writer, real, tree))
                    write({entry.path: entry for entry in planned.values()})
                    created.update(planned)
        finally:
            self.transfer.expect([entry.content for entry in created.values() if entry.content])  # for the diffs
            for entry in created.values():
                is_private = not (entry.metadata.mode or 0) & 0o044
                diff = writer.report.diff(None, entry.content, is_private) if entry.content else ""
                verb, detail = ("link", f"-> {entry.target}") if entry.kind == LINK else ("create", "")
                writer.report.add(verb, entry.path + "/" * (entry.kind == DIRECTORY), detail, diff)
        return set(created)

    def _by_folder(self) -> Dict[str, List[List[NewEntry]]]:
        """The new trees in each existing folder."""
        found: Dict[str, List[List[NewEntry]]] = {}
        tree: List[NewEntry] = []
        for entry in self.entries:
            if not (tree and entry.path.startswith(tree[0].path + "/")):
                tree = []
                found.setdefault(os.path.dirname(entry.path), []).append(tree)
            tree.append(entry)
        return found


def _plan(writer: Writer, folder: str, tree: List[NewEntry]) -> Iterator[Tuple[str, BatchEntry]]:
    files, view, top = writer.files, writer.view, tree[0].path
    root = os.path.join(folder, os.path.basename(top))
    if files.entry(root):
        return
    files.tidy(root)
    permitted(files, root, Metadata(None, *tree[0].attrs[1:3]))
    defaults = {is_folder: files.birth_mode(root, is_folder, view.umask) for is_folder in (False, True)}
    may_be_for_login = runs_at_login(view, top) or is_within(view.home, top)
    for path, item, attrs in tree:
        is_folder, is_for_login = item.kind == DIRECTORY, may_be_for_login and runs_at_login(view, path)
        mode = None if item.kind == LINK else new_mode(attrs, defaults[is_folder], is_folder, view.umask, is_for_login)
        real, metadata = root + path[len(top) :], Metadata(mode, attrs.uid, attrs.gid)
        yield path, BatchEntry(real, item.kind, item.content, item.target, None, metadata, root)
