"""What earlier logins tell about the next ones: which cost nothing, and which ones a command makes.

docs/developers/formats.md describes the files. They only save time, so one that can't be read or written is ignored.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import stat
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from provision.transport.login_folder import digest, login_folder

if TYPE_CHECKING:
    from provision.transport.endpoint import Endpoint

VERSION = 1
MAX_AGE_SECONDS = 7 * 24 * 3600
MAX_WATCHED_FILES = 500
_CREDENTIALS = ("SSH_AUTH_SOCK", "KRB5CCNAME", "SSH_ASKPASS_REQUIRE")


def _mark_name(endpoint: Endpoint) -> str:
    way = (endpoint.hosts, endpoint.user, endpoint.port, endpoint.identity, endpoint.jump, endpoint.known_hosts)
    return "free-" + digest(way, endpoint.ssh_config, endpoint.ssh_args, [*map(os.environ.get, _CREDENTIALS)])


def _recent(name: str) -> str | None:
    if folder := login_folder():
        with contextlib.suppress(OSError):
            if time.time() - os.stat(f"{folder}/{name}").st_mtime < MAX_AGE_SECONDS:
                return f"{folder}/{name}"
    return None


def was_free(endpoint: Endpoint) -> bool:
    """Whether the last login succeeded, and asked for nothing."""
    return _recent(_mark_name(endpoint)) is not None


def note_login(endpoint: Endpoint, is_free: bool) -> None:
    if is_free:
        _write(_mark_name(endpoint), "")
    else:
        _remove(_mark_name(endpoint))


def _write(name: str, text: str) -> None:
    # A reader that finds half of it starts no login early.
    if folder := login_folder(make=True):
        with contextlib.suppress(OSError), open(f"{folder}/{name}", "w", encoding="ascii") as file:
            file.write(text)


def _remove(name: str) -> None:
    if folder := login_folder():
        with contextlib.suppress(OSError):
            os.unlink(f"{folder}/{name}")


def _files_in(paths: Sequence[str]) -> Iterator[str]:
    for path in paths:
        yield path
        for folder, inner, files in os.walk(path):
            inner[:] = sorted(name for name in inner if not name.startswith("."))
            yield from (os.path.join(folder, name) for name in sorted(inner + files) if not name.startswith("."))


class WatchedFiles(NamedTuple):
    """The files that say whom a command logs in to, and a digest that changes when one of them does."""

    paths: list[str]
    state: str | None  # None if they are too many to look at quickly, or one is a script, whose answer may change

    @classmethod
    def now(cls, paths: list[str]) -> WatchedFiles:
        files, states = list(itertools.islice(_files_in(paths), MAX_WATCHED_FILES + 1)), list[object]()
        for file in files:
            with contextlib.suppress(OSError):
                found = os.stat(file)
                if stat.S_ISDIR(found.st_mode):
                    continue
                if found.st_mode & 0o111 or not stat.S_ISREG(found.st_mode) or len(files) > MAX_WATCHED_FILES:
                    return cls(paths, None)
                states.append((file, found.st_ino, found.st_size, found.st_ctime_ns))
        return cls(paths, digest(states))


def recall_logins(command: str) -> list[dict[str, Any]] | None:
    """The endpoints that this command logged in to last time. None if that is unknown, or may have changed."""
    if not (path := _recent(f"command-{command}")):
        return None
    try:
        with open(path, encoding="ascii") as file:
            record = json.load(file)
        if record["version"] != VERSION or not record["state"]:
            return None
        return list(record["logins"]) if record["state"] == WatchedFiles.now(record["files"]).state else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def record_logins(command: str, endpoints: Sequence[Endpoint], files: WatchedFiles) -> None:
    if not endpoints and not login_folder():
        return
    logins = [endpoint.stored() for endpoint in endpoints]
    record = {"version": VERSION, "files": files.paths, "state": files.state, "logins": logins}
    if not _recent(f"command-{command}"):
        _remove_old_files()
    _write(f"command-{command}", json.dumps(record))


def _remove_old_files() -> None:
    if folder := login_folder():
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(("free-", "command-")) and not _recent(entry.name):
                    os.unlink(entry.path)
