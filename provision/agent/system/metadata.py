"""Sets owners, modes, ACLs, extended attributes and times on the real disk."""

import errno
import os
import stat
import struct
from typing import Callable, Optional, Tuple, Union

from provision.agent.failure import ignoring
from provision.agent.filesystem import ACCESS_ACL, DEFAULT_ACL, Metadata, os_error

NO_XATTRS = (errno.ENOTSUP, errno.ENODATA, errno.EACCES, errno.EPERM, errno.ENOENT)

_NFS4_ACL = "system.nfs4_acl"
_REFUSED = (errno.EPERM, errno.EACCES, errno.EINVAL)


def _owner(metadata: Metadata, current: Callable[[], os.stat_result]) -> Optional[Tuple[int, int]]:
    """`current` is called only if needed, because on NFS it may be a call to the server."""
    uid = -1 if metadata.uid is None or metadata.uid == current().st_uid else metadata.uid
    gid = -1 if metadata.gid is None or metadata.gid == current().st_gid else metadata.gid
    return None if uid == gid == -1 else (uid, gid)


def _times(metadata: Metadata, current: Callable[[], os.stat_result]) -> Optional[Tuple[int, int]]:
    atime, mtime = metadata.atime_ns, metadata.mtime_ns
    if atime is None and mtime is None:
        return None
    return current().st_atime_ns if atime is None else atime, current().st_mtime_ns if mtime is None else mtime


def apply_metadata(file: Union[int, str], metadata: Metadata) -> None:
    """In this order, as chown clears setgid, `user.` attributes need write access, and chmod rewrites an ACL."""
    owner, times = _owner(metadata, lambda: os.stat(file)), _times(metadata, lambda: os.stat(file))
    if owner:
        os.chown(file, *owner)
    acls = {}
    if metadata.xattrs is not None and hasattr(os, "setxattr"):
        for inherited in {ACCESS_ACL, DEFAULT_ACL} - set(metadata.xattrs):
            with ignoring(NO_XATTRS):
                os.removexattr(file, inherited)
        acls = {name: value for name, value in metadata.xattrs.items() if name.startswith("system.")}
        for name in set(metadata.xattrs) - set(acls):
            managed_by_system = name.startswith(("security.", "trusted.", "lustre."))
            with ignoring((*NO_XATTRS, errno.EINVAL, errno.EEXIST) if managed_by_system else (errno.ENOTSUP,)):
                os.setxattr(file, name, metadata.xattrs[name])
    if metadata.mode is not None:
        os.chmod(file, metadata.mode)
    for name, value in sorted(acls.items()):
        _set_acl(file, name, value)
    if acls and metadata.mode not in (None, stat.S_IMODE(os.stat(file).st_mode)):
        os.chmod(file, metadata.mode or 0)  # the task wants another mode than the old ACL gives
    if times:
        os.utime(file, ns=times)


def _set_acl(file: Union[int, str], name: str, value: bytes) -> None:
    with ignoring(NO_XATTRS):
        if os.getxattr(file, name) == value:
            return
    try:
        os.setxattr(file, name, value)
    except OSError as error:
        if name == _NFS4_ACL and error.errno in _REFUSED and not _only_repeats_the_mode(value):
            error.strerror = f"the file server refused to keep its NFSv4 ACL ({error.strerror}); see nfs4_getfacl"
            raise
        if error.errno not in ((*_REFUSED, errno.ENOTSUP) if name == _NFS4_ACL else (errno.ENOTSUP,)):
            raise


def _only_repeats_the_mode(acl: bytes) -> bool:
    """Every file on NFSv4 has an ACL. Most name only the owner, the group and everyone, and pass nothing on."""
    offset, inherited_by_children = 4, 0x3
    while offset + 16 <= len(acl):
        _, flags, _, size = struct.unpack_from(">IIII", acl, offset)
        who = acl[offset + 16 : offset + 16 + size]
        if who not in (b"OWNER@", b"GROUP@", b"EVERYONE@") or flags & inherited_by_children:
            return False
        offset += 16 + (size + 3) // 4 * 4
    return offset == len(acl)


def apply_unopened(folder: int, name: str, path: str, metadata: Metadata) -> None:
    """For what can't or mustn't be opened: unreadable files, FIFOs, devices."""
    if not hasattr(os, "O_PATH") or not os.path.isdir("/proc/self/fd"):
        apply_metadata(path, metadata)
        return
    descriptor = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
    try:
        if stat.S_ISLNK(os.fstat(descriptor).st_mode):
            raise os_error(errno.ELOOP, path)
        apply_metadata(f"/proc/self/fd/{descriptor}", metadata)
    except OSError as error:
        error.filename = path
        raise
    finally:
        os.close(descriptor)


def apply_to_link(folder: int, name: str, metadata: Metadata) -> None:
    found = os.lstat(name, dir_fd=folder)
    owner, times = _owner(metadata, lambda: found), _times(metadata, lambda: found)
    if owner:
        os.chown(name, *owner, dir_fd=folder, follow_symlinks=False)
    if times:
        os.utime(name, ns=times, dir_fd=folder, follow_symlinks=False)
