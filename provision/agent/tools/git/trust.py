"""Checks for what a teammate can do to a clone: add commands to it, or redirect its writes."""

import errno
import os
import re
from typing import List, Optional

from provision.agent.failure import Failure, ignoring
from provision.agent.filesystem import DIRECTORY, FILE, is_within
from provision.agent.system.shared_access import others_can_write
from provision.agent.tools.git.sandbox import ClonePaths, first_line
from provision.agent.view import View, user_name

GONE_OR_DENIED = (errno.ENOENT, errno.ENOTDIR, errno.ESTALE, errno.EACCES, errno.EPERM)

_MAX_INCLUDES = 100


def hooks_of(view: View, folder: str) -> List[str]:
    is_open = view.kind(folder) == DIRECTORY and view.may(folder, os.R_OK | os.X_OK)
    return [os.path.join(folder, name) for name in (view.names(folder) if is_open else []) if "." not in name]


def others_can_configure(view: View, clone: ClonePaths, top: str) -> bool:
    """Whether another account can write a config or a hook that git would use in the clone at `top`."""
    configs = [os.path.join(clone.common_dir, "config"), os.path.join(clone.git_dir, "config.worktree")]
    folders = [os.path.join(clone.common_dir, "hooks")]
    for config in configs:  # which grows by what each includes
        if len(configs) > _MAX_INCLUDES or others_can_write(view, config):
            return True
        configs += [os.path.join(os.path.dirname(config), path) for path in values_in(view, config, "path")]
        folders += [os.path.join(top, path) for path in values_in(view, config, "hookspath")]
    pointers = [os.path.join(top, ".git"), os.path.join(clone.git_dir, "commondir")]
    hooks = [hook for folder in folders for hook in hooks_of(view, folder)]
    return any(others_can_write(view, path) for path in [*pointers, *folders, *hooks])


def values_in(view: View, config: str, key: str) -> List[str]:
    """The values of `key` in any section, as paths, without starting git."""
    text = os.fsdecode(view.content(config).read()) if view.kind(config) == FILE else ""
    found = re.findall(rf'(?im)(?:^|\])[ \t]*{key}[ \t]*=[ \t]*(?:"([^"\n]*)"|([^#;\n]*))', text)
    return [view.expand(quoted or plain.strip(), strict=False) for quoted, plain in found]


def require_no_redirect(view: View, clone: ClonePaths, top: str, expected: Optional[str] = None) -> None:
    """Fails if a teammate's link or `.git` file leads from `top` to a repository that they can't write themselves.

    `expected` is where the task says that the repository is.
    """
    dot_git, common = os.path.join(top, ".git"), os.path.join(clone.git_dir, "commondir")
    view.resolve(dot_git, to_write=True)
    back_pointers = [os.path.dirname(first_line(os.path.join(clone.git_dir, "gitdir")))]
    back_pointers += values_in(view, os.path.join(clone.git_dir, "config"), "worktree")
    points_back = any(view.is_same(top, view.resolve(os.path.join(clone.git_dir, way))) for way in back_pointers if way)
    pointers = (
        (dot_git, clone.git_dir, points_back or (expected and view.is_same(clone.git_dir, expected))),
        (common, clone.common_dir, is_within(clone.git_dir, clone.common_dir)),
    )
    for pointer, target, is_confirmed in pointers:
        if view.kind(pointer) != FILE:
            continue
        named = re.sub("^gitdir: ", "", first_line(pointer))
        view.resolve(os.path.join(os.path.dirname(pointer), named), to_write=True)
        if not is_confirmed and others_can_write(view, pointer, or_replace=False):
            groups = {entry.gid for entry in (view.entry(pointer), view.entry(target)) if entry}
            if len(groups) > 1 or not others_can_write(view, target, or_replace=False):
                raise Failure(
                    f"won't write through {pointer}: others can write that file, and it leads to {target}, "
                    "which they can't; if you made it, protect it with `chmod go-w`"
                )


def require_no_foreign_link(*git_dirs: str) -> None:
    """git writes through any link among its own files, such as FETCH_HEAD or a reflog."""
    pending = sorted(set(git_dirs))
    while pending:
        folder = pending.pop()
        with ignoring(GONE_OR_DENIED):
            for entry in list(os.scandir(folder)):
                if entry.name == "hooks" and os.path.isfile(os.path.join(folder, "config")):
                    continue
                owner = entry.stat(follow_symlinks=False).st_uid if entry.is_symlink() else 0
                if owner not in (0, os.geteuid()):
                    raise Failure(f"won't write through {entry.path}: it is {user_name(owner)}'s link; remove it")
                pending += [entry.path] if entry.is_dir(follow_symlinks=False) else []
