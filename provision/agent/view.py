"""What a module sees of the target: read-only, and in check mode including what earlier tasks would have done."""

import errno
import fnmatch
import os
import re
from typing import Container, Dict, Iterator, List, Optional, Set, Tuple

from provision.agent.content import Content
from provision.agent.failure import Failure, again_if_stale
from provision.agent.filesystem import DIRECTORY, FILE, Entry, FileSystem, Xattrs, os_error

_MAX_LINKS = 40
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)


class View:
    def __init__(
        self, files: FileSystem, home: str, environment: Dict[str, str], umask: int, state_dir: str = ""
    ) -> None:
        self._files = files
        self.state_dir = state_dir
        self.home = home
        self.folder = home  # where relative paths and commands start
        self.environment = environment
        self.umask = umask

    def expand(self, text: str, strict: bool = True) -> str:
        """Expand `~` and `$VAR`. When strict, an unset or empty variable fails; otherwise an unset one stays."""

        def value(match: "re.Match[str]") -> str:
            name = match.group(1) or match.group(2)
            if strict and not self.environment.get(name):
                state = "empty" if name in self.environment else "not set"
                raise Failure(f"{text}: ${name} is {state} on the target; if only login shells set it, use login_env")
            return self.environment.get(name, match.group())

        tilde, slash, rest = text.partition("/") if text.startswith("~") else ("", "", text)
        home = self.home if tilde == "~" else os.path.expanduser(tilde)
        return home + slash + _VARIABLE.sub(value, rest)

    def resolve(self, path: str, follow: bool = True, to_write: bool = False) -> str:
        """The real path: absolute, with every link followed, the last only if `follow`. It need not exist."""
        return self._route(path, follow, to_write)[-1]

    def leads_through(self, path: str, place: str) -> bool:
        """Whether the way to `path` passes the real path `place`, and so would break if a link took that place."""
        passed = self._route(path, True, False)
        alike = (name for name in passed if os.path.basename(name) == os.path.basename(place))
        return any(self._files.is_same(name, place) for name in alike)

    def is_same(self, one: str, other: str) -> bool:
        """Whether two real paths are one place, as they are under two mounts of the same storage."""
        return self._files.is_same(one, other)

    def contains(self, folder: str, path: str) -> bool:
        """Whether the real path `path` is `folder` or lies within it, under any mount."""
        return self._files.contains(folder, path)

    def holds_home(self, path: str) -> bool:
        return any(self.contains(path, home) for home in self.real_homes())

    def real_homes(self) -> Set[str]:
        """The home, and the link to it if it is one."""
        return {self.resolve(self.home, follow) for follow in (True, False)}

    def _route(self, path: str, follow: bool, to_write: bool) -> List[str]:
        """Each real path on the way, and last the end of it."""
        passed = []
        pending = os.path.join(self.folder, path).split("/")[::-1]
        resolved, followed = "/", 0
        while pending:
            name = pending.pop()
            if name in ("", ".", ".."):
                resolved = os.path.dirname(resolved) if name == ".." else resolved
                continue
            candidate = f"{resolved}/{name}" if resolved != "/" else f"/{name}"
            passed.append(candidate)
            entry = self._files.link_at(candidate) if follow or any(pending) else None
            if entry is None:
                resolved = candidate
                continue
            followed += 1
            if followed > _MAX_LINKS:
                raise os_error(errno.ELOOP, path)
            if to_write:
                self._trust(candidate, entry)
            pending += entry.target.split("/")[::-1]
            resolved = "/" if entry.target.startswith("/") else resolved
        return [*passed, resolved]

    def _trust(self, path: str, link: Entry) -> None:
        trusted = (0, os.geteuid())
        folder = self._files.entry(os.path.dirname(path))
        if link.uid not in trusted and folder and (folder.mode & 0o022 or folder.uid not in trusted):
            raise Failure(
                f"won't write through {path}: it is {user_name(link.uid)}'s link in a folder that others can write; "
                f"if you mean {link.target}, use that path"
            )

    def entry(self, path: str, follow: bool = True) -> Optional[Entry]:
        return self._files.entry(self.resolve(path, follow))

    def fresh_entry(self, real_path: str) -> Optional[Entry]:
        """Asks the file server, and mounts an idle automount, whatever was looked at before."""
        return self._files.fresh_entry(real_path)

    def is_as_on_disk(self, real_path: str) -> bool:
        """False where a preview shows changes that the operating system's own calls would not see."""
        return self._files.is_as_on_disk(real_path)

    def kind(self, path: str, follow: bool = True) -> Optional[str]:
        entry = self.entry(path, follow)
        return entry.kind if entry else None

    def content(self, path: str) -> Content:
        content = self._content(path)
        if content is None:
            raise os_error(errno.ENOENT, path)
        return content

    def _content(self, path: str) -> Optional[Content]:
        resolved = self.resolve(path)
        entry = self._files.entry(resolved)
        if entry and entry.kind != FILE:
            raise Failure(f"{path} is not a regular file")
        return self._files.content(resolved) if entry else None

    def read(self, path: str) -> Optional[bytes]:
        """A file's bytes, or None if it doesn't exist."""

        def look() -> Optional[bytes]:
            content = self._content(path)
            return content.read() if content else None

        return again_if_stale(look, self._files.expire)

    def names(self, path: str) -> List[str]:
        return self._files.names(self.resolve(path))

    def entries(self, path: str) -> Iterator[Tuple[str, Entry]]:
        """What a folder holds, by name. Links in it are not followed."""
        folder = self.resolve(path)
        found = ((name, self._files.entry(os.path.join(folder, name))) for name in self._files.names(folder))
        return ((name, entry) for name, entry in found if entry)

    def xattrs(self, path: str) -> Xattrs:
        return self._files.xattrs(self.resolve(path))

    def may(self, path: str, access: int) -> bool:
        return self._files.may(self.resolve(path), access)

    def walk(
        self, path: str, fresh: bool = False, only: Optional[Container[str]] = None
    ) -> Iterator[Tuple[str, Entry]]:
        """`path` (as "") and everything under it by relative name, each folder before its contents.

        Links are not followed, `path` included. `fresh` asks the file server about each entry, past any cache.
        `only` picks among the names directly in `path`.
        """
        top, pending = self.resolve(path, follow=False), [""]
        while pending:
            name = pending.pop()
            full = os.path.join(top, name) if name else top
            entry = self._files.fresh_entry(full) if fresh else self._files.entry(full)
            if entry is None:
                continue
            yield name, entry
            if entry.kind == DIRECTORY:
                children = (
                    child for child in reversed(self._files.names(full)) if name or only is None or child in only
                )
                pending += [os.path.join(name, child) for child in children]

    def glob(self, pattern: str) -> List[str]:
        found = ["/"]
        for part in filter(None, os.path.join(self.folder, pattern).split("/")):
            found = [os.path.join(folder, name) for folder in found for name in self._matching(folder, part)]
        return found

    def _matching(self, folder: str, part: str) -> List[str]:
        try:
            if not re.search(r"[*?[]", part):
                return [part] if self.entry(os.path.join(folder, part), follow=False) else []
            names = self.names(folder) if self.kind(folder) == DIRECTORY else []
        except OSError:
            return []
        return [name for name in fnmatch.filter(names, part) if part.startswith(".") or not name.startswith(".")]

    def which(self, program: str) -> Optional[str]:
        folders = [""] if "/" in program else self.environment.get("PATH", os.defpath).split(":")
        for path in (os.path.join(folder, program) for folder in folders):
            try:
                if self.kind(path) == FILE and self.may(path, os.X_OK):
                    return path
            except OSError:
                continue
        return None


def user_name(uid: int) -> str:
    import pwd

    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def group_name(gid: int) -> str:
    import grp

    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)
