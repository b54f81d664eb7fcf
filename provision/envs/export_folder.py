"""The folder that `env export` writes. Each file starts with a checksum, by which a later export knows its own."""

from __future__ import annotations

import hashlib
import os

from provision.errors import InputError, ProvisionError
from provision.source.output_files import save

CONDA_LIST, REQUIREMENTS, README = "conda-explicit.txt", "requirements.txt", "README.txt"
_NAMES = (CONDA_LIST, REQUIREMENTS, README)


def _first_line(body: bytes) -> bytes:
    return f"# Written by `provision env export`, format 1, checksum {hashlib.sha256(body).hexdigest()[:16]}".encode()


def require_ours(folder: str) -> None:
    """Raises InputError unless an export can go there, and would replace only an earlier one that nobody edited."""
    existing = os.path.abspath(folder)
    while not os.path.lexists(existing):
        existing = os.path.dirname(existing)
    if not folder or not os.path.isdir(existing):
        raise InputError(f"-o: expected a folder, but {existing if folder else 'an empty name'} is not one")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"can't write {folder}: {existing} is read-only")
    for path in (os.path.join(folder, name) for name in _NAMES):
        if os.path.lexists(path) and not _is_ours(path):
            raise InputError(f"{path} is not from an export, or was edited since; move it, or choose another folder")


def _is_ours(path: str) -> bool:
    if os.path.islink(path) or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        first, _, body = file.read().partition(b"\n")
    return first == _first_line(body)


def write_export(folder: str, files: dict[str, list[str]]) -> list[str]:
    """A file of an earlier export that this one lacks is removed. Gives the paths."""
    require_ours(folder)  # again, since checking the archives may have taken long
    try:
        os.makedirs(folder, exist_ok=True)
        for path in (os.path.join(folder, name) for name in _NAMES if name not in files):
            if os.path.lexists(path):
                os.remove(path)
    except OSError as error:
        raise ProvisionError(f"can't write {folder}: {error.strerror}") from None
    for name, lines in files.items():
        body = "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")
        save(os.path.join(folder, name), _first_line(body) + b"\n" + body)
    return [os.path.join(folder, name) for name in files]
