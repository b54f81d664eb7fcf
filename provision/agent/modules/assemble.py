import os
import re
from typing import List

from provision.agent import steps
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.fields import BOOL, BYTES, PATH, default, optional, required
from provision.agent.filesystem import DIRECTORY, FILE, LINK
from provision.agent.journal import claims
from provision.agent.journal.claims import Claimed
from provision.agent.modules._shared.copying import md5_of
from provision.agent.modules._shared.files import WritingModule, describe
from provision.agent.modules._shared.patterns import REGEX
from provision.agent.protocol import Claim
from provision.agent.sources import FILES
from provision.agent.steps import Steps
from provision.agent.view import View

_ESCAPES = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"\\": b"\\"}


class Assemble(WritingModule):
    """Join the files of a folder, in the order of their names, into one file.

    Example:
        - assemble: {src: ~/.ssh/config.d, dest: ~/.ssh/config, mode: "0600"}
    """

    src = required(FILES, "The folder. Folders within it are left out.")
    dest = required(PATH, "The file to write.")
    remote_src = default(BOOL, True, "With false, `src` is on the controller, and looked for in `files/`.")
    decrypt = default(BOOL, True, "Decrypt ansible-vault files on the controller.")
    regexp = optional(REGEX, "Only files whose names contain a match.")
    ignore_hidden = default(BOOL, False, "Leave out names that start with a dot.")
    delimiter = optional(BYTES, "A line to put between the parts.")

    def converge(self, view: View) -> Steps:
        if not self.src.items or self.src.items[0].kind != DIRECTORY:
            raise Failure(f"Source ({self.src.path}) {'is not a directory' if self.src.items else 'does not exist'}")
        if self.remote_src:
            yield Claimed(Claim(claims.PATH, self.src.path))
        contents = self._parts(view)
        self.src.supply.expect(contents)
        parts = [content.read() for content in contents]
        delimiter = re.sub(rb"\\(.)", lambda match: _ESCAPES.get(match.group(1), match.group()), self.delimiter or b"")
        whole = Content.of((delimiter and _ended(delimiter)).join([*map(_ended, parts[:-1]), *parts[-1:]]))
        is_new = view.entry(self.dest, follow=False) is None
        written = yield from self.write(view, steps.File(self.dest, whole, self.attrs, self.options))
        yield Claimed(Claim(claims.FILE, self.dest, digest=whole.sha1, made=is_new))
        result = {"src": self.src.path, "dest": self.dest, "checksum": whole.sha1, "md5sum": md5_of(view, self.dest)}
        backup = {"backup_file": written.backup_file} if written.backup_file else {}
        return {**result, **backup, "msg": "OK", **describe(view, self.dest, follow=True)}

    def _parts(self, view: View) -> List[Content]:
        parts = []
        for item in self.src.items[1:]:
            path = os.path.join(self.src.path, item.name)
            if "/" in item.name or (self.ignore_hidden and item.name.startswith(".")):
                continue
            if self.regexp and not self.regexp.search(os.fsencode(item.name)):
                continue
            # Otherwise the file would grow with each run.
            if self.remote_src and view.resolve(path) == view.resolve(self.dest):
                continue
            if self.remote_src and item.kind == LINK and view.kind(path) == FILE:
                parts.append(view.content(path))
            elif item.content:
                parts.append(item.content)
        return parts


def _ended(data: bytes) -> bytes:
    return data if data.endswith(b"\n") else data + b"\n"
