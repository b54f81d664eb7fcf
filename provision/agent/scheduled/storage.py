"""Tells whether paths on different machines are one folder."""

import contextlib
import hashlib
import os
import re
from typing import Optional

from provision.agent.filesystem import is_within

_NETWORK = re.compile(r"nfs\d?|lustre|gpfs|beegfs|ceph|cifs|smb3|wekafs|panfs|afs|fuse\.(glusterfs|ceph-fuse|sshfs)")


def storage_id(real_path: str, inode: Optional[int], mounts: str = "/proc/self/mountinfo") -> str:
    """Alike for one folder of one network filesystem. A local folder's is its machine's alone, even among clones."""
    kind, source, deepest = "", "", ""
    with contextlib.suppress(OSError, ValueError), open(mounts, "rb") as table:
        for row in map(os.fsdecode, table):
            about, _, rest = row.partition(" - ")
            point = re.sub(r"\\([0-7]{3})", lambda match: chr(int(match.group(1), 8)), about.split(" ")[4])
            if is_within(real_path, point) and len(point) >= len(deepest):
                deepest, (kind, source) = point, rest.split(" ")[:2]
    where = [source] if inode and _NETWORK.fullmatch(kind) else [os.uname().nodename, _boot_id(), real_path]
    return hashlib.sha1(os.fsencode("\0".join([*where, str(inode)]))).hexdigest()[:16]


def _boot_id() -> str:
    with contextlib.suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read()
    return ""
