"""Writing the folder of releases. The release's own file comes last, so one that is cut off changes nothing."""

import contextlib
import os
from typing import Callable, Container, Iterable, Set

from provision.agent.failure import Failure
from provision.agent.filesystem import Metadata
from provision.agent.system.disk import create_file, renamed_into_place, sync_and_close
from provision.agent.team.folder import ReleaseFolder
from provision.agent.team.release import MAX_BYTES, file_name, parse_release

KEPT_RELEASES = 5

_STAGED = ".new-"


def make_folder(path: str) -> None:
    with contextlib.suppress(FileExistsError):
        os.mkdir(path, 0o700)


def secure_folder(folder: ReleaseFolder, is_shared: bool) -> None:
    """Sticky, so that it stays safe if a sync opens it to the group. With `is_shared`, all maintainers add to it."""
    if folder.status.st_uid == os.geteuid():
        above = os.stat(os.path.dirname(folder.path))
        with contextlib.suppress(PermissionError):
            os.fchown(folder.descriptor, -1, above.st_gid)
        os.fchmod(folder.descriptor, above.st_mode & 0o005 | (0o3770 if is_shared else 0o3750))


def write(folder: ReleaseFolder, name: str, chunks: Iterable[bytes], mode: int = 0o644, new: bool = True) -> None:
    staged = _STAGED + os.urandom(8).hex()
    try:
        with renamed_into_place(folder.descriptor, staged, name, new):
            sync_and_close(create_file(staged, chunks, Metadata(mode=mode), folder.descriptor))
    except FileExistsError:
        raise Failure(f"{os.path.join(folder.path, name)} appeared just now; publish again") from None
    except OSError as error:
        error.filename = os.path.join(folder.path, name)
        raise


def may_replace(folder: ReleaseFolder, name: str) -> bool:
    status = folder.lstat(name)
    return status is None or os.geteuid() in (status.st_uid, folder.status.st_uid)


def remove_old(folder: ReleaseFolder, maintainers: Container[int], checkpoint: Callable[[str], None]) -> None:
    """Each maintainer's last release stays too: a member who was away may need it to learn of the next maintainer."""
    releases = [(revision, status.st_uid) for revision, status in folder.releases() if status.st_uid in maintainers]
    kept = {revision for revision, _ in releases[-KEPT_RELEASES:]} | set({uid: n for n, uid in releases}.values())
    needed: Set[str] = set(map(file_name, kept))
    for name in sorted(needed):
        checkpoint(name)
        with contextlib.suppress(Failure):
            manifest = parse_release(folder.read(name, MAX_BYTES)[0], name).manifest
            needed.update(archive.file for archive in (manifest.engine, manifest.python.archive) if archive)
    for name in folder.names():
        status = folder.lstat(name) if name.startswith(("release-", "engine-", "python-", _STAGED)) else None
        if status and status.st_uid == os.geteuid() and name not in needed:
            with contextlib.suppress(OSError):
                os.unlink(name, dir_fd=folder.descriptor)
