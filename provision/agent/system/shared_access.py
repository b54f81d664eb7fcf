"""Whether another account can decide what a path holds, so that no command may be taken from it."""

import functools
import grp
import os
import stat
import struct
from typing import Iterator, Optional

from provision.agent.filesystem import LINK, Entry
from provision.agent.view import View, user_name

_NFS4_ACL, _POSIX_ACL = "system.nfs4_acl", "system.posix_acl_access"
_ALLOW, _INHERIT_ONLY, _GROUP = 0, 0x8, 0x40
_NFS4_ENTER = 0x20
_NFS4_WRITE = 0x2 | 0x4 | 0x40 | 0x40000 | 0x80000  # write, append, delete a child, change the ACL or the owner


def others_can_write(view: View, path: str, or_replace: bool = True) -> bool:
    """With `or_replace`, a folder above `path` counts too. In a home that others can't enter, only owners count."""
    return shared_place(view, path, or_replace, is_our_own=False) is not None


def shared_place(view: View, path: str, or_replace: bool = True, is_our_own: bool = True) -> Optional[str]:
    """Which of them others can write. A folder of our own need not exist yet, and any private folder guards it."""
    home, trusted = view.resolve(view.home), (0, os.geteuid())
    for start in {view.resolve(path, follow=False), view.resolve(path)}:
        has_child = False  # whether the path below exists, since a sticky folder protects it
        for place in _upwards(start, home) if or_replace else [start]:
            entry = view.entry(place, follow=False)
            if entry and entry.uid not in trusted:
                return place
            is_guarded = entry is None or entry.kind == LINK or (has_child and entry.mode & stat.S_ISVTX)
            if entry and not is_guarded and _grants(view, place, entry, 0o022, _NFS4_WRITE):
                # Teammates may reach a team's folder by another mount, whatever lies above it here.
                above = (up for up in _upwards(place, home) if up == home or (is_our_own and up != place))
                tops = ((up, view.entry(up)) for up in above)
                if all(_grants(view, up, top, 0o011, _NFS4_ENTER) for up, top in tops if top and top.uid in trusted):
                    return place
            has_child = is_our_own or entry is not None
    return None


def _upwards(path: str, home: str) -> Iterator[str]:
    """Whoever can replace the home has the account anyway."""
    yield path
    while path not in (home, "/"):
        path = os.path.dirname(path)
        yield path


def _grants(view: View, path: str, entry: Entry, bits: int, nfs4_rights: int) -> bool:
    """A POSIX ACL shows in the group's bits. An NFSv4 ACL need not."""
    xattrs = view.xattrs(path)
    if is_private_group(entry.gid) and not entry.mode & stat.S_ISGID and _POSIX_ACL not in xattrs:
        bits &= 0o007
    return bool(entry.mode & bits) or _nfs4_grants(xattrs.get(_NFS4_ACL, b""), entry, nfs4_rights)


def acl_lets_others_write(view: View, path: str, entry: Entry) -> bool:
    """Beyond what the mode's bits show."""
    return _nfs4_grants(view.xattrs(path).get(_NFS4_ACL, b""), entry, _NFS4_WRITE)


def _nfs4_grants(acl: bytes, entry: Entry, nfs4_rights: int) -> bool:
    start = 4
    while start + 16 <= len(acl):
        kind, flags, rights, length = struct.unpack_from(">4I", acl, start)
        who = os.fsdecode(acl[start + 16 : start + 16 + length]).partition("@")[0]
        start += 16 + length + -length % 4
        is_another = flags & _GROUP or who not in ("OWNER", "root", "0", str(entry.uid), user_name(entry.uid))
        is_another = is_another and who != "GROUP"  # which the mode's bits show
        if is_another and kind == _ALLOW and rights & nfs4_rights and not flags & _INHERIT_ONLY:
            return True
    return False


@functools.lru_cache(maxsize=None)
def is_private_group(gid: int) -> bool:
    """Ubuntu and RHEL give each account a group of its own name, and the umask 002. Other accounts may have root's."""
    try:
        group, me = grp.getgrgid(gid), user_name(os.geteuid())
    except KeyError:
        return False
    return gid != 0 and group.gr_name == me and set(group.gr_mem) <= {me}
