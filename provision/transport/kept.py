"""Logins that stay open between commands: OpenSSH's own masters, each on a private socket of ours."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from provision.errors import Unreachable
from provision.transport.attempt import Attempt
from provision.transport.endpoint import Endpoint
from provision.transport.login_folder import digest, login_folder
from provision.transport.prompts import one_line
from provision.transport.ssh_config import SshSettings, options, quoted_path, resolve, split_hop

DEFAULT_SECONDS = 600
MAX_KEPT = 32  # without `keep_login`: one passphrase can open a whole class's accounts
_SOCKET = re.compile(r"[0-9a-f]{24}-[0-9]+")
_CONTROL_SECONDS = 10


def _listens(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(1)
        try:
            link.connect(path)
        except OSError:
            return False
    return True


class OldGroups(Exception):
    """The account has been added to a group since its kept login was made."""


class KeptLogin(NamedTuple):
    """A socket, whose master may or may not be running."""

    path: str

    def is_open(self) -> bool:
        return _listens(self.path)

    def destination(self) -> str:
        return one_line(self._description()[0]) or "an unknown host"

    def lacked_groups(self) -> set[str]:
        """The account's groups that the login lacked from the start."""
        return set(self._description()[2].split())

    def _description(self) -> tuple[str, str, str]:
        with contextlib.suppress(OSError), open(f"{self.path}.name", encoding="utf-8", errors="replace") as file:
            return file.read().partition("\n")
        return "", "", ""

    def describe(self, destination: str, lacked_groups: set[str]) -> None:
        with contextlib.suppress(OSError), open(f"{self.path}.name", "w", encoding="utf-8", errors="replace") as file:
            file.write(f"{destination}\n{' '.join(lacked_groups)}\n")

    def end(self, program: str) -> bool:
        """Whether it is closed now. A command that is using it may finish, and the login ends with that command."""
        argv = [program, "-F", os.devnull, *options(f"ControlPath={quoted_path(self.path)}"), "-O", "stop", "kept"]
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_CONTROL_SECONDS)
        if self.is_open():
            return False
        for path in (self.path, f"{self.path}.name"):
            with contextlib.suppress(OSError):
                os.unlink(path)
        return True


def kept_logins() -> list[KeptLogin]:
    folder = login_folder()
    names = sorted(os.listdir(folder)) if folder else []
    return [KeptLogin(f"{folder}/{name}") for name in names if _SOCKET.fullmatch(name)]


class Multiplexing(NamedTuple):
    """How one login shares its connection. By default that is left to the user's ssh config."""

    options: tuple[str, ...] = ()
    login: KeptLogin | None = None
    was_open: bool = False
    hides_proxy_messages: bool = False  # as ssh does when it may become a master that persists

    def check_groups(self, attempt: Attempt, lacked: set[str]) -> None:
        attempt.lacked_groups = lacked
        if self.login and self.was_open and not lacked <= self.login.lacked_groups():
            raise OldGroups()


