"""Changing part of a file, and leaving every other byte as it is."""

import codecs
import os
from typing import Optional, Sequence

from provision.agent import steps
from provision.agent.failure import Failure
from provision.agent.fields import PATH, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.journal import claims
from provision.agent.journal.claims import Claimed
from provision.agent.modules._shared.files import WritingModule
from provision.agent.protocol import Claim
from provision.agent.steps import BlockChange, Steps
from provision.agent.system.lines import Lines
from provision.agent.view import View


class EditingModule(WritingModule):
    """A subclass implements `edit`, or overrides `edit_bytes`. Either is called again if another run wrote first."""

    creates_empty = False  # whether `create` also makes a file that would be empty
    reports_attributes = True  # whether the message mentions a new mode, owner or group
    message = ""  # what the last edit did
    block_change: Optional[BlockChange] = None  # set if the last edit changed one block between markers
    parts: Sequence[Claim] = ()  # what the last edit wants to be in the file

    path = required(PATH, "The file to edit.", aliases=("dest", "destfile", "name"))

    def edit(self, lines: Lines, is_new: bool) -> str:
        """Change `lines`, and return the result's message."""
        raise NotImplementedError

    def edit_bytes(self, old: Optional[bytes]) -> Optional[bytes]:
        if old is None and not self.values.get("create"):
            return None
        encoding = codecs.lookup(self.values.get("encoding", "utf-8")).name
        lines = Lines(self._recoded(old or b"", encoding, "utf-8"))
        self.message = self.edit(lines, old is None)
        if old is None and not lines and not self.creates_empty:
            return None
        if encoding == "utf-8":
            return bytes(lines)
        self.block_change, self.parts = None, ()  # undo and prune would look for these in UTF-8
        return self._recoded(bytes(lines), "utf-8", encoding) if self.message or old is None else old

    def _recoded(self, data: bytes, source: str, target: str) -> bytes:
        try:
            return data if source == target else data.decode(source).encode(target)
        except UnicodeError as error:
            raise Failure(f"{self.path}: {error}; is `encoding` right?") from None

    def apply(self, view: View) -> Steps:
        """Returns `msg`, and `backup_file` if there is one."""
        before, folder = view.entry(self.path), os.path.dirname(self.path)
        if before and before.kind == DIRECTORY:
            raise Failure(f"Path {self.path} is a directory !", rc=256)
        if before is None and view.entry(folder) is None and self.edit_bytes(None) is not None:
            yield steps.Directory(folder)
        edit = steps.Edit(self.path, self.edit_bytes, self.attrs, self.options, lambda: self.block_change)
        written = yield from self.write(view, edit)
        if self.parts:
            yield Claimed(Claim(claims.EDITED_FILE, self.path, made=before is None), *self.parts)
        after = view.entry(self.path) if self.reports_attributes and self.attrs != steps.AS_IS else None
        old = (before.mode, before.uid, before.gid) if before else (0o666 & ~view.umask, os.geteuid(), os.getegid())
        parts = [self.message]
        if after and old != (after.mode, after.uid, after.gid):
            parts.append("ownership, perms or SE linux context changed")
        backup = {"backup_file": written.backup_file} if written.backup_file else {}
        return {"msg": " and ".join(filter(None, parts)), **backup}
