"""Overwriting a file that can't be replaced: one in a read-only folder, or one that is a mount, as in a container."""

import errno
import os
import tempfile
import time
from typing import Optional, Union

from provision.agent import steps
from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.filesystem import FILE, Metadata, os_error
from provision.agent.modes import Mode
from provision.agent.steps import StepGenerator, Written
from provision.agent.view import View


def replace_or_overwrite(view: View, step: Union[steps.File, steps.Edit]) -> StepGenerator[Written]:
    try:
        return (yield from step)
    except (Failure, OSError) as error:
        path = view.resolve(step.path, step.options.follow, to_write=True)
        old = view.entry(path, follow=False)
        is_mount = isinstance(error, OSError) and error.errno == errno.EBUSY
        if old is None or old.kind != FILE or (view.may(os.path.dirname(path), os.W_OK) and not is_mount):
            raise
    if not view.may(path, os.W_OK):
        raise os_error(errno.EACCES, path)
    before = view.content(path).read()
    # In memory, so that a source which fails half way leaves the file whole.
    after = step.content.read() if isinstance(step, steps.File) else step.edit(before)
    if after is None or after == before:
        return Written((yield from steps.Attributes(path, step.attrs)), False)
    backup = None
    if step.options.backup:
        backup = f"{path}.{os.getpid()}.{time.strftime('%Y-%m-%d@%H:%M:%S')}~"
        yield steps.File(backup, Content.of(before), steps.Attrs(Mode(old.mode)), steps.WriteOptions(follow=False))
    yield _Overwrite(path, after, step.options.validate, is_private=not old.mode & 0o044)
    yield steps.Attributes(path, step.attrs)
    return Written(True, True, backup)


class _Overwrite(Action[None]):
    def __init__(self, path: str, data: bytes, validate: Optional[str], is_private: bool) -> None:
        self._path, self._data, self._validate, self._is_private = path, data, validate, is_private

    def preview(self, context: PreviewContext) -> None:
        old, diff = context.files.entry(self._path), self._diff(context)
        assert old
        context.files.write_file(self._path, Content.of(self._data), Metadata(old.mode, old.uid, old.gid))
        context.report.add("update", self._path, "in place", diff)

    def apply(self, context: StepContext) -> None:
        if self._validate:
            with tempfile.NamedTemporaryFile() as staged:
                staged.write(self._data)
                staged.flush()
                context.writer.validate(self._validate, staged.name)
        diff = self._diff(context)
        context.writer.before_change(self._path)
        with open(os.open(self._path, os.O_WRONLY | os.O_NOFOLLOW), "wb") as file:
            context.recorder.running(f"overwrite {self._path} in place")
            file.write(self._data)
            file.truncate()
            os.fsync(file.fileno())
        context.report.add("update", self._path, "in place", diff)

    def _diff(self, context: StepContext) -> str:
        return context.report.diff(context.files.content(self._path), Content.of(self._data), self._is_private)
