"""The workers' part of a permission sync. Scanning never writes: changes come back as orders, once they are logged."""

import contextlib
import errno
import os
import re
import stat
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

from provision.agent.modes import Mode
from provision.agent.protocol import STATUS_FOLDER
from provision.agent.system.acl import ATTRIBUTE, Acl
from provision.agent.tools.walk.folders import Folder, Opener, is_gone
from provision.agent.tools.walk.job import ENTER, Order, Throttle, WalkJob
from provision.agent.tools.walk.listing import Listing
from provision.agent.tools.walk.tally import Tally
from provision.agent.upkeep.exclusions import Exclusions
from provision.agent.upkeep.fix import Fix, HandleOpener

PRIVATE_FOLDERS = (".ssh", ".gnupg")
RELEASES_MARKER = ".provision-releases"  # in a folder of a team's releases, which only its maintainers may write
PRIVATE_FILES = re.compile(
    r"id_.*|.*\.(pem|key)|\.?(netrc|token)|stored_tokens|credentials|\.(git-credentials|pypirc|pgpass|env)", re.DOTALL
)
_LEFT_OUT = "left out"  # a reason that is not reported
_DELETED_BUT_OPEN = re.compile(r"\.nfs[0-9a-f]{16,}")
_GIT_OBJECT = re.compile(
    r"/objects/([0-9a-f]{2}/[0-9a-f]{38,62}|pack/(pack|multi-pack-index)-[0-9a-f]{40,64}\.[a-z]+"
    r"|info/commit-graph(s/[^/]+)?)\Z"
)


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


