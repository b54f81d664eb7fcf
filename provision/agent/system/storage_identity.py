"""Tells whether paths on different machines are one folder."""

import contextlib
import hashlib
import os
import re
from typing import Optional

from provision.agent.system.mounts import MOUNTINFO, mount_of

_NETWORK = re.compile(r"nfs\d?|lustre|gpfs|beegfs|ceph|cifs|smb3|wekafs|panfs|afs|fuse\.(glusterfs|ceph-fuse|sshfs)")


def storage_id(real_path: str, inode: Optional[int], mounts: str = MOUNTINFO) -> str:
    """Alike for one folder of one network filesystem. A local folder's is its machine's alone, even among clones."""
    mount = mount_of(real_path, mounts)
    is_shared = inode and mount and _NETWORK.fullmatch(mount.kind)
    where = [mount.source] if mount and is_shared else [os.uname().nodename, _boot_id(), real_path]
    return hashlib.sha1(os.fsencode("\0".join([*where, str(inode)]))).hexdigest()[:16]


def _boot_id() -> str:
    with contextlib.suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read()
    return ""
