"""The kernel's table of mounts. Reading it touches no filesystem, so a dead mount can't block it."""

import contextlib
import os
import re
from typing import List, NamedTuple, Optional

from provision.agent.filesystem import is_within

MOUNTINFO = "/proc/self/mountinfo"


class Mount(NamedTuple):
    point: str
    root: str  # the folder of its filesystem that shows at `point`
    device: int
    kind: str
    source: str


def mount_table(table: str = MOUNTINFO) -> List[Mount]:
    """Empty where there is no /proc."""
    mounts = []
    with contextlib.suppress(OSError, ValueError), open(table, "rb") as rows:
        for row in map(os.fsdecode, rows):
            about, _, rest = row.partition(" - ")
            device, root, point = about.split(" ")[2:5]
            kind, source = rest.split(" ")[:2]
            numbers = map(int, device.split(":"))
            mounts.append(Mount(_unescape(point), _unescape(root), os.makedev(*numbers), kind, source))
    return mounts


def _unescape(text: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match.group(1), 8)), text)


def mount_of(real_path: str, table: str = MOUNTINFO) -> Optional[Mount]:
    above = [mount for mount in mount_table(table) if is_within(real_path, mount.point)]
    return max(reversed(above), key=lambda mount: len(mount.point), default=None)


def path_in_filesystem(real_path: str) -> str:
    """Its path from the top of its filesystem, or of its server's, whichever part of that is mounted here."""
    mount = mount_of(real_path)
    if mount is None:
        return real_path
    export = _unescape(mount.source).partition(":/")[2]
    return os.path.normpath("/".join([export, mount.root, real_path[len(mount.point) :]]))
