"""POSIX access ACLs as Linux stores them. Where there is one, a mode's group bits are only its mask."""

import functools
import operator
import struct
from typing import List, Optional, Tuple

ATTRIBUTE = "system.posix_acl_access"

_OWNER, _USER, _OWNING_GROUP, _GROUP, _MASK, _OTHERS = 0x01, 0x02, 0x04, 0x08, 0x10, 0x20
_ENTRY = struct.Struct("<HHI")


class Acl:
    def __init__(self, stored: bytes) -> None:
        self._version = stored[:4]
        self._entries: List[Tuple[int, ...]] = list(_ENTRY.iter_unpack(stored[4:]))

    def true_mode(self, mode: int) -> int:
        """`mode` with what the owning group can really do."""
        granted = next(bits for tag, bits, _ in self._entries if tag == _OWNING_GROUP)
        return mode & (~0o070 | granted << 3)

    def group_bits(self, gid: int, owning_gid: int) -> Optional[int]:
        """What the members of a group can do. None if it has no entry, so that they count as others."""
        mask = next((bits for tag, bits, _ in self._entries if tag == _MASK), 7)
        theirs = [
            bits
            for tag, bits, who in self._entries
            if (tag, who) == (_GROUP, gid) or (tag == _OWNING_GROUP and owning_gid == gid)
        ]
        return functools.reduce(operator.or_, theirs) & mask if theirs else None

    def granting(self, mode: int, wanted: int, gid: int) -> Tuple[int, bytes]:
        """The mode and ACL whose true mode is `wanted`. Named users, and groups other than `gid`, gain nothing."""
        old_mask, group = mode >> 3 & 7, wanted >> 3 & 7
        has_mask = any(tag == _MASK for tag, _, _ in self._entries)
        mask = old_mask | group if has_mask else group
        fixed = {_OWNER: wanted >> 6 & 7, _OWNING_GROUP: group, _MASK: mask, _OTHERS: wanted & 7}
        stored = self._version
        for tag, bits, who in self._entries:
            withheld = 0 if (tag, who) == (_GROUP, gid) else mask & ~old_mask
            stored += _ENTRY.pack(tag, bits & ~withheld if tag in (_USER, _GROUP) else fixed[tag], who)
        return wanted & ~0o070 | mask << 3, stored


def group_can_list(gid: int, mode: int, owning_gid: int, acl: Optional[bytes]) -> bool:
    """Whether every member of a group can list and enter a folder."""
    return group_access(gid, mode, owning_gid, acl) & 5 == 5


def group_access(gid: int, mode: int, owning_gid: int, acl: Optional[bytes]) -> int:
    """The rwx bits that every member of a group has."""
    bits = Acl(acl).group_bits(gid, owning_gid) if acl else mode >> 3 if owning_gid == gid else None
    if bits is None:  # some of them may be in the folder's own group too, and then get its rights instead
        bits = mode & (Acl(acl).true_mode(mode) if acl else mode) >> 3
    return bits & 7
