"""Whether a worker on another node sees the very folders that we do: each node has a /tmp of its own."""

import contextlib
import os
from typing import Any, List, NamedTuple, Sequence

from provision.agent.walk.folders import Root

_OWN_DISKS = (b"ext2", b"ext3", b"ext4", b"xfs", b"btrfs", b"zfs", b"tmpfs", b"overlay", b"rootfs")


class Sighting(NamedTuple):
    boot: str  # tells kernels apart
    device: int
    inode: int
    is_own_disk: bool


def sightings(roots: Sequence[Root]) -> List[Sighting]:
    boot = _read("/proc/sys/kernel/random/boot_id").decode()
    mounts = [line.split(b" ") for line in _read("/proc/self/mountinfo").splitlines()]
    own = {fields[2] for fields in mounts if fields[fields.index(b"-", 6) + 1] in _OWN_DISKS}
    known = {fields[2] for fields in mounts}
    seen = []
    for root in roots:
        try:
            found = os.stat(root.path)
        except OSError:
            seen.append(Sighting(boot, 0, 0, True))
            continue
        device = b"%d:%d" % (os.major(found.st_dev), os.minor(found.st_dev))
        # A btrfs subvolume's device is in no mount's line.
        seen.append(Sighting(boot, found.st_dev, found.st_ino, device in own or device not in known))
    return seen


def is_same(ours: Sequence[Any], theirs: Sighting) -> bool:
    """Ours may be on a disk of our own, which they mount over the network."""
    here = Sighting(*ours)
    is_same_storage = here.device == theirs.device if here.boot == theirs.boot else not theirs.is_own_disk
    return is_same_storage and here.inode == theirs.inode


def _read(path: str) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read()
    return b""
