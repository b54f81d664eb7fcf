"""Changing some lines of a file, and leaving every other byte as it is."""

import os
import re
from typing import Any, Generator, NamedTuple, Optional, Pattern

from provision.agent import steps
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import PATH, FileTransfer, Kind, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.modules._shared.files import WritingModule
from provision.agent.steps import BlockChange, Step
from provision.agent.system.lines import Lines
from provision.agent.view import View


class _Line(Kind[bytes]):
    name = "text"

    def parse(self, value: Any) -> bytes:
        return str(value).encode("utf-8", "surrogateescape")


class _Regex(Kind[Pattern[bytes]]):
    name = "regular expression"

    def parse(self, value: Any) -> bytes:
        pattern = str(value).encode("utf-8", "surrogateescape")
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise BadArgument(f"'{value}' is not a regular expression: {error}") from None
        return pattern

    def load(self, value: Any, view: View, transfer: FileTransfer) -> Pattern[bytes]:
        return re.compile(value)


LINE, REGEX = _Line(), _Regex()


class Edited(NamedTuple):
    message: str
    backup_file: Optional[str]


class EditingModule(WritingModule):
    creates_empty = False  # whether `create` also makes a file that would hold nothing
    block_change: Optional[BlockChange] = None  # what the last `edit` did, if that was to one block between markers

    path = required(PATH, "The file to edit.", aliases=("dest", "destfile", "name"))

    def edit(self, lines: Lines, is_new: bool) -> str:
        """Change `lines`, and return the result's message. Called again if another run got in first."""
        raise NotImplementedError

    def apply(self, view: View, create: bool) -> Generator[Step[Any], Any, Edited]:
        message = ""

        def edit(old: Optional[bytes]) -> Optional[bytes]:
            nonlocal message
            if old is None and not create:
                return None
            lines = Lines(old or b"")
            message = self.edit(lines, old is None)
            return None if old is None and not lines and not self.creates_empty else bytes(lines)

        before, folder = view.entry(self.path), os.path.dirname(self.path)
        if before and before.kind == DIRECTORY:
            raise Failure(f"Path {self.path} is a directory !", rc=256)
        if before is None and view.entry(folder) is None and edit(None) is not None:
            yield steps.Directory(folder)
        written = yield from steps.Edit(self.path, edit, self.attrs, self.options, lambda: self.block_change)
        return Edited(message, written.backup_file)

    def apply_and_tell(self, view: View, create: bool) -> Generator[Step[Any], Any, Edited]:
        """Like `apply`, with a message that also tells of changed attributes."""
        before = view.entry(self.path)
        edited = yield from self.apply(view, create)
        after = view.entry(self.path)
        old = (before.mode, before.uid, before.gid) if before else (0o666 & ~view.umask, os.geteuid(), os.getegid())
        if after is None or self.attrs == steps.AS_IS or old == (after.mode, after.uid, after.gid):
            return edited
        parts = [edited.message, "ownership, perms or SE linux context changed"]
        return edited._replace(message=" and ".join(filter(None, parts)))
