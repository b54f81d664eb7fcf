"""The user's private folder on this machine, for the sockets of kept logins and the record of earlier logins."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat

_LONGEST_PATH = 56  # a socket's path may have about 100 bytes, and ssh adds 17 to its name while it makes one


def _place() -> str:
    """Never the home or TMPDIR: on a cluster they may be shared between machines, or with teammates."""
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    folder = f"{runtime}/provision"
    with contextlib.suppress(OSError):
        # After `su`, or in a Slurm job, the variable may name somebody else's folder, or none.
        if (
            os.path.isabs(runtime)
            and len(os.fsencode(folder)) <= _LONGEST_PATH
            and os.stat(runtime).st_uid == os.geteuid()
        ):
            return folder
    return f"/tmp/provision-logins-{os.geteuid()}"


def _is_safe_parent(folder: str) -> bool:
    """Whether nobody else can put a folder of theirs in the place of ours."""
    found = os.stat(os.path.dirname(folder))
    return found.st_uid in (0, os.geteuid()) and (not found.st_mode & 0o022 or bool(found.st_mode & stat.S_ISVTX))


def login_folder(make: bool = False) -> str | None:
    """None if it is missing, or if anybody else could reach what is in it."""
    folder = _place()
    try:
        if not _is_safe_parent(folder):
            return None
        if make:
            os.makedirs(folder, 0o700, exist_ok=True)
        found = os.lstat(folder)
    except OSError:
        return None
    return (
        folder if stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o077 else None
    )


def digest(*facts: object) -> str:
    """A file name that stands for these facts."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]
