"""A person's start-up files: which ones a block belongs in, and which line sets what."""

import os
import re
from typing import Dict, Iterable, List, Optional, Sequence, Set

from provision.agent.failure import Failure
from provision.agent.filesystem import FILE, is_within
from provision.agent.system.login_files import SETTINGS_FOLDER, SHELL_FILES, SHELL_FOLDERS
from provision.agent.tools.shells.sourcing import SourceFinder, without_comments
from provision.agent.view import View

BASH_LOGIN_FILES = (".bash_profile", ".bash_login", ".profile")

_MAX_FILES, _MAX_FILE_BYTES = 300, 4 * 1024 * 1024
_BLOCK = re.compile(r"(?ms)^# BEGIN provision\b.*?^# END provision\b.*?$")
_PERSONAL = re.compile(r"[._-](ext|local|user|custom|personal|private|mine|own)\b|^\.(my|user)")
_STARTS_ANOTHER_SHELL = re.compile(
    r"(?m)(?:^|[;&|]|\b(?:then|else)\s)[ \t]*"
    r"(?:exec[ \t]+[^\s\d<>{]|(?:[\w/]*/)?(?:zsh|fish|t?csh|tmux|screen|newgrp)(?=\s|;|$))"
)


class StartupFiles:
    def __init__(self, view: View, home: str, other_folders: Iterable[str] = ()) -> None:
        """`home` is where the shell starts. Only files there or in the other folders are read: a mount may be dead."""
        self._view, self.home = view, home
        self._folders = list(dict.fromkeys([home, view.home, *other_folders]))

    def text(self, path: str) -> str:
        try:
            entry = self._view.entry(path)
            is_script = entry and entry.kind == FILE and entry.size <= _MAX_FILE_BYTES
            return os.fsdecode(self._view.read(path) or b"") if is_script else ""
        except (OSError, Failure):
            return ""

    def with_sourced(self, paths: Sequence[str]) -> Dict[str, str]:
        """The text of these files, and of what they source other than our own settings."""
        finder, pending = SourceFinder(self.home, self._view.environment), list(paths)
        texts: Dict[str, str] = {}
        while pending and len(texts) < _MAX_FILES:
            path = os.path.normpath(os.path.join(self.home, pending.pop(0)))
            if path in texts or SETTINGS_FOLDER in path or not any(is_within(path, top) for top in self._folders):
                continue
            if "*" in path:
                pending += [found for found in self._view.glob(path) if "*" not in found]
            else:
                texts[path] = self.text(path)
                pending += finder.sourced(texts[path])
        return texts

    def everything(self) -> Dict[str, str]:
        names = [*SHELL_FILES, *(f"{folder}/*" for folder in SHELL_FOLDERS)]
        return self.with_sourced([os.path.join(folder, name) for folder in self._folders for name in names])

    def with_blocks(self) -> List[str]:
        return [path for path, text in self.everything().items() if _BLOCK.search(text) and self._is_own(path)]

    def places_that_set(self, name: str) -> List[str]:
        """Each FILE:LINE that gives this variable a value."""
        word = re.escape(name)
        return self.places_that_match(rf"(?<![\w$]){word}\+?=|\b(?:setenv|unset|set(?: +-\w+)+) +{word}\b")

    def places_that_match(self, pattern: str) -> List[str]:
        return [
            f"{self.shown(path)}:{number}"
            for path, text in self.everything().items()
            for number, line in enumerate(without_comments(text).split("\n"), 1)
            if re.search(pattern, line)
        ]

    def shown(self, path: str) -> str:
        home = self._view.home.rstrip("/")
        return "~" + path[len(home) :] if is_within(path, home) else path

    def bash_login_file(self) -> Optional[str]:
        paths = (os.path.join(self.home, name) for name in BASH_LOGIN_FILES)
        return next((path for path in paths if self._view.entry(path)), None)

    def to_edit(self, path: str) -> Optional[str]:
        """`path`, or if the site owns that, the file that it reads for the person's own lines, if any."""
        if self._is_own(path) and (self._view.entry(path) is None or self._view.may(path, os.W_OK)):
            return path
        stem = os.path.basename(path).lstrip(".").replace("bash_", "")
        sourced = [
            other
            for other in self.with_sourced([path])
            if os.path.dirname(other) in self._folders and _PERSONAL.search(os.path.basename(other))
        ]
        # A login file also reaches .bashrc's personal file, which has blocks of its own.
        alike = [other for other in sourced if stem in os.path.basename(other)]
        candidates = alike or (sourced if stem.endswith("rc") else [])
        return next((other for other in [*candidates, path] if self._is_own(other)), None)

    def _is_own(self, path: str) -> bool:
        """Whether we can write it, and it is not a file that several people link to."""
        entry, folder = self._view.entry(path), os.path.dirname(self._view.resolve(path))
        return (entry is None or (entry.kind == FILE and entry.uid == os.geteuid())) and self._view.may(folder, os.W_OK)

    def may_load_bashrc(self) -> bool:
        """Whether a login shell that has not read .bashrc is to do so at its end."""
        login, bashrc = self.bash_login_file(), os.path.join(self.home, ".bashrc")
        if login and self._view.resolve(bashrc) in self._real(self.with_sourced([login])):
            return self.to_edit(bashrc) is not None  # only our block can tell that it was read
        if "_provision_bashrc" in self.text(f"{SETTINGS_FOLDER}/login.sh"):
            return True  # logins do so already
        # .bashrc could undo the login file's own lines: a smaller HISTFILESIZE even cuts the history short.
        if login and without_comments(_BLOCK.sub("", self.text(login))).strip():
            return False
        scripts = self.with_sourced([bashrc])
        if login and self._view.resolve(login) in self._real(scripts):
            return False
        return not any(_STARTS_ANOTHER_SHELL.search(without_comments(text)) for text in scripts.values())

    def _real(self, paths: Iterable[str]) -> Set[str]:
        return {self._view.resolve(path) for path in paths if self.text(path)}

    def names_in_settings(self) -> Set[str]:
        """The variables, aliases and functions that an earlier onboarding defines."""
        paths = self._view.glob(os.path.join(SETTINGS_FOLDER, "*.*sh"))
        return {
            name for path in paths for name in re.findall(r"\b(?:export|alias|function) ([\w.-]+)", self.text(path))
        }
