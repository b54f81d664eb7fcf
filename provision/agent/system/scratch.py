"""A private folder for programs that the agent was sent. It lasts as long as the agent."""

import contextlib
import os
from typing import TYPE_CHECKING, Iterator, Optional

from provision.agent.failure import Failure
from provision.agent.view import View

if TYPE_CHECKING:
    import subprocess

_REMOVE = 'read -r _; rm -rf -- "$1"'


class Scratch:
    def __init__(self) -> None:
        self._path = ""
        self._handle = -1
        self._watchdog: Optional["subprocess.Popen[bytes]"] = None

    def folder(self, view: View) -> str:
        """It is made at the first call, and again if a cleaner or a task has removed it."""
        if not self._is_there():
            self.remove()
            self._make(view)
        return self._path

    @contextlib.contextmanager
    def subfolder(self, view: View) -> Iterator[str]:
        import tempfile

        with tempfile.TemporaryDirectory(dir=self.folder(view)) as path:
            yield path

    def _is_there(self) -> bool:
        with contextlib.suppress(OSError):
            return os.path.samestat(os.lstat(self._path), os.fstat(self._handle))
        return False

    def _make(self, view: View) -> None:
        import tempfile

        from provision.agent.system.process import start_watchdog
        from provision.agent.system.shared_access import shared_place

        places = list(filter(None, (view.environment.get("TMPDIR"), "/tmp", "/var/tmp", view.home)))
        for place in places:
            with contextlib.suppress(OSError):
                self._path = tempfile.mkdtemp(prefix=".provision-", dir=view.resolve(place))
                self._handle = os.open(self._path, os.O_RDONLY)
                os.chmod(self._path, 0o700)
                may_run = not os.statvfs(self._path).f_flag & getattr(os, "ST_NOEXEC", 0)
                # Whoever can write in the home has the account anyway.
                if may_run and (place == view.home or not shared_place(view, self._path)):
                    with contextlib.suppress(OSError):  # at the process limit
                        self._watchdog = start_watchdog(_REMOVE, [self._path], {"PATH": "/usr/bin:/bin"})
                    return
            self.remove()
        raise Failure(
            f"none of {', '.join(places)} can hold a private folder from which programs may run; "
            "set TMPDIR in `environment`"
        )

    def remove(self) -> None:
        if self._watchdog:
            with self._watchdog:
                self._watchdog.kill()
        if self._is_there():
            import shutil

            shutil.rmtree(self._path, ignore_errors=True)
        if self._handle >= 0:
            os.close(self._handle)
        self._path, self._handle, self._watchdog = "", -1, None
