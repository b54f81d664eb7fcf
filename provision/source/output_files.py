"""Files that a command writes on the controller."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable

from provision.errors import InputError, ProvisionError


def require_writable(path: str, what: str, is_such: Callable[[bytes], bool]) -> None:
    """Before any login. Only an earlier file of the kind may be replaced, which `is_such` tells from its start."""
    folder = os.path.dirname(os.path.realpath(path))
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(
            f"can't write {path}: {folder} {'is read-only' if os.path.isdir(folder) else 'is not a folder'}"
        )
    if os.path.exists(path):
        with contextlib.suppress(OSError):
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    start = file.read(64)
                if not start or is_such(start):
                    return
        raise InputError(f"{path} exists and is not {what}; choose another name")


def save(path: str, data: bytes) -> None:
    """Write the file atomically."""
    real = os.path.realpath(path)
    try:
        with tempfile.TemporaryDirectory(prefix=".provision-", dir=os.path.dirname(real)) as folder:
            with open(os.path.join(folder, "new"), "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(file.name, real)
    except OSError as error:
        raise ProvisionError(f"can't write {path}: {error.strerror}") from None
