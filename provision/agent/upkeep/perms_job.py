"""The workers' part of a permission sync. Scanning never writes: changes come back as orders, once they are logged."""

import errno
import fnmatch
import os
import re
import stat
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

from provision.agent.modes import Mode
from provision.agent.tools.walk.folders import Folder, Opener, is_gone
from provision.agent.tools.walk.job import ENTER, Order, Throttle, WalkJob
from provision.agent.tools.walk.tally import Tally
from provision.agent.upkeep.acl import ATTRIBUTE, Acl
from provision.agent.upkeep.fix import Fix, HandleOpener

PRIVATE_FOLDERS = (".ssh", ".gnupg")
RELEASES_MARKER = ".provision-releases"  # in a folder of a team's releases, which only its maintainers may write
_PRIVATE_FILES = re.compile(
    r"id_.*|.*\.(pem|key)|\.?(netrc|token)|stored_tokens|credentials|\.(git-credentials|pypirc|pgpass|env)", re.DOTALL
)
_DELETED_BUT_OPEN = re.compile(r"\.nfs[0-9a-f]{16,}")


class Policy(NamedTuple):
    gid: Optional[int]
    dir_mode: Any  # as Mode takes it
    file_mode: Any
    umask: int
    exclude: Sequence[str]
    left_out: Sequence[str]  # other roots, and the journal
    has_acls: Sequence[bool]  # by root: whether its filesystem stores any
    all_acls: bool = True  # or only those of folders, and of files that look wrong
    # The same folders under any name. Device numbers are the coordinator's, since they differ between nodes.
    devices: Sequence[int] = ()  # by root
    left_out_inodes: Sequence[Tuple[int, int]] = ()  # device and inode
    private_inodes: Sequence[Tuple[int, int]] = ()


def _matcher(patterns: Sequence[str]) -> Optional[Callable[[str], Any]]:
    return re.compile("|".join(map(fnmatch.translate, patterns))).match if patterns else None


def _holds_releases(folder: Folder, name: str, found: os.stat_result) -> bool:
    """The marker counts only as the word of the folder's owner."""
    try:
        return folder.lstat(os.path.join(name, RELEASES_MARKER)).st_uid == found.st_uid
    except OSError:
        return False


