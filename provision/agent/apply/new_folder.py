"""Letting a tool fill a new folder, which is removed again if the tool fails.

An env can't be built under another name and moved, since its files hold its path. So it is built in place, and a
marker beside it says that it isn't finished. That also tells the next run what a killed one left.
"""

import contextlib
import os
import time
from typing import ContextManager, Iterator

from provision.agent import steps
from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.apply.checks import refuse_home
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, Metadata, beside
from provision.agent.steps import StepGenerator
from provision.agent.view import View


def is_unfinished(view: View, path: str) -> bool:
    return view.entry(beside(view.resolve(path), "unfinished"), follow=False) is not None


def lock_new_folder(view: View, path: str) -> StepGenerator[None]:
    """Make the parent of `path`, and wait for any other run that is filling it. Look again afterwards."""
    link = view.entry(path, follow=False)
    if link and view.entry(path) is None:
        raise Failure(f"{path} is a link to {link.target}, which does not exist; is that storage mounted?")
    parent = os.path.dirname(view.resolve(path, to_write=True))
    if view.kind(parent) != DIRECTORY:
        yield steps.Directory(os.path.dirname(path.rstrip("/")))
    if view.entry(path) is None or view.may(parent, os.W_OK):
        yield steps.Exclusive(path, follow=True)


def require_empty(view: View, path: str, what: str) -> None:
    if view.entry(path) and not is_unfinished(view, path) and (view.kind(path) != DIRECTORY or view.names(path)):
        raise Failure(f"{path} exists and is not {what}; move it away, or choose another path")


class NewFolder(Action[ContextManager[None]]):
    """`with (yield from NewFolder(path)):` around the steps that fill `path`. `lock_new_folder` comes first."""

    def __init__(self, path: str) -> None:
        self.path = path

    @contextlib.contextmanager
    def preview(self, context: PreviewContext) -> Iterator[None]:
        yield

    @contextlib.contextmanager
    def apply(self, context: StepContext) -> Iterator[None]:
        files, path = context.files, context.writer.locate(self.path, follow=True)
        marker = beside(path, "unfinished")
        files.expire()
        if files.entry(marker) and files.entry(path) and files.names(path):
            refuse_home(files, context.view, path, "move")
            aside = f"{path}.unfinished-{time.strftime('%Y%m%d-%H%M%S')}"
            files.rename(path, aside)  # someone may have worked in it since
            context.report.warnings.append(
                f"an earlier run left {path} unfinished; it was moved to {aside}, which you can delete"
            )
        existed = files.entry(path)
        # A failure empties the folder, so check again now that we hold the lock.
        if existed and (existed.kind != DIRECTORY or files.names(path)):
            raise Failure(f"{self.path} was filled by someone else just now; run again, or choose another path")
        with contextlib.suppress(FileExistsError, PermissionError):
            os.close(os.open(marker, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666))
        try:
            yield
        except BaseException:
            # Where something has to stay, so does the marker, and the next run sets the folder aside.
            with context.heartbeat.shielded(), contextlib.suppress(Failure, OSError):
                files.expire()
                names = files.names(path) if existed and files.entry(path) else []
                for leftover in [os.path.join(path, name) for name in names] if existed else [path]:
                    files.remove_tree(leftover, keep=lambda name, entry: entry.uid != os.geteuid())
                if not (files.entry(path) and files.names(path)):
                    files.remove(marker)
            raise
        files.remove(marker)


class ScratchFile(Action[ContextManager[str]]):
    """`with (yield from ScratchFile(path, content)) as path:` for a private file that a tool must read by name."""

    def __init__(self, path: str, content: Content) -> None:
        self.path, self.content = path, content

    @contextlib.contextmanager
    def preview(self, context: PreviewContext) -> Iterator[str]:
        yield self.path

    @contextlib.contextmanager
    def apply(self, context: StepContext) -> Iterator[str]:
        context.files.write_file(self.path, self.content, Metadata(mode=0o600))
        try:
            yield self.path
        finally:
            context.files.remove(self.path)
