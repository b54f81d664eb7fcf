"""Receives the prompts of an `ssh` that has no terminal, through SSH_ASKPASS and a private socket."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import tempfile
from collections.abc import Callable

from provision.errors import Unreachable
from provision.transport.attempt import Attempt

_PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "askpass.sh")
_LONGEST_FOLDER = 70  # a socket's path may have about 100 bytes


def private_folder() -> str:
    """A new private folder whose path is short enough to hold a socket."""
    for parent in (os.environ.get("XDG_RUNTIME_DIR"), os.environ.get("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"):
        if parent and len(os.fsencode(os.path.abspath(parent))) <= _LONGEST_FOLDER:
            with contextlib.suppress(OSError):
                return tempfile.mkdtemp(prefix="provision-", dir=os.path.abspath(parent))
    raise Unreachable("can't make a temporary folder on this machine; set TMPDIR to a short, writable path")


def is_about_host_key(prompt: str) -> bool:
    return "(yes/no" in prompt or prompt.startswith("Please type 'yes'")


def has_own_askpass() -> bool:
    return bool(os.environ.get("SSH_ASKPASS")) and os.environ.get("SSH_ASKPASS_REQUIRE") in ("force", "prefer")


class Askpass:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.folder = private_folder()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(os.path.join(self.folder, "socket"))
        self.listener.listen()
        self.listener.setblocking(False)
        self._open: list[socket.socket] = []
        self.is_users_own = has_own_askpass()

    def environment(self, may_be_old: bool = True) -> dict[str, str]:
        if self.is_users_own:
            return dict(os.environ)
        return {
            **({"DISPLAY": "none"} if may_be_old else {}),  # before OpenSSH 8.4, this is what turns SSH_ASKPASS on
            **os.environ,
            "SSH_ASKPASS": _PROGRAM,
            "SSH_ASKPASS_REQUIRE": "force",
            "PROVISION_ASKPASS_PYTHON": sys.executable,
            "PROVISION_ASKPASS_FOLDER": self.folder,
        }

    def serve(self, answer: Callable[[str], str]) -> None:
        """Deal with a prompt, if one waits. If `answer` raises, end ssh before `close`, or it sends an empty one."""
        try:
            link, _ = self.listener.accept()
        except BlockingIOError:
            return
        self._open.append(link)
        link.setblocking(True)
        with link.makefile("rb") as incoming:
            kind, _, prompt = incoming.read().decode("utf-8", "replace").partition("\0")
        if kind == "none":  # such as "touch your token"
            self._attempt.needed_person = True
            self._attempt.operator.notify(prompt)
            return
        self._attempt.needed_person |= kind == "confirm"
        text = self._attempt.ask(f"{prompt} (yes/no) ", True) or "no" if kind == "confirm" else answer(prompt)
        with link, contextlib.suppress(OSError):
            link.sendall(os.fsencode(text) + b"\n")

    def close(self) -> None:
        for link in (*self._open, self.listener):
            link.close()
        with contextlib.suppress(OSError):
            os.unlink(os.path.join(self.folder, "socket"))
            os.rmdir(self.folder)
