import contextlib
import grp
import os
import pwd
import re
import stat
from typing import Any, ClassVar, Dict, Mapping, Optional

from provision.agent.failure import Failure
from provision.agent.fields import BOOL, Choice, PathText, default, required
from provision.agent.filesystem import DIRECTORY, FILE, LINK, Entry
from provision.agent.module import Module
from provision.agent.modules._shared.copying import md5_of
from provision.agent.modules._shared.file_flags import read_flags
from provision.agent.protocol import Result
from provision.agent.steps import Run, StepGenerator, Steps
from provision.agent.view import View

ALGORITHMS = Choice("md5", "sha1", "sha224", "sha256", "sha384", "sha512")

_FORMATS = {
    stat.S_IFDIR: ("isdir", "directory"),
    stat.S_IFCHR: ("ischr", "chardevice"),
    stat.S_IFBLK: ("isblk", "blockdevice"),
    stat.S_IFREG: ("isreg", "x-empty"),
    stat.S_IFIFO: ("isfifo", "fifo"),
    stat.S_IFLNK: ("islnk", "symlink"),
    stat.S_IFSOCK: ("issock", "socket"),
}
_BITS = ("xoth", "woth", "roth", "xgrp", "wgrp", "rgrp", "xusr", "wusr", "rusr", None, "isgid", "isuid")
_ACCESS = {"readable": os.R_OK, "writeable": os.W_OK, "executable": os.X_OK}
_FLAGS = {
    "A": "noatime",
    "a": "append",
    "c": "compressed",
    "C": "nocow",
    "d": "nodump",
    "D": "dirsync",
    "e": "extents",
    "E": "encrypted",
    "h": "blocksize",
    "i": "immutable",
    "I": "indexed",
    "j": "journalled",
    "N": "inline",
    "s": "zero",
    "S": "synchronous",
    "t": "notail",
    "T": "blockroot",
    "u": "undelete",
}


class _PathOrEmpty(PathText):
    def parse(self, value: Any) -> str:
        return "" if value == "" else super().parse(value)


PATH_OR_EMPTY = _PathOrEmpty()


class Stat(Module):
    """Look at a path. The result's `stat` has `exists`, and then `isdir`, `islnk`, `mode`, `checksum` and more.

    Example:
        - stat: {path: ~/.conda}
          register: conda
    """

    unsupported: ClassVar[Mapping[str, str]] = {"get_selinux_context": "run `stat -c %C` in a command task"}

    path = required(PATH_OR_EMPTY, "What to look at. An empty path does not exist.", aliases=("dest", "name"))
    follow = default(BOOL, False, "Look at what a link points to.")
    get_checksum = default(BOOL, True, "Give a file's `checksum`, which reads all of it.")
    checksum_algorithm = default(ALGORITHMS, "sha1", "The checksum's algorithm.", aliases=("checksum", "checksum_algo"))
    get_mime = default(
        BOOL, True, "Give `mimetype` and `charset`, from `file`.", aliases=("mime", "mime_type", "mime-type")
    )
    get_attributes = default(BOOL, True, "Give `attributes`, from `lsattr`.", aliases=("attr", "attributes"))
    get_md5 = default(BOOL, False, "Also give `md5`, as Ansible did before 2.16.")

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Dict[str, Any]:
        is_null = "path" in given and given["path"] is None and not {"dest", "name"} & set(given)
        return super().parse({**given, "path": ""} if is_null else given)

    def run(self, view: View) -> Steps:
        names_folder = self.path.endswith(("/", "/."))  # also through a link
        entry = view.entry(self.path, self.follow or names_folder) if self.path else None
        if entry is None or (names_folder and entry.kind != DIRECTORY):
            return {"stat": {"exists": False}}
        found = {"exists": True, "path": self.path, **fields_of(entry), **dict.fromkeys(_ACCESS, False)}
        if entry.kind == LINK:
            found.update(lnk_target=entry.target, lnk_source=view.resolve(self.path, follow=False))
        # A link may loop, or lead through a folder that we can't enter.
        with contextlib.suppress(OSError):
            found.update({"lnk_source": view.resolve(self.path)} if entry.kind == LINK else {})
            found.update({name: view.may(self.path, access) for name, access in _ACCESS.items()})
        if self.get_checksum and entry.kind == FILE and found["readable"]:
            try:
                found["checksum"] = view.content(self.path).digest(self.checksum_algorithm)
            except ValueError:
                raise Failure(f"this system does not allow {self.checksum_algorithm}; use sha256") from None
        if self.get_md5 and entry.kind == FILE and found["readable"]:
            found["md5"] = md5_of(view, self.path)
        if self.get_mime:
            found["mimetype"], found["charset"] = yield from self._mime(view, entry, bool(found["readable"]))
        if self.get_attributes:
            found.update((yield from self._attributes(view, entry)))
        return {"stat": found}

    def _mime(self, view: View, entry: Entry, readable: bool) -> StepGenerator[Any]:
        if entry.kind != FILE or not entry.size:
            return f"inode/{_FORMATS[entry.format][1]}", "binary"
        # On stdin, since in check mode the file may not be on the disk.
        start = next(view.content(self.path).chunks(), b"") if readable and view.which("file") else b""
        output = (yield from _output_of(view, "file", "--brief", "--mime", "-", stdin=start)) if start else ""
        match = re.match(r"(\S+); charset=(\S+)", output)
        return match.groups() if match else ("unknown", "unknown")

    def _attributes(self, view: View, entry: Entry) -> StepGenerator[Result]:
        version, flags = (yield from read_flags(view, self.path)) if entry.kind in (FILE, DIRECTORY) else (None, "")
        return {"version": version, "attr_flags": flags, "attributes": [_FLAGS[f] for f in flags if f in _FLAGS]}


def _output_of(view: View, name: str, *arguments: str, stdin: Optional[bytes] = None) -> StepGenerator[str]:
    """What a program prints, or nothing if it is missing or fails."""
    program = view.which(name)
    ran = (yield from Run([program, *arguments], "/", stdin, reads=True)) if program else None
    return os.fsdecode(ran.stdout) if ran and not ran.rc else ""


def fields_of(entry: Entry) -> Result:
    found: Result = {"mode": f"{entry.mode:04o}", "uid": entry.uid, "gid": entry.gid, "size": entry.size}
    found.update(inode=entry.inode, dev=entry.device, nlink=entry.links)
    found.update(blocks=entry.blocks, block_size=entry.block_size, device_type=entry.device_type)
    found.update(atime=entry.atime_ns / 10**9, mtime=entry.mtime_ns / 10**9, ctime=entry.ctime_ns / 10**9)
    found.update({name: entry.format == format_ for format_, (name, _) in _FORMATS.items()})
    found.update({name: bool(entry.mode >> bit & 1) for bit, name in enumerate(_BITS) if name})
    with contextlib.suppress(KeyError):
        found["pw_name"] = pwd.getpwuid(entry.uid).pw_name
    with contextlib.suppress(KeyError):
        found["gr_name"] = grp.getgrgid(entry.gid).gr_name
    return found
