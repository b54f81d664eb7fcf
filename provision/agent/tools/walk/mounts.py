"""Whether a worker on another node sees the very folders that we do: each node has a /tmp of its own."""

import os
from typing import Any, List, NamedTuple, Optional, Sequence

from provision.agent.system.mounts import mount_table
from provision.agent.system.nfs_cache import NfsCache
from provision.agent.tools.walk.folders import Root
from provision.agent.tools.walk.limits import kernel_text

_OWN_DISKS = ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "overlay", "rootfs")


class RootIdentity(NamedTuple):
    boot: str  # tells kernels apart
    device: int
    inode: int
    is_own_disk: bool


def sightings(roots: Sequence[Root]) -> List[RootIdentity]:
    tops = [_opened(root.path) for root in roots]  # first, so that an automount is in the table
    boot = kernel_text("/proc/sys/kernel/random/boot_id")
    # A btrfs subvolume's device is in no mount's line, so an unknown one counts as our own.
    shared = {mount.device for mount in mount_table() if mount.kind not in _OWN_DISKS}
    return [
        RootIdentity(boot, top.st_dev, top.st_ino, top.st_dev not in shared) if top else RootIdentity(boot, 0, 0, True)
        for top in tops
    ]


def _opened(root: str) -> Optional[os.stat_result]:
    try:
        return NfsCache().lstat(root, always=True)
    except OSError:
        return None


def is_same(ours: Sequence[Any], theirs: RootIdentity) -> bool:
    """Ours may be on a disk of our own, which they mount over the network."""
    here = RootIdentity(*ours)
    is_same_storage = here.device == theirs.device if here.boot == theirs.boot else not theirs.is_own_disk
    return is_same_storage and here.inode == theirs.inode
