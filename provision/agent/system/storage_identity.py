"""Tells whether paths on different machines are one folder. For two paths on one machine, see same_storage.py."""

import contextlib
import hashlib
import os
import re
from typing import List, NamedTuple, Optional

from provision.agent.system.mounts import MOUNTINFO, mount_of
from provision.agent.system.nfs_cache import NfsCache

# A filesystem in neither list may be of either kind.
_NETWORK = re.compile(r"nfs\d?|lustre|gpfs|beegfs|ceph|cifs|smb3|wekafs|panfs|afs|fuse\.(glusterfs|ceph-fuse|sshfs)")
_LOCAL = ("", "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "overlay", "rootfs")


class StorageIdentity(NamedTuple):
    """A folder as one machine sees it."""

    boot_id: str
    inode: Optional[int]  # None if the folder is missing
    device: int
    kind: str  # of filesystem; empty if there is no mount table
    source: str

    @classmethod
    def of(cls, real_path: str, inode: Optional[int], mounts: str = MOUNTINFO) -> "StorageIdentity":
        mount, boot_id = mount_of(real_path, mounts), kernel_text("/proc/sys/kernel/random/boot_id")
        return cls(boot_id, inode, mount.device, mount.kind, mount.source) if mount else cls(boot_id, inode, 0, "", "")

    @classmethod
    def on_disk(cls, real_path: str) -> "StorageIdentity":
        try:
            inode: Optional[int] = NfsCache().lstat(real_path, always=True).st_ino  # also mounts an idle automount
        except OSError:
            inode = None
        return cls.of(real_path, inode)

    def is_seen_as(self, other: "StorageIdentity") -> bool:
        """Whether the same path leads another node to this folder. It may mount our local disk over the network."""
        is_shared = self.device == other.device if self.boot_id == other.boot_id else other.kind not in _LOCAL
        return is_shared and self.inode is not None and self.inode == other.inode


def storage_id(real_path: str, inode: Optional[int], mounts: str = MOUNTINFO) -> str:
    """Equal ids prove that two folders are one. Jobs store it in the team's status folder, so it must not change."""
    folder = StorageIdentity.of(real_path, inode, mounts)
    is_shared = inode and _NETWORK.fullmatch(folder.kind)
    where = [folder.source] if is_shared else [os.uname().nodename, folder.boot_id, real_path]
    return hashlib.sha1(os.fsencode("\0".join([*where, str(inode)]))).hexdigest()[:16]


def lasting_place(real_path: str) -> List[str]:
    """Unlike `storage_id`, it outlasts a reboot and a restore, but differs between two names of one folder."""
    folder = StorageIdentity.of(real_path, None)
    return [folder.source if _NETWORK.fullmatch(folder.kind) else os.uname().nodename, real_path]


def kernel_text(path: str) -> str:
    """A file in /proc or /sys; empty if there is none."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""