class KeptLogins:
    def __init__(self, program: str) -> None:
        self._program = program
        self._settings: dict[tuple[Endpoint, str], SshSettings | None] = {}
        self._starting: dict[str, threading.Lock] = {}
        self.new: list[str] = []  # the destinations that this command leaves open without `keep_login`

    def _resolve(self, endpoint: Endpoint, host: str) -> SshSettings | None:
        if (endpoint, host) not in self._settings:
            try:
                self._settings[endpoint, host] = resolve(self._program, endpoint, host)
            except (Unreachable, OSError):  # an old ssh has no -G; any other fault is the login's to report
                self._settings[endpoint, host] = None
        return self._settings[endpoint, host]

    def of(self, endpoint: Endpoint, host: str) -> list[KeptLogin]:
        """The sockets for this account on this host, with any `keep_login`."""
        existing = [] if endpoint.socket else kept_logins()
        if not existing or not (settings := self._resolve(endpoint, host)):
            return []
        start = _name_start(settings)
        return [login for login in existing if os.path.basename(login.path).startswith(start)]

    def open_one(self, endpoint: Endpoint, host: str) -> KeptLogin | None:
        wanted = f"-{_seconds(endpoint)}"
        found = [] if endpoint.keep_login == 0 else self.of(endpoint, host)
        return next((login for login in found if login.path.endswith(wanted) and login.is_open()), None)

    def has_hidden_step(self, endpoint: Endpoint, host: str) -> bool:
        """Whether a login may cost something unseen: in a ProxyCommand, or at a jump host whose master has closed."""
        settings = self._resolve(replace(endpoint, name="", user=None, rank=0, refusal_hint=""), host)
        if settings is None or settings.all("proxycommand"):
            return True
        hops = [split_hop(hop)[1] for hop in settings.unless_none("proxyjump").split(",") if hop]
        gates = [self._resolve(Endpoint("", ssh_config=endpoint.ssh_config), hop) for hop in hops]
        return any(gate is None or gate.all("controlpath") or gate.all("proxycommand") for gate in gates)

    @contextlib.contextmanager
    def multiplexing(self, attempt: Attempt, may_ask: bool) -> Iterator[Multiplexing]:
        """Only afterwards do we know whether a login asks for something. So any that may ask starts as a master."""
        endpoint, host = attempt.endpoint, attempt.host
        may_keep = endpoint.keep_login != 0 and not endpoint.socket and (may_ask or bool(endpoint.keep_login))
        kept = self.open_one(endpoint, host)
        settings = self._resolve(endpoint, host) if may_keep or kept else None
        if settings is None or _has_own_master(settings):
            yield _as_configured(settings) if settings else Multiplexing()
        elif kept and not may_keep:
            yield Multiplexing(_control_options(kept, "no", "no"), kept, was_open=True)
        elif folder := login_folder(make=True):
            login = KeptLogin(f"{folder}/{_name_start(settings)}-{_seconds(endpoint)}")
            with self._as_master(attempt, login, settings) as sharing:
                yield sharing
        else:
            attempt.operator.notify_once(
                "logins can't be kept open, since there is no private folder for their sockets; set XDG_RUNTIME_DIR"
            )
            yield Multiplexing()

    @contextlib.contextmanager
    def _as_master(self, attempt: Attempt, login: KeptLogin, settings: SshSettings) -> Iterator[Multiplexing]:
        words = _control_options(login, "auto", str(_seconds(attempt.endpoint)))
        if settings.get("serveraliveinterval", "0") == "0":  # or a firewall may forget the idle connection
            words += tuple(options("ServerAliveInterval=60"))
        # Two targets may be one account. The second waits for the first's master, and asks for nothing.
        with self._starting.setdefault(login.path, threading.Lock()):
            try:
                yield Multiplexing(words, login, login.is_open(), _has_proxy(settings))
            finally:
                if attempt.method and os.path.exists(login.path) and not attempt.found_socket_taken:
                    self._keep_or_end(attempt, login, settings)

    def _keep_or_end(self, attempt: Attempt, login: KeptLogin, settings: SshSettings) -> None:
        destination = f"{settings.get('user')}@{attempt.host.rpartition('@')[2]}"
        if attempt.endpoint.keep_login:
            login.describe(destination, attempt.lacked_groups)
        elif attempt.needed_person and sum(one.is_open() for one in kept_logins()) <= MAX_KEPT:
            login.describe(destination, attempt.lacked_groups)
            self.new.append(destination)
        else:
            login.end(self._program)


def _name_start(settings: SshSettings) -> str:
    """ssh's own %C leaves out the jump host, the key and the host keys. `host` is only the name as typed."""
    return digest(settings.without("host"))


def _seconds(endpoint: Endpoint) -> int:
    return endpoint.keep_login or DEFAULT_SECONDS


def _control_options(login: KeptLogin, master: str, persist: str) -> tuple[str, ...]:
    path = quoted_path(login.path)
    return tuple(options(f"ControlMaster={master}", f"ControlPath={path}", f"ControlPersist={persist}"))


def _as_configured(settings: SshSettings) -> Multiplexing:
    # `ControlMaster yes` would log in again, and then find its socket taken.
    words = options("ControlMaster=auto") if settings.get("controlmaster") == "true" else []
    return Multiplexing(tuple(words), hides_proxy_messages=_has_proxy(settings) and settings.is_on("controlpersist"))


def _has_proxy(settings: SshSettings) -> bool:
    return bool(settings.all("proxyjump") or settings.all("proxycommand"))


def _has_own_master(settings: SshSettings) -> bool:
    """Whether the user's own master is open, or their config keeps one open."""
    path = settings.unless_none("controlpath")
    return bool(path) and (
        (settings.is_on("controlmaster") and settings.is_on("controlpersist")) or _listens(os.path.expanduser(path))
    )
