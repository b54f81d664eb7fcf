"""The quick way for the new entries of a copied folder: they land together, and not each under a lock of its own."""

import contextlib
import os
from typing import Dict, List, NamedTuple, Sequence, Set, Tuple

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.apply.batch_write import BatchEntry, write_batch
from provision.agent.apply.checks import permitted
from provision.agent.apply.writer import Writer
from provision.agent.filesystem import DIRECTORY, LINK, Metadata
from provision.agent.sources import Item
from provision.agent.steps import Attrs
from provision.agent.system.login_files import runs_at_login


class NewEntry(NamedTuple):
    path: str
    item: Item
    attrs: Attrs


class BatchCopy(Action[Set[str]]):
    """Gives the paths that it made. What it leaves, for any reason, the caller asks for one by one.

    `entries` are missing paths, each folder followed by its contents.
    """

    def __init__(self, entries: Sequence[NewEntry]) -> None:
        self.entries = entries

    def preview(self, context: PreviewContext) -> Set[str]:
        return set()

    def apply(self, context: StepContext) -> Set[str]:
        writer, made = context.writer, set()
        for folder, trees in {} if writer.report.wants_diff else self._by_folder().items():
            real = writer.view.resolve(folder, to_write=True)
            if writer.view.kind(real) != DIRECTORY or not writer.files.may(real, os.W_OK | os.X_OK):
                continue
            # Another run may make one of them under that file's own lock.
            with contextlib.suppress(FileExistsError), writer.files.locked(os.path.join(real, "landing")):
                planned = [pair for tree in trees for pair in _planned(writer, real, tree)]
                write_batch(context, {entry.path: entry for _, entry in planned}, sync_new=True)
                for path, entry in planned:
                    made.add(path)
                    if entry.kind == LINK:
                        writer.report.add("link", entry.path, f"-> {entry.target}")
                    else:
                        writer.report.add("create", entry.path + "/" * (entry.kind == DIRECTORY))
        return made

    def _by_folder(self) -> Dict[str, List[List[NewEntry]]]:
        """The trees that arrive in each folder that exists."""
        found: Dict[str, List[List[NewEntry]]] = {}
        tree: List[NewEntry] = []
        for entry in self.entries:
            if not (tree and entry.path.startswith(tree[0].path + "/")):
                tree = []
                found.setdefault(os.path.dirname(entry.path), []).append(tree)
            tree.append(entry)
        return found


def _planned(writer: Writer, folder: str, tree: List[NewEntry]) -> List[Tuple[str, BatchEntry]]:
    top = tree[0].path
    root = os.path.join(folder, os.path.basename(top))
    if writer.files.entry(root) or runs_at_login(writer.view, top):
        return []
    writer.files.tidy(root)
    permitted(writer.files, root, Metadata(None, *tree[0].attrs[1:3]))
    umask = writer.view.umask
    default_mode = {is_folder: writer.files.birth_mode(root, is_folder, umask) for is_folder in (False, True)}
    planned = []
    for path, item, attrs in tree:
        is_folder = item.kind == DIRECTORY
        mode = attrs.mode.apply(default_mode[is_folder], is_folder, umask) if attrs.mode else default_mode[is_folder]
        metadata = Metadata(None if item.kind == LINK else mode, attrs.uid, attrs.gid)
        real = root + path[len(top) :]
        planned.append((path, BatchEntry(real, item.kind, item.content, item.target, None, metadata, root)))
    return planned
