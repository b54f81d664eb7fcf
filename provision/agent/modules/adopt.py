import itertools
import os
from typing import Generator, Optional

from provision.agent import steps
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.fields import PATH, TEXT, Choice, default, required
from provision.agent.filesystem import DIRECTORY, FILE, LINK, beside, is_within, under
from provision.agent.module import Module
from provision.agent.steps import Notice, StepGenerator, Steps
from provision.agent.system.trees import first_clash, first_difference
from provision.agent.view import View

_HASHED_BYTES = 64 * 1024


class Adopt(Module):
    """Move a file or folder to shared storage, and leave a link in its place.

    If only `to` exists, the link is made. If neither exists, nothing happens. If both exist, identical copies are
    merged, and an empty folder is replaced. With `on_conflict: fail`, two folders are also merged if every name that
    both hold has the same content, unless more people can access `to` than `path`.

    In the result, `moved` says whether `path` was moved. After a conflict, `kept` is the path of the copy that was set
    aside. If a conflict fails the task, `conflict` says where the copies differ.

    Example:
        - adopt: {path: ~/.conda, to: $WORK/.conda}
        - adopt: {path: ~/.vimrc, to: ~/Backups/.vimrc, on_conflict: keep_shared}
    """

    path = required(PATH, "What to move, and where the link will be.")
    to = required(PATH, "The full destination. Its folder must exist.")
    on_conflict = default(
        Choice("fail", "keep_shared", "keep_local"),
        "fail",
        "Which copy to use if both exist and differ. The other copy is set aside, next to `to`.",
    )
    conflict_advice = default(
        TEXT,
        "Merge them, or set on_conflict to keep_shared or keep_local",
        "The advice at the end of the error about a conflict. A role can name its own variable here.",
    )

    def run(self, view: View) -> Steps:
        path, to = view.resolve(self.path, follow=False), view.resolve(self.to)
        result = {"path": self.path, "to": self.to, "moved": False, "kept": None}
        if path == view.resolve(self.to, follow=False):
            return result  # a folder above it is linked there already
        if self._local(view, path):
            if (view.leads_through(self.to, path) and not view.is_same(path, to)) or is_within(path, to):
                raise Failure(f"can't move {self.path} to {self.to}: one lies within the other")
            if view.kind(os.path.dirname(to)) != DIRECTORY:
                raise Failure(
                    f"can't move {self.path}: the folder {os.path.dirname(to)} does not exist; "
                    "if its storage is mounted, make that folder first"
                )
            yield steps.Exclusive(self.to, follow=True)
        local = self._local(view, path)
        if local:
            yield steps.Apart(local, to)
            return {**result, "moved": True, "kept": (yield from self._move(view, local, to))}
        if view.kind(path, follow=False) == LINK and view.resolve(path) != to:
            if view.leads_through(self.to, path):
                raise Failure(f"can't link {self.path} to {self.to}: one lies within the other")
            return {**result, "kept": (yield from self._relink(view, view.resolve(path), to))}
        if view.entry(to):
            if view.entry(os.path.dirname(path)) is None:
                yield steps.Directory(os.path.dirname(self.path.rstrip("/")))
            yield steps.Adopted(self.path, self.to)
        elif view.entry(path, follow=False):
            yield Notice(f"{self.path} links to {self.to}, which does not exist; is that storage mounted?")
        return result

    def _local(self, view: View, path: str) -> Optional[str]:
        """Where the data to move is. A run that was killed may have left it under a hidden name."""
        name = path if view.entry(path, follow=False) else beside(path, "old")
        return None if view.kind(name, follow=False) in (None, LINK) else name

    def _move(self, view: View, local: str, to: str) -> StepGenerator[Optional[str]]:
        compare = first_clash if self.on_conflict == "fail" else first_difference
        difference = compare(view, local, to) if view.entry(to) else None
        are_folders = view.kind(local) == view.kind(to) == DIRECTORY
        # An empty folder has nothing to lose, so it is replaced.
        if difference is None or (are_folders and not (view.names(local) and view.names(to))):
            yield steps.Adopted(self.path, self.to)
            return None
        if self.on_conflict == "fail":
            conflict = f"{self.path} and {self.to} differ, first at {difference}"
            raise Failure(f"{conflict}; both were left as they are. {self.conflict_advice}", conflict=conflict)
        if self.on_conflict == "keep_shared":
            # Each machine gets its own name, or another machine's undo would remove this copy.
            kept = _kept_name(view, local, to, owner=f"{os.uname().nodename}:{view.resolve(self.path, follow=False)}")
            yield steps.Adopted(self.path, self.to, aside=kept)
        else:
            kept = _kept_name(view, to, to)
            yield steps.Adopted(self.path, self.to, displaced=kept)
        loser = "local" if self.on_conflict == "keep_shared" else "shared"
        yield Notice(f"{self.path} and {self.to} differed; the {loser} copy is kept as {kept}")
        return kept

    def _relink(self, view: View, other: str, to: str) -> StepGenerator[Optional[str]]:
        """`path` is a link already, to `other`, which is not ours to move."""
        both = view.entry(other) and view.entry(to)
        if both and first_difference(view, other, to) is None:
            yield steps.Adopted(self.path, self.to)
            return None
        if self.on_conflict == "fail":
            raise Failure(
                f"{self.path} is a link to {other}, not to {self.to}; "
                "remove the link, or set on_conflict to keep_shared or keep_local"
            )
        if self.on_conflict == "keep_local" or view.entry(to) is None:
            yield Notice(f"{self.path} stays a link to {other}")
            return None
        yield steps.Adopted(self.path, self.to)
        yield Notice(f"{self.path} was a link to {other}, which is left as it is")
        return other if both else None


def _kept_name(view: View, loser: str, to: str, owner: str = "") -> str:
    """The name depends on the contents, so that a preview, a rerun and other machines compute the same one."""

    def summary() -> Generator[bytes, None, None]:
        yield os.fsencode(owner)
        for name, entry in view.walk(loser):
            is_file = entry.kind == FILE
            yield os.fsencode(f"{name}\0{entry.kind}\0{entry.target}\0{entry.size if is_file else 0}\0")
            if is_file and entry.size <= _HASHED_BYTES and view.may(under(loser, name), os.R_OK):
                yield view.content(under(loser, name)).read()

    stem = f"{to}.kept-{Content(0, summary).sha1[:8]}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(
        name
        for name in names
        if view.entry(name, follow=False) is None or (owner and first_difference(view, loser, name) is None)
    )
