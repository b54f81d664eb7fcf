"""Whether a worker on another node sees the very folders that we do: each node has a /tmp of its own."""

import os
from typing import Any, List, NamedTuple, Sequence

from provision.agent.walk.folders import Root
from provision.agent.walk.limits import kernel_text

_OWN_DISKS = ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "overlay", "rootfs")


class Sighting(NamedTuple):
    boot: str  # tells kernels apart
    device: int
    inode: int
    is_own_disk: bool


def sightings(roots: Sequence[Root]) -> List[Sighting]:
    boot = kernel_text("/proc/sys/kernel/random/boot_id")
    mounts = [line.split(" ") for line in kernel_text("/proc/self/mountinfo").split("\n") if line]
    own = {fields[2] for fields in mounts if fields[fields.index("-", 6) + 1] in _OWN_DISKS}
    known = {fields[2] for fields in mounts}
    seen = []
    for root in roots:
        try:
            found = os.stat(root.path)
        except OSError:
            seen.append(Sighting(boot, 0, 0, True))
            continue
        device = f"{os.major(found.st_dev)}:{os.minor(found.st_dev)}"
        # A btrfs subvolume's device is in no mount's line.
        seen.append(Sighting(boot, found.st_dev, found.st_ino, device in own or device not in known))
    return seen


def is_same(ours: Sequence[Any], theirs: Sighting) -> bool:
    """Ours may be on a disk of our own, which they mount over the network."""
    here = Sighting(*ours)
    is_same_storage = here.device == theirs.device if here.boot == theirs.boot else not theirs.is_own_disk
    return is_same_storage and here.inode == theirs.inode
