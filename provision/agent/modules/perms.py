import os
import pwd
from typing import Any, Dict, Iterable, List, Mapping

from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import GROUP, MODE, PATH, TEXT, Choice, ListOf, default, optional, required
from provision.agent.filesystem import my_groups
from provision.agent.modes import Mode
from provision.agent.module import UNKNOWN, Module
from provision.agent.steps import Steps
from provision.agent.tools.walk.folders import Root
from provision.agent.tools.walk.limits import WalkLimits
from provision.agent.upkeep.amounts import AtLeast
from provision.agent.upkeep.messages import find_root
from provision.agent.upkeep.perms_job import PRIVATE_FOLDERS, Policy
from provision.agent.upkeep.perms_sync import SyncPerms, key_folders
from provision.agent.view import View, group_name


class Perms(Module):
    """Give everything in a team's folders the team's group and group access, changing only the entries that are wrong.

    It never follows links. It does not change keys, setuid files, or files that have a hard link outside `path`. Only
    an entry's owner can change it. So other people's wrong entries are only counted, and make the run exit with 3.

    The result has the counts `scanned`, `fixed`, `foreign` (per owner), `unreadable` and `skipped` (per reason), and a
    `sample` of each.

    Example:
        - perms: {path: [$TEAM_WORK, $TEAM_SCRATCH], group: team}
        - perms: {path: $TEAM_WORK/datasets/new, group: team, exclude: ["*.lock", raw/private]}
    """

    path = required(ListOf(PATH), "The folder to sync, or a list of them. Never `/` or a home.")
    group = optional(GROUP, "The group that every entry should have. Without it, groups stay as they are.")
    dir_mode = default(MODE, "g+rwxs", "The mode for folders.")
    file_mode = default(
        MODE,
        "g+rw",
        "The mode for files. For execute, only `X` is allowed, which affects only files that are executable already.",
    )
    exclude = default(
        ListOf(TEXT),
        [],
        "Shell patterns for what to leave out. A pattern without a slash matches a name. A pattern with a slash "
        "matches a path, either absolute or relative to `path`.",
    )
    hardlinks = default(
        Choice("inside", "all"),
        "inside",
        "With `inside`, skip a file that also has a hard link outside `path`. With `all`, change it too.",
    )
    acls = default(
        Choice("all", "wrong"),
        "all",
        "Which ACLs to read. `wrong` is faster: it skips files whose group and mode are right.",
    )
    workers = optional(
        AtLeast(1),
        "How many processes to use on each node. The default is one per core, up to 4, or a Slurm job's `cpus`.",
    )
    max_rate = default(AtLeast(0), 0, "The maximum number of entries per second; 0 sets no limit.")
    status_dir = optional(
        PATH,
        "The team's status folder. With it, one member walks `path` each night, and lists what the others must fix.",
    )
    measure = default(ListOf(PATH), [], "With `status_dir`, folders within `path` that `disk_usage` will ask about.")
    measure_depth = default(AtLeast(0), 3, "With `status_dir`, the largest `depth` that `disk_usage` will ask for.")
    wait = default(AtLeast(0), 60, "With `status_dir`, how many minutes a run waits for teammates' walks, in all.")
    own_walk_days = default(
        AtLeast(0),
        90,
        "With `status_dir`, the most days between this account's own walks. With 0, it walks only when needed.",
    )

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if arguments["path"] == []:
            raise BadArgument("path: the list is empty", "path")
        if "status_dir" in arguments and arguments["path"] is not UNKNOWN and len(arguments["path"]) > 1:
            raise BadArgument("with status_dir, path is one folder; use a loop for several", "path")
        if arguments["file_mode"] is not UNKNOWN and Mode(arguments["file_mode"]).apply(0o666, False, 0) & 0o6111:
            raise BadArgument(
                "file_mode would make data files executable, setuid or setgid; "
                "write X for execute, as in g+rwX, and keep s for dir_mode",
                "file_mode",
            )
        if arguments["dir_mode"] is not UNKNOWN and ~Mode(arguments["dir_mode"]).apply(0o777, True, 0) & 0o500:
            raise BadArgument("dir_mode would lock owners out of their own folders; keep u+rx", "dir_mode")

    def run(self, view: View) -> Steps:
        roots = _distinct(view, {_checked_root(view, path) for path in self.path})
        if self.group is not None and os.geteuid() and self.group not in my_groups():
            raise Failure(
                f"this login is not in the group {group_name(self.group)}; if it was only just added, log in again"
            )
        exclude = [_pattern(view, pattern) for pattern in self.exclude]
        policy = Policy(
            self.group, self.dir_mode.spec, self.file_mode.spec, view.umask, exclude, (), (), self.acls == "all"
        )
        limits = WalkLimits(self.workers or 0, self.max_rate)
        sync = SyncPerms(roots, policy, self.hardlinks == "all", limits)
        if not self.status_dir:
            return (yield from sync)
        from provision.agent.shared_walk.shared_sync import SharedSync
        from provision.agent.shared_walk.turn import Patience

        patience = Patience(60 * self.wait, self.own_walk_days)
        return (yield from SharedSync(sync, self.status_dir.rstrip("/"), self.measure, self.measure_depth, patience))


def _checked_root(view: View, path: str) -> Root:
    resolved = view.resolve(path)
    entry = view.fresh_entry(resolved)
    if resolved == "/":
        raise Failure(f"won't sync {path}: it is the whole machine; name a team's folder")
    if view.holds_home(resolved) or (entry and _is_home_of(view, entry.uid, resolved)):
        raise Failure(f"won't sync {path}: it is a home, or contains one, and logins would break; name a team's folder")
    if set(resolved.split("/")) & set(PRIVATE_FOLDERS) or any(
        view.contains(keys, resolved) for keys in key_folders(view)
    ):
        raise Failure(f"won't sync {path}: it holds keys, which must stay private")
    return find_root(view, path, to_write=True)


def _distinct(view: View, roots: Iterable[Root]) -> List[Root]:
    """A folder that is walked twice would make a file with one name outside it seem to have both inside."""
    by_inode: Dict[int, List[Root]] = {}
    for root in sorted(roots):
        alike = by_inode.setdefault(root.inode, [])
        if not any(view.is_same(other.path, root.path) for other in alike):
            alike.append(root)
    return sorted(root for alike in by_inode.values() for root in alike)


def _is_home_of(view: View, uid: int, real_path: str) -> bool:
    try:
        return view.is_same(os.path.realpath(pwd.getpwuid(uid).pw_dir), real_path)
    except (KeyError, PermissionError):
        return False


def _pattern(view: View, pattern: str) -> str:
    """A full path is resolved as the roots are, or it would never match under a root that is a link."""
    if pattern.startswith(("/", "~/", "$")):
        return view.resolve(view.expand(pattern), follow=False)
    return os.path.normpath(pattern)
