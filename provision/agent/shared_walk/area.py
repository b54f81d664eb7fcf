"""An area whose walk the team shares: what its files in the status folder are called, and whether it can be shared."""

import contextlib
import hashlib
import os
import threading
import time
from typing import Any, List, NamedTuple

from provision.agent.failure import Failure
from provision.agent.filesystem import is_within, my_groups
from provision.agent.modes import Mode
from provision.agent.system.acl import ATTRIBUTE, group_access, group_can_list
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.storage_identity import lasting_place
from provision.agent.tools.walk.folders import Root
from provision.agent.tools.walk.tally import encode
from provision.agent.upkeep.exclusions import has_wildcard
from provision.agent.upkeep.perms_job import Policy
from provision.agent.view import View, group_name

WALK_SUFFIX, HISTORY_SUFFIX = ".walk", ".usage"
_PATIENCE_SECONDS = 30


class SharedArea(NamedTuple):
    root: Root
    status_dir: str  # resolved, but for its last name
    key: str
    rules: str  # a list is complete only for those who have the same rules
    gid: int  # who may read what is published

    def own_file(self, suffix: str) -> str:
        return f"{os.geteuid()}.{self.key}{suffix}"


def shared_area(view: View, root: Root, status_dir: str, policy: Policy, all_links: bool) -> SharedArea:
    """Raises Failure, with the reason, if nothing about it may be published."""
    folder, top = view.resolve(status_dir, follow=False, to_write=True), view.entry(root.path)
    assert top
    gid = top.gid if policy.gid is None else policy.gid
    if os.geteuid() and gid not in my_groups():
        raise Failure(f"this account is not in its group, {group_name(gid)}; set team_group")
    if not group_can_list(gid, top.mode, top.gid, view.xattrs(root.path).get(ATTRIBUTE)):
        raise Failure(f"the group {group_name(gid)} can't list it")
    above = os.path.dirname(root.path)
    while not is_within(folder, above):  # whoever reads the status folder has passed the rest
        entry = view.entry(above)
        if entry and not group_access(gid, entry.mode, entry.gid, view.xattrs(above).get(ATTRIBUTE)) & 1:
            raise Failure(f"the group {group_name(gid)} can't enter {above}")
        above = os.path.dirname(above)
    rules: List[Any] = [gid, policy.gid, all_links, policy.all_acls, _patterns(root.path, policy)]
    rules += [_effect(Mode(policy.dir_mode), True, policy.umask), _effect(Mode(policy.file_mode), False, policy.umask)]
    return SharedArea(root, folder, area_key(view, root.path, folder), _digest(rules), gid)


def area_key(view: View, real_path: str, status_dir: str) -> str:
    """The same on every machine that shares the folder, and after a reboot, since a year's history hangs on it."""
    parent = os.path.dirname(status_dir)
    top, beside = view.entry(real_path), view.entry(parent)
    is_near = top and beside and top.device == beside.device
    return _digest([os.path.relpath(real_path, parent)] if is_near else lasting_place(real_path))


def _digest(value: Any) -> str:
    return hashlib.sha1(encode(value)).hexdigest()[:16]


def _effect(mode: Mode, is_folder: bool, umask: int) -> List[int]:
    """Members have different umasks, which most modes don't depend on."""
    return [mode.apply(bits, is_folder, umask) for bits in (0, 0o7777, 0o700, 0o070, 0o007, 0o644)]


def _patterns(root: str, policy: Policy) -> List[str]:
    """Without what differs between members and machines, and means nothing here."""
    kept = (one for one in policy.exclude if not one.startswith("/") or is_within(one, root) or has_wildcard(one))
    return sorted({f".{one[len(root) :]}" if is_within(one, root) else one for one in kept})


def answers(path: str, heartbeat: Heartbeat) -> bool:
    """False for a path on a dead mount, which must not hold up the work on another area."""

    def ask_server() -> None:
        with contextlib.suppress(OSError):
            os.statvfs(path)

    probe = threading.Thread(target=ask_server, daemon=True)
    try:
        probe.start()
    except RuntimeError:  # at the limit of threads
        return True
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while probe.is_alive() and time.monotonic() < deadline:
        heartbeat.checkpoint(path)
        probe.join(0.1)
    return not probe.is_alive()
