"""Describes single files for a snapshot, and keeps their content while there is room."""

import hashlib
import os
import re
import stat
from typing import Dict

from provision.agent.envs.hashes import HashCache
from provision.agent.envs.layout import owner_and_time, read_bytes
from provision.agent.envs.model import MAX_FILE_BYTES, MAX_TOTAL_BYTES, FileState
from provision.agent.envs.path_rewriting import PathRewriter, is_text
from provision.agent.filesystem import DIRECTORY, LINK, SPECIAL
from provision.agent.system.redact import redact_settings, redact_url

_SETTINGS = re.compile(
    r"(^|/)(conda-meta/state|bin/(post)?activate[^/]*|\.?(conda|mamba|pypi|env)rc|\.env(\.\w+)?"
    r"|[^/]*\.(env|conf|sh|bash|zsh|csh|fish))$"
)
_KEYS = re.compile(r"(^|/)(\.ssh/.*|id_(rsa|dsa|ecdsa|ed25519)\w*|\.netrc|\.git-credentials|token)$")
_PRIVATE_KEY = re.compile(rb"^-----BEGIN [A-Z ]*PRIVATE KEY-----\r?\n", re.MULTILINE)


class ContentStore:
    def __init__(self, places: PathRewriter, hashes: HashCache) -> None:
        self.contents: Dict[str, bytes] = {}
        self.room = MAX_TOTAL_BYTES
        self._places, self._hashes = places, hashes

    def outline(self, folder: str, path: str, state: str, package: str = "") -> FileState:
        """Without reading its content."""
        full = os.path.join(folder, path)
        file = FileState(path, state, package=package)
        try:
            found = os.lstat(full)
            owner, mtime = owner_and_time(found)
            file = file._replace(owner=owner, mtime=mtime)
            if stat.S_ISLNK(found.st_mode):
                return file._replace(kind=LINK, target=os.readlink(full))
        except OSError:
            return file
        file = file._replace(mode=found.st_mode & 0o777)
        if stat.S_ISREG(found.st_mode):
            return file._replace(size=found.st_size)
        return file._replace(kind=DIRECTORY if stat.S_ISDIR(found.st_mode) else SPECIAL)

    def describe(
        self, folder: str, path: str, state: str, package: str = "", verbatim: bool = False, hashed: bool = True
    ) -> FileState:
        """`verbatim` is for packaged files, which must keep their recorded hash. `hashed` applies if it isn't kept."""
        file, full = self.outline(folder, path, state, package), os.path.join(folder, path)
        if file.kind != "file":
            return file
        try:
            fits = file.size <= min(MAX_FILE_BYTES, self.room)
            content = read_bytes(full) if fits else b""
            if not fits or (not verbatim and (_KEYS.search(path) or _PRIVATE_KEY.search(content))):
                return file._replace(sha256=self._hashes.of(full, os.lstat(full)) if hashed and not fits else "")
        except OSError:
            return file
        clean = content if verbatim or not is_text(content) else _redacted(path, content)
        portable = self._places.rewrite(clean)
        return file._replace(
            sha256=self.keep(clean),
            portable="" if portable == clean else hashlib.sha256(portable).hexdigest(),
            kept=True,
            redacted=clean != content,
        )

    def keep(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        if digest not in self.contents:
            self.contents[digest] = content
            self.room -= len(content)
        return digest


def _redacted(path: str, content: bytes) -> bytes:
    redact = redact_settings if _SETTINGS.search(path) else redact_url
    return redact(content.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")
