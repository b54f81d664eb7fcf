"""Paths. Those that look at the disk or the environment see the controller's."""

from __future__ import annotations

import glob
import ntpath
import os
from typing import Any

from provision.templating.markers import PathWithEmptyPart
from provision.templating.pending_tasks import after_pending_tasks


def commonpath(paths: Any) -> str:
    if isinstance(paths, str | dict):
        raise TypeError(f"commonpath needs a list of paths, not {paths!r:.60}")
    return str(os.path.commonpath(paths))


def fileglob(pattern: str) -> list[str]:
    return sorted(filter(os.path.isfile, glob.glob(pattern)))


def path_join(parts: Any) -> str:
    if isinstance(parts, str):
        return parts
    if not isinstance(parts, list | tuple) or not parts:
        raise TypeError(f"path_join needs a list of paths, not {parts!r}")
    joined: str = os.path.join(*parts)
    has_empty_part = any(part == "" or isinstance(part, PathWithEmptyPart) for part in parts)
    return PathWithEmptyPart(joined) if has_empty_part else joined


PROVIDES = {
    "basename": os.path.basename,
    "commonpath": commonpath,
    "dirname": os.path.dirname,
    "expanduser": os.path.expanduser,
    "expandvars": os.path.expandvars,
    "fileglob": after_pending_tasks(fileglob),
    "normpath": os.path.normpath,
    "path_join": path_join,
    "realpath": after_pending_tasks(os.path.realpath),
    "relpath": os.path.relpath,
    "splitext": os.path.splitext,
    "win_basename": ntpath.basename,
    "win_dirname": ntpath.dirname,
    "win_splitdrive": ntpath.splitdrive,
}
