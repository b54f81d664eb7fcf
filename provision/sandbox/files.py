"""Names and writes a sandbox's files. Each appears whole or not at all, so several commands can start at once."""

from __future__ import annotations

import errno
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path


def folder_name(name: str) -> str:
    """One path component, whatever the inventory calls a cluster, machine or login."""
    return re.sub(r"^\.|[^\w.@+-]", lambda found: f"%{ord(found.group()):02X}", name)


def write(path: Path, text: str, mode: int = 0o644) -> None:
    data = os.fsencode(text)
    if path.is_file() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, staged = tempfile.mkstemp(prefix=".new-", dir=path.parent)
    with open(descriptor, "wb") as file:
        os.fchmod(descriptor, mode)
        file.write(data)
    os.replace(staged, path)


def publish(folder: Path, fill: Callable[[Path], None]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    staged = Path(tempfile.mkdtemp(prefix=".new-", dir=folder.parent))
    try:
        fill(staged)
        staged.rename(folder)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # another command was quicker
            raise
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def quoted(path: Path) -> str:
    return shlex.quote(str(path))
