"""POSIX access ACLs as Linux stores them. Where there is one, a mode's group bits are only its mask."""

import struct
from typing import List, Tuple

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