class Subfolder(NamedTuple):
    """One that the sync covers."""

    name: str
    acl: Optional[bytes]
    fix: Optional[Fix]  # ours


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
        # What is published in the status folder is trusted only while nobody else can write it.
        self._exclusions = Exclusions([*policy.exclude, STATUS_FOLDER], opener)

    def visit(self, folder: Folder, names: List[str], may_chdir: bool) -> List[str]:
        excluded = self._excluded(folder, names)
        names = [name for name in names if name not in excluded] if excluded else names
        subfolders = self._check(Listing(self, folder, names, may_chdir), len(names))
        return [name for name, _, fix in subfolders if not (fix and self._must_fix_first(fix))]

    def _excluded(self, folder: Folder, names: List[str]) -> Set[str]:
        excluded = self._exclusions.among(folder, names)
        if excluded:
            self.tally.add("skipped:excluded", len(excluded))
        return excluded

    def _must_fix_first(self, fix: Fix) -> bool:
        """Whether this is a folder that is entered only by `further_work`."""
        return bool(fix.opens_folder and self._uid and fix.name != ".")

    def _check(self, listing: Listing, scanned: int) -> List[Subfolder]:
        """Finds what to fix."""
        folder, policy, gid, right = listing.folder, self._policy, self._policy.gid, self._right_files
        has_acls = policy.has_acls[folder.root]
        with_acls = self._may_have_acls(listing) if has_acls and policy.all_acls else set()
        subfolders: List[Subfolder] = []
        fixes: List[Fix] = []
        for name, found in zip(listing.names, listing.found):
            looks_right = found.st_mode in right and (found.st_gid == gid or gid is None)
            if looks_right and name not in with_acls:
                continue
            try:
                reads_acl = name in with_acls or (has_acls and not policy.all_acls and self._needs_acl(found))
                acl = folder.xattr(name, ATTRIBUTE) if reads_acl else None
            except OSError as error:
                self.note_error(folder.root, folder.path_of(name), error)
                continue
            if looks_right and not acl:
                continue
            reason = self._why_out_of_bounds(listing, name, found)
            if reason == _LEFT_OUT:
                scanned -= 1
            elif reason:
                self._skip(folder, name, reason)
            else:
                fix = self._fix_for(folder, name, found, acl)
                fixes += [fix] if fix else []
                subfolders += [Subfolder(name, acl, fix)] if stat.S_ISDIR(found.st_mode) and name != "." else []
        self._count_scanned(folder, scanned)
        if fixes:
            self.tally.find(fixes)
        return subfolders

    def _count_scanned(self, folder: Folder, count: int) -> None:
        self.tally.add("scanned", count)

    def _may_have_acls(self, listing: Listing) -> Set[str]:
        """Python has no getxattr relative to a descriptor, and going through /proc costs more than a stat."""
        if listing.is_inside:
            listxattr = os.listxattr
            with contextlib.suppress(OSError):
                return {name for name in listing.names if ATTRIBUTE in listxattr(name, follow_symlinks=False)}
        return set(listing.names)

    def _needs_acl(self, found: os.stat_result) -> bool:
        is_wrong = self._wanted_mode(found.st_mode) != found.st_mode or self._policy.gid not in (None, found.st_gid)
        return is_wrong or stat.S_ISDIR(found.st_mode)

    def _skip(self, folder: Folder, name: str, reason: str) -> None:
        self.tally.note(f"skipped:{reason}", self.opener.full_path(folder.root, folder.path_of(name)), reason)

    def _why_out_of_bounds(self, listing: Listing, name: str, found: os.stat_result) -> Optional[str]:
        folder, kind = listing.folder, stat.S_IFMT(found.st_mode)
        if kind == stat.S_IFDIR and name != ".":
            inode = self._inode_of(folder, found)
            path = self.opener.full_path(folder.root, folder.path_of(name))
            if path in self._left_out or inode in self._left_out_inodes:
                return _LEFT_OUT
            if name in PRIVATE_FOLDERS or inode in self._private_inodes:
                return "private"
        if kind == stat.S_IFDIR and found.st_mode & stat.S_ISVTX and _holds_releases(folder, name, found):
            return _LEFT_OUT
        if listing.is_mount(name, found):
            return "mount"
        return None if kind in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK) else "special"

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
        if is_file and not true_mode & 0o222 and self._is_git_object(folder, name):
            wanted &= ~0o222  # git never writes to one, and replacing it takes only the folder's permission
        if wanted == true_mode and gid == found.st_gid:
            return None
        if name.startswith(".nfs") and is_file and _DELETED_BUT_OPEN.fullmatch(name):  # it may have been a key
            self._skip(folder, name, "vanished")
            return None
        if is_file and mode & 0o6000:
            self._skip(folder, name, "setid")
            return None
        if is_file and not true_mode & 0o077 and PRIVATE_FILES.fullmatch(name):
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

    def _is_git_object(self, folder: Folder, name: str) -> bool:
        return bool(_GIT_OBJECT.search(f"{self.opener.roots[folder.root].path}/{folder.path_of(name)}"))

    def is_ours(self, fix: Fix) -> bool:
        """Counts it for its owner if not."""
        if self._uid in (0, fix.uid):
            return True
        self._note_foreign(fix)
        return False

    def _note_foreign(self, fix: Fix) -> None:
        self.note(f"foreign:{fix.uid}", fix, str(fix.uid))

    def note(self, key: str, fix: Fix, detail: str) -> None:
        path = fix.path
        top = path.partition("/")[0] if fix.folder or (path and fix.is_folder) else "."
        folder = f"{fix.root}/{top}" if key.startswith(("fixed", "foreign")) else None
        self.tally.note(key, self.opener.full_path(fix.root, path), detail, folder)

    def note_error(self, root: int, path: str, error: OSError) -> None:
        if error.errno == errno.EACCES and self._owner_near(root, path) not in (None, self._uid):
            self.tally.note("closed", self.opener.full_path(root, path), error.strerror or "")
        else:
            super().note_error(root, path, error)

    def _owner_near(self, root: int, path: str) -> Optional[int]:
        """Of the entry, or else of the folder that hides it."""
        while path:
            path, _, name = path.rpartition("/")
            with contextlib.suppress(OSError):
                return self.opener.by_path(root, path, to_read=False).lstat(name).st_uid
        return None

    def act(self, items: List[Any]) -> List[Order]:
        finder, further = HandleOpener(self.opener), []
        for fix in map(Fix._make, items):
            self.throttle.spend(1)
            is_done = False
            try:
                is_done = self._apply(finder, fix)
            except OSError as error:
                if is_gone(error):
                    self.note("skipped:vanished", fix, "vanished")
                else:
                    self.note("errors", fix, error.strerror or "")
            further += self.further_work(fix, is_done) if self._must_fix_first(fix) else []
        return further

    def count_only(self, fixes: List[Fix]) -> List[Order]:
        """In a preview, what takes the place of `act`."""
        further: List[Order] = []
        for fix in fixes:
            self.note("fixed", fix, fix.detail)
            if fix.opens_folder and self._uid:
                self.note("unreadable", fix, "unreadable until it is fixed")
            elif self._must_fix_first(fix):
                further += self.further_work(fix, False)
        return further

    def further_work(self, fix: Fix, is_done: bool) -> List[Order]:
        return [[ENTER, fix.root, fix.path]]

    def _apply(self, finder: HandleOpener, fix: Fix) -> bool:
        """Whether the entry is right now."""
        with finder.handle(fix) as entry:
            found = entry.stat()
            is_same = (found.st_ino, found.st_uid) == (fix.inode, fix.uid)
            if is_same and (found.st_mode, found.st_gid, fix.old_acl) == (fix.new_mode, fix.new_gid, fix.new_acl):
                return True  # another run got there first
            if not is_same or found.st_mode != fix.old_mode or self._has_new_name(found, fix):
                self.note("skipped:changed", fix, "changed")
                return False
            if found.st_gid != fix.new_gid:
                entry.set_group(fix.new_gid)
            # On some filesystems a new group costs a folder its setgid bit.
            if (fix.old_mode, fix.old_acl) != (fix.new_mode, fix.new_acl) or fix.new_mode & stat.S_ISGID:
                entry.set_access(fix.new_mode, fix.new_acl)
            if fix.new_mode & stat.S_ISGID and not entry.stat().st_mode & stat.S_ISGID:
                raise OSError(errno.EPERM, "setgid was not kept; this account may not be in the folder's group")
        self.note("fixed", fix, fix.detail)
        return True

    def _has_new_name(self, found: os.stat_result, fix: Fix) -> bool:
        return found.st_nlink > fix.links and not stat.S_ISDIR(found.st_mode)
