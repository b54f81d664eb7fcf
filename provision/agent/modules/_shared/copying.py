"""Putting one file in its place, for copy and template."""

import os
from typing import Any, Optional

from provision.agent import steps
from provision.agent.failure import Failure
from provision.agent.fields import BOOL, MODE, PATH, FileTransfer, Kind, default, optional, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.journal import claims
from provision.agent.journal.claims import Claimed
from provision.agent.modes import Mode
from provision.agent.modules._shared.files import WritingModule, describe
from provision.agent.protocol import Claim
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


class CopyingModule(WritingModule):
    dest = required(PATH, "Where the file goes. If this is a folder or ends in a slash, it goes inside.")
    force = default(BOOL, True, "Replace a file that differs. With false, only a missing file is written.")
    mode = optional(_ModeOrPreserve(), 'Permissions: such as "0644" or u=rw,g+r, or `preserve` for those of `src`.')

    @property
    def can_be_pruned(self) -> bool:
        return True

    def attrs_of(self, item: Item) -> Attrs:
        return self.attrs._replace(mode=Mode(item.mode)) if self.mode is _PRESERVE else self.attrs

    def put(self, view: View, item: Item, source: Optional[str], folder_mode: Optional[Mode] = None) -> Steps:
        """`source` is the path that the file came from, if it has one."""
        content, dest = item.content, self.dest
        assert content
        if dest.endswith("/") or view.kind(dest, self.follow) == DIRECTORY:
            if source is None:
                raise Failure("can not use content with a dir as dest")
            if view.kind(dest) != DIRECTORY:
                yield steps.Directory(dest, Attrs(folder_mode, self.owner, self.group))
            dest = os.path.join(dest, os.path.basename(source))
        result = {"dest": dest, "src": source}
        is_new, kind = view.entry(dest, follow=False) is None, claims.FILE if self.can_be_pruned else claims.PATH
        if not self.force and view.entry(dest, self.follow):
            yield Claimed(Claim(kind, dest))
            return result
        folder = os.path.dirname(view.resolve(dest, self.follow))
        if view.entry(folder) is None:
            raise Failure(f"Destination directory {folder} does not exist", checksum=content.sha1)
        written = yield from steps.File(dest, content, self.attrs_of(item), self.options)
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