class PermsJob(WalkJob):
    def __init__(self, plan: Any, opener: Opener, tally: Tally, throttle: Throttle) -> None:
        super().__init__(plan, opener, tally, throttle)
        self._policy = policy = Policy(*plan)
        self._dir_mode, self._file_mode = Mode(policy.dir_mode), Mode(policy.file_mode)
        self._wanted: Dict[int, int] = {}
        self._right_files: Set[int] = set()  # modes
        self._uid = os.geteuid()
        self._left_out = frozenset(policy.left_out)
        self._left_out_inodes = {tuple(pair) for pair in policy.left_out_inodes}
        self._private_inodes = {tuple(pair) for pair in policy.private_inodes}
        self._by_name = _matcher([pattern for pattern in policy.exclude if "/" not in pattern])
        self._by_path = _matcher([pattern for pattern in policy.exclude if "/" in pattern])

    def visit(self, folder: Folder, names: List[str], may_chdir: bool) -> List[str]:
        if self._policy.exclude and names != ["."]:
            names = [name for name in names if not self._is_excluded(folder, name)]
        is_inside = may_chdir and folder.enter()
        lstat = os.lstat if is_inside else folder.lstat
        # Python has no getxattr relative to a descriptor, and going through /proc costs more than a stat.
        has_acls, all_acls = self._policy.has_acls[folder.root], self._policy.all_acls
        lists_xattrs, reads_acls = has_acls and all_acls and is_inside, has_acls and all_acls and not is_inside
        gid, right = self._policy.gid, self._right_files
        subfolders: List[str] = []
        fixes: List[Fix] = []
        for name in names:
            try:
                found = lstat(name)
                if reads_acls or (lists_xattrs and ATTRIBUTE in os.listxattr(name, follow_symlinks=False)):
                    acl = folder.xattr(name, ATTRIBUTE)
                elif found.st_mode in right and (found.st_gid == gid or gid is None):
                    continue
                else:
                    acl = (
                        folder.xattr(name, ATTRIBUTE) if has_acls and not all_acls and self._needs_acl(found) else None
                    )
            except OSError as error:
                self.note_error(folder.root, folder.path_of(name), error)
                continue
            is_folder = stat.S_ISDIR(found.st_mode)
            if self._is_out_of_bounds(folder, name, found):
                continue
            fix = self._fix_for(folder, name, found, acl)
            if fix:
                fixes.append(fix)
            if is_folder and name != "." and not (fix and fix.opens_folder and self._uid):
                subfolders.append(name)
        self.tally.add("scanned", len(names))
        if fixes:
            self.tally.find(fixes)
        return subfolders

    def _needs_acl(self, found: os.stat_result) -> bool:
        is_wrong = self._wanted_mode(found.st_mode) != found.st_mode or self._policy.gid not in (None, found.st_gid)
        return is_wrong or stat.S_ISDIR(found.st_mode)

    def _is_excluded(self, folder: Folder, name: str) -> bool:
        path = folder.path_of(name)
        if not (self._by_name and self._by_name(name)) and not (
            self._by_path and (self._by_path(path) or self._by_path(self.opener.full_path(folder.root, path)))
        ):
            return False
        self.tally.add("skipped:excluded")
        return True

    def _skip(self, folder: Folder, name: str, reason: str) -> None:
        self.tally.note(f"skipped:{reason}", self.opener.full_path(folder.root, folder.path_of(name)), reason)

    def _is_out_of_bounds(self, folder: Folder, name: str, found: os.stat_result) -> bool:
        kind = stat.S_IFMT(found.st_mode)
        if kind == stat.S_IFDIR and name != ".":
            inode = self._inode_of(folder, found)
            path = self.opener.full_path(folder.root, folder.path_of(name))
            if path in self._left_out or inode in self._left_out_inodes:
                self.tally.add("scanned", -1)
                return True
            if name in PRIVATE_FOLDERS or inode in self._private_inodes:
                self._skip(folder, name, "private")
                return True
        if kind == stat.S_IFDIR and found.st_mode & stat.S_ISVTX and _holds_releases(folder, name, found):
            self.tally.add("scanned", -1)
            return True
        if self.opener.is_mount(folder, name, found):
            self._skip(folder, name, "mount")
            return True
        if kind not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            self._skip(folder, name, "special")
            return True
        return False

    def _inode_of(self, folder: Folder, found: os.stat_result) -> Optional[Tuple[int, int]]:
        devices = self._policy.devices
        return (devices[folder.root], found.st_ino) if devices and found.st_dev == folder.device else None

    def _wanted_mode(self, mode: int) -> int:
        if mode not in self._wanted:
            kind, bits = stat.S_IFMT(mode), stat.S_IMODE(mode)
            if kind != stat.S_IFLNK:
                rule = self._dir_mode if kind == stat.S_IFDIR else self._file_mode
                bits = rule.apply(bits, kind == stat.S_IFDIR, self._policy.umask)
            self._wanted[mode] = kind | bits
            if kind != stat.S_IFDIR and kind | bits == mode:
                self._right_files.add(mode)
        return self._wanted[mode]

    def _fix_for(self, folder: Folder, name: str, found: os.stat_result, stored_acl: Optional[bytes]) -> Optional[Fix]:
        """What to change, for an entry of ours or one whose other names may still exclude it."""
        mode, is_file = found.st_mode, stat.S_ISREG(found.st_mode)
        gid = found.st_gid if self._policy.gid is None else self._policy.gid
        true_mode = Acl(stored_acl).true_mode(mode) if stored_acl else mode
        wanted = self._wanted_mode(true_mode)
        if wanted == true_mode and gid == found.st_gid:
            return None
        if name.startswith(".nfs") and is_file and _DELETED_BUT_OPEN.fullmatch(name):  # it may have been a key
            self._skip(folder, name, "vanished")
            return None
        if is_file and mode & 0o6000:
            self._skip(folder, name, "setid")
            return None
        if is_file and not true_mode & 0o077 and _PRIVATE_FILES.fullmatch(name):
            self._skip(folder, name, "private")
            return None
        old_acl = new_acl = ""
        if stored_acl:
            wanted, granting = Acl(stored_acl).granting(mode, wanted, gid)
            old_acl, new_acl = stored_acl.hex(), granting.hex()
        links = 1 if stat.S_ISDIR(mode) else found.st_nlink
        where = (folder.root, folder.path, name, found.st_ino, links, found.st_uid)
        fix = Fix(*where, mode, found.st_gid, old_acl, wanted, gid, new_acl)
        return fix if links > 1 or self.is_ours(fix) else None

    def is_ours(self, fix: Fix) -> bool:
        """Counts it for its owner if not."""
        if self._uid in (0, fix.uid):
            return True
        self.note(f"foreign:{fix.uid}", fix, str(fix.uid))
        return False

    def note(self, key: str, fix: Fix, detail: str) -> None:
        self.tally.note(key, self.opener.full_path(fix.root, fix.path), detail)

    def act(self, items: List[Any]) -> List[Order]:
        finder, further = HandleOpener(self.opener), []
        for fix in map(Fix._make, items):
            self.throttle.spend(1)
            try:
                self._apply(finder, fix)
            except OSError as error:
                if is_gone(error):
                    self.note("skipped:vanished", fix, "vanished")
                else:
                    self.note("errors", fix, error.strerror or "")
            if fix.opens_folder and self._uid and fix.name != ".":
                further.append([ENTER, fix.root, fix.path])
        return further

    def _apply(self, finder: HandleOpener, fix: Fix) -> None:
        with finder.handle(fix) as entry:
            found = entry.stat()
            is_same = (found.st_ino, found.st_uid) == (fix.inode, fix.uid)
            if is_same and (found.st_mode, found.st_gid, fix.old_acl) == (fix.new_mode, fix.new_gid, fix.new_acl):
                return  # another run got there first
            if not is_same or found.st_mode != fix.old_mode or self._has_new_name(found, fix):
                self.note("skipped:changed", fix, "changed")
                return
            if found.st_gid != fix.new_gid:
                entry.set_group(fix.new_gid)
            # On some filesystems a new group costs a folder its setgid bit.
            if (fix.old_mode, fix.old_acl) != (fix.new_mode, fix.new_acl) or fix.new_mode & stat.S_ISGID:
                entry.set_access(fix.new_mode, fix.new_acl)
            if fix.new_mode & stat.S_ISGID and not entry.stat().st_mode & stat.S_ISGID:
                raise OSError(errno.EPERM, "setgid was not kept; this account may not be in the folder's group")
        self.note("fixed", fix, fix.detail)

    def _has_new_name(self, found: os.stat_result, fix: Fix) -> bool:
        return found.st_nlink > fix.links and not stat.S_ISDIR(found.st_mode)
