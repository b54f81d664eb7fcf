"""Unpacks a verified release where no teammate can reach it: in a temporary folder to preview, in the home to keep."""

import contextlib
import io
import os
import shlex
import shutil
import tempfile
import zipfile
from typing import Callable, List, Optional

from provision.agent.failure import Failure
from provision.agent.filesystem import is_within
from provision.agent.member.launcher import launcher
from provision.agent.schedules.status_dir import replace_file
from provision.agent.system.shared_access import others_can_write, shared_place
from provision.agent.team.folder import JOIN, ReleaseFolder
from provision.agent.team.interpreter import with_parents
from provision.agent.team.manifest import Archive
from provision.agent.team.membership import COMMAND, MemberHome
from provision.agent.team.release import PROJECT, Release
from provision.agent.view import View

ENGINE_START = "start.py"
DIGEST = "digest"


def unpack(data: bytes, folder: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.infolist():
            os.chmod(archive.extract(member, folder), member.external_attr >> 16 & 0o755 | 0o600)


def require_private(view: View, folders: List[str]) -> None:
    home, exposed = view.resolve(view.home), [folder for folder in folders if shared_place(view, folder)]
    for folder in exposed:
        if not is_within(view.resolve(folder), home):
            raise Failure(
                f"{folder} leads out of your home, and others can write {shared_place(view, folder)} and so could run "
                "code as you; keep it in your home, or on storage that is all your own"
            )
    places = (place for place in with_parents(list(map(view.resolve, exposed))) if is_within(place, home))
    shared = [place for place in places if others_can_write(view, place, or_replace=False)]
    if exposed:
        words = " ".join(map(shlex.quote, shared or exposed))
        raise Failure(f"others can write folders of yours, and so could run code as you; run: chmod go-w {words}")


class Copy:
    """One release with its engine and Python. Parts that the home has already are used from there."""

    def __init__(self, view: View, home: MemberHome, folder: ReleaseFolder, release: Release) -> None:
        self._view, self._home, self._folder, self._release = view, home, folder, release
        self._scratch: Optional[str] = None

    def close(self) -> None:
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    @property
    def scratch(self) -> str:
        places = filter(None, [self._view.environment.get("TMPDIR"), "/tmp", self._home.home])
        for place in (place for place in places if self._scratch is None and os.access(place, os.W_OK)):
            if not shared_place(self._view, os.path.join(place, "provision-")):
                self._scratch = tempfile.mkdtemp(prefix="provision-", dir=place)
        if self._scratch is None:
            raise Failure("there is no temporary folder that others can't change; set TMPDIR to a private one")
        return self._scratch

    def _archives(self) -> List[Archive]:
        manifest = self._release.manifest
        return list(filter(None, [manifest.engine, manifest.python.archive]))

    def _kept(self, archive: Archive) -> str:
        return os.path.join(self._home.folder, f"{archive.file.partition('-')[0]}-{archive.sha256[:16]}")

    def _unpacked(self, archive: Archive) -> str:
        kept = self._kept(archive)
        if os.path.isdir(kept):
            return kept
        path = os.path.join(self.scratch, os.path.basename(kept))
        if not os.path.isdir(path):
            unpack(self._folder.archive(archive), path)
        return path

    def _is_installed(self) -> bool:
        """Each file is compared, so that an update repairs a copy that was damaged or edited."""
        with zipfile.ZipFile(io.BytesIO(self._release.archive)) as archive:
            files = {member.filename: archive.read(member) for member in archive.infolist() if not member.is_dir()}
        files[DIGEST] = self._release.digest.encode()
        return all(self._view.read(os.path.join(self._home.release, name)) == data for name, data in files.items())

    def _unpack_release(self, path: str) -> None:
        os.makedirs(os.path.join(path, PROJECT))
        unpack(self._release.archive, path)
        with open(os.path.join(path, DIGEST), "w") as file:
            file.write(self._release.digest)

    def argv(self) -> List[str]:
        """The command line that starts the engine on this release. It changes nothing in the home."""
        manifest, release = self._release.manifest, self._home.release
        if not self._is_installed():
            release = os.path.join(self.scratch, "release")
            if not os.path.isdir(release):
                self._unpack_release(release)
        python = manifest.python
        program = os.path.join(self._unpacked(python.archive), python.path) if python.archive else python.path
        return [program, "-I", "-S", os.path.join(self._unpacked(manifest.engine), ENGINE_START), release]

    def install(self) -> None:
        """Each part appears whole, and the command changes last. So the old one works until then."""
        home, manifest = self._home, self._release.manifest
        missing = {
            archive: self._folder.archive(archive)
            for archive in self._archives()
            if not os.path.isdir(self._kept(archive))
        }
        for archive, data in missing.items():
            self._replace(self._kept(archive), lambda path: unpack(data, path))  # noqa: B023
        if not self._is_installed():
            self._replace(home.release, self._unpack_release)
        old = os.fsdecode(self._view.read(home.launcher) or b"")
        new = launcher(self.argv(), manifest.python, os.path.join(manifest.folder, JOIN))
        if new != old:
            replace_file(home.launcher, os.fsencode(new), 0o700)
            for name in os.listdir(home.folder):  # what the old command names may be running this
                if name.startswith(("engine-", "python-")) and name not in old + new:
                    shutil.rmtree(os.path.join(home.folder, name), ignore_errors=True)

    def _replace(self, path: str, fill: Callable[[str], None]) -> None:
        new, old = (os.path.join(self._home.folder, name) for name in (".new", ".old"))
        try:
            for leftover in (new, old):
                shutil.rmtree(leftover, ignore_errors=True)
            fill(new)
            with contextlib.suppress(FileNotFoundError):
                os.rename(path, old)
            os.rename(new, path)
        finally:
            for leftover in (new, old):
                shutil.rmtree(leftover, ignore_errors=True)


def make_member_folder(home: MemberHome) -> None:
    previous = os.umask(0o022)  # a team's umask would let the group write the folders above it
    try:
        os.makedirs(home.folder, 0o700, exist_ok=True)
        os.makedirs(os.path.dirname(os.path.join(home.home, COMMAND)), exist_ok=True)
    finally:
        os.umask(previous)


def link_command(home: MemberHome) -> None:
    """A provision that the member installed there stays. It can update too."""
    command = os.path.join(home.home, COMMAND)
    if os.path.islink(command) and not os.path.exists(command):
        os.unlink(command)
    with contextlib.suppress(FileExistsError):
        os.symlink(home.launcher, command)
