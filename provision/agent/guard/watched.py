"""Which files logging in depends on, and copies of them to restore."""

import contextlib
import os
import re
from typing import Dict, Iterator, List, NamedTuple, Optional

from provision.agent import steps
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, FILE, LINK, Xattrs, is_within
from provision.agent.modes import Mode
from provision.agent.steps import Attrs, Steps, WriteOptions
from provision.agent.system.login import other_account_home
from provision.agent.system.login_files import SHELL_FILES, SHELL_FOLDERS
from provision.agent.tools.shells.sourcing import SourceFinder
from provision.agent.view import View

KEY_FILES = (".ssh/authorized_keys", ".ssh/authorized_keys2")

_MAX_FILES, _MAX_FILE_BYTES = 300, 4 * 1024 * 1024


class SavedEntry(NamedTuple):
    """One entry. It holds only what matters for logging in."""

    kind: str
    mode: int
    uid: int
    gid: int
    data: bytes  # a file's content or a link's target
    xattrs: Xattrs


def save(view: View, path: str) -> Optional[SavedEntry]:
    try:
        entry = view.entry(path, follow=False)
        if entry is None:
            return None
        is_readable = entry.kind == FILE and entry.size <= _MAX_FILE_BYTES and view.may(path, os.R_OK)
        kind = "unreadable" if entry.kind == FILE and not is_readable else entry.kind
        data = view.content(path).read() if is_readable else os.fsencode(entry.target)
        return SavedEntry(kind, entry.mode, entry.uid, entry.gid, data, view.xattrs(path) if is_readable else {})
    except (OSError, Failure):
        return SavedEntry("unreadable", 0, 0, 0, b"", {})


def restore(view: View, path: str, saved: Optional[SavedEntry]) -> Steps:
    now = view.kind(path, follow=False)
    if saved is None:
        if now in (FILE, LINK):
            yield steps.Absent(path)
        return {}
    attrs = Attrs(Mode(saved.mode), saved.uid if os.geteuid() == 0 else None, saved.gid, xattrs=saved.xattrs or None)
    if now is None:
        yield steps.Directory(os.path.dirname(path))
    if saved.kind == DIRECTORY:
        if now == LINK and view.kind(path) == DIRECTORY:
            yield steps.Reclaimed(path, view.resolve(path), leave_source=True)
        elif now not in (None, DIRECTORY):
            yield steps.Absent(path)
        yield steps.Directory(path, attrs)
    elif saved.kind == LINK:
        yield steps.Symlink(path, os.fsdecode(saved.data))
    elif saved.kind == FILE:
        if now == FILE:
            yield steps.Attributes(path, attrs)  # first, as it may have been made unreadable
        yield steps.File(path, Content.of(saved.data), attrs, WriteOptions(follow=False))
    return {}


def link_chain(view: View, path: str) -> Iterator[str]:
    """The real path of `path`, then of each link that it leads through."""
    for _ in range(10):
        path = view.resolve(path, follow=False)
        yield path
        entry = view.entry(path, follow=False)
        if entry is None or entry.kind != LINK:
            return
        path = os.path.join(os.path.dirname(path), entry.target)


class ShellFiles:
    """The start-up files, and what they source as far as reading them can tell."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._finder = SourceFinder(view.home, view.environment)
        self.saved: Dict[str, Optional[SavedEntry]] = {}
        self.patterns: List[str] = []  # for folders whose every file is sourced

    def discover(self) -> None:
        zsh_folder = self._view.environment.get("ZDOTDIR", "")
        pending = [*SHELL_FILES, *(os.path.join(zsh_folder, name) for name in SHELL_FILES if name.startswith(".z"))]
        pending += [f"{folder}/*" for folder in SHELL_FOLDERS]
        first_home = other_account_home(self._view.environment)
        pending += [os.path.join(first_home, name) for name in SHELL_FILES] if first_home else []
        while pending and len(self.saved) < _MAX_FILES:
            # Those in the home first, in case another is on a dead mount.
            pending.sort(key=lambda name: not is_within(os.path.join(self._view.home, name), self._view.home))
            with contextlib.suppress(OSError, ValueError):
                pending += self._read(pending.pop(0))

    def _read(self, name: str) -> List[str]:
        if "*" in name:
            self.patterns.append(os.path.join(self._view.resolve(os.path.dirname(name)), os.path.basename(name)))
            return self._view.glob(name)
        sourced: List[str] = []
        for path in link_chain(self._view, name):
            if path not in self.saved:
                self.saved[path] = saved = save(self._view, path)
                sourced = list(self._finder.sourced(os.fsdecode(saved.data))) if saved and saved.kind == FILE else []
        return sourced


def key_paths(view: View) -> List[str]:
    """What sshd looks at before it accepts a key, outermost first."""
    paths = {view.resolve(view.home), *link_chain(view, ".ssh")}
    for name in KEY_FILES:
        paths.update(link_chain(view, name), _folders_above(view, view.resolve(name)))
    return sorted(paths)


def _folders_above(view: View, path: str) -> Iterator[str]:
    home = view.resolve(view.home)
    while path not in (home, "/"):
        path = os.path.dirname(path)
        yield path


def key_problem(view: View) -> Optional[str]:
    """Why sshd, with its default StrictModes, would accept no key from this home; None if it would."""
    faults = [_key_file_problem(view, os.path.join(view.home, name)) for name in KEY_FILES]
    return None if None in faults else faults[0]


def is_only_key_file(view: View, path: str) -> bool:
    if "authorized_keys" not in path:
        return False
    names = (os.path.join(view.home, name) for name in KEY_FILES)
    return [view.resolve(name) for name in names if _key_file_problem(view, name) is None] == [path]


def _key_file_problem(view: View, name: str) -> Optional[str]:
    try:
        path = view.resolve(name)
        if not re.search(rb"(?m)^\s*[^#\s]", view.read(path) or b""):
            return f"{name} holds no key"
        for checked in (path, *_folders_above(view, path)):
            entry = view.entry(checked)
            if entry and entry.uid not in (0, os.geteuid()):
                return f"{checked} belongs to another account"
            if entry and entry.mode & 0o022:
                return f"{checked} can be written by others (mode {entry.mode:04o})"
    except (OSError, Failure):
        return f"{name} can't be read"
    return None
