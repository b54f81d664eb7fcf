"""Putting one file in its place, for copy and template."""

import os
from typing import Any, ClassVar, Optional, Sequence, Union

from provision.agent import steps
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, MODE, PATH, TEXT, FileTransfer, Kind, default, optional, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.journal import claims
from provision.agent.journal.claims import Claimed
from provision.agent.modes import Mode
from provision.agent.modules._shared.files import WritingModule, describe
from provision.agent.protocol import Claim, Result
from provision.agent.sources import Item
from provision.agent.steps import Attrs, Steps
from provision.agent.view import View

# md5sum reads the file a second time, which in check mode would fetch the whole source.
MAX_MD5_BYTES = 4 * 1024 * 1024

_PRESERVE = Mode(0)


class _ModeOrPreserve(Kind[Mode]):
    name = "mode"

    def parse(self, value: Any) -> Any:
        return value if value == "preserve" else MODE.parse(value)

    def load(self, value: Any, view: View, transfer: FileTransfer) -> Mode:
        return _PRESERVE if value == "preserve" else Mode(value)


class _FolderMode(Kind[Union[Mode, str]]):
    """A mode, or why it is none. That matters only to a task that makes a folder."""

    name = "mode"

    def parse(self, value: Any) -> Any:
        try:
            return {"mode": MODE.parse(value)}
        except BadArgument as error:
            return {"error": error.message}

    def load(self, value: Any, view: View, transfer: FileTransfer) -> Union[Mode, str]:
        return value.get("error") or Mode(value["mode"])


class CopyingModule(WritingModule):
    may_be_empty: ClassVar[Sequence[str]] = (*WritingModule.may_be_empty, "src", "directory_mode")

    dest = required(PATH, "Where the file goes. If this is a folder or ends in a slash, it goes inside.")
    force = default(BOOL, True, "Replace a file that differs. With false, only a missing file is written.")
    mode = optional(_ModeOrPreserve(), 'Permissions: such as "0644" or u=rw,g+r, or `preserve` for those of `src`.')
    directory_mode = optional(_FolderMode(), "Permissions of the folders that are made.")
    checksum = optional(TEXT, "The SHA-1 that the source must have.")

    _source_sha1: Optional[str] = None

    @property
    def folder_mode(self) -> Optional[Mode]:
        if isinstance(self.directory_mode, str):
            raise Failure(f"directory_mode: {self.directory_mode}")
        return self.directory_mode

    def failure_fields(self, view: View) -> Result:
        return {**super().failure_fields(view), "checksum": self._source_sha1}

    @property
    def can_be_pruned(self) -> bool:
        return True

    def attrs_of(self, item: Item) -> Attrs:
        return self.attrs._replace(mode=Mode(item.mode)) if self.mode is _PRESERVE else self.attrs

    def put(self, view: View, item: Item, source: Optional[str]) -> Steps:
        """`source` is the path that the file came from, if it has one."""
        content, dest = item.content, self.dest
        assert content
        self._source_sha1 = content.sha1
        if self.checksum and content.sha1 != self.checksum.lower():
            message = "Copied file does not match the expected checksum. Transfer failed."
            raise Failure(message, expected_checksum=self.checksum)
        if dest.endswith("/") or view.kind(dest, self.follow) == DIRECTORY:
            if source is None:
                raise Failure("can not use content with a dir as dest")
            if view.kind(dest) != DIRECTORY:
                yield steps.Directory(dest, Attrs(self.folder_mode, self.owner, self.group))
            dest = os.path.join(dest, os.path.basename(source))
        result = {"dest": dest, "src": source}
        is_new, kind = view.entry(dest, follow=False) is None, claims.FILE if self.can_be_pruned else claims.PATH
        if not self.force and view.entry(dest, self.follow):
            yield Claimed(Claim(kind, dest))
            return result
        folder = os.path.dirname(view.resolve(dest, self.follow))
        if view.entry(folder) is None:
            raise Failure(f"Destination directory {folder} does not exist")
        written = yield from self.write(view, steps.File(dest, content, self.attrs_of(item), self.options))
        yield Claimed(Claim(kind, dest, digest=content.sha1, made=is_new))
        if written.content_changed:
            result["md5sum"] = md5_of(view, dest) if content.size <= MAX_MD5_BYTES else None
        else:
            result["path"] = dest
        if written.backup_file:
            result["backup_file"] = written.backup_file
        return {**result, "checksum": content.sha1, **describe(view, dest, follow=True)}


def md5_of(view: View, path: str) -> Optional[str]:
    try:
        return view.content(path).digest("md5")
    except (ValueError, PermissionError):  # FIPS mode has no MD5
        return None
