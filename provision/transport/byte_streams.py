"""The byte stream under the fabric transport: TCP, a Unix socket, or the user's ProxyCommand."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Mapping

from provision.transport.askpass import private_folder
from provision.transport.attempt import Attempt
from provision.transport.channel import TimeoutSocket
from provision.transport.ssh_config import SshSettings

_LONGEST_SOCKET_PATH = 100
_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}


def over_tcp(attempt: Attempt, config: SshSettings) -> TimeoutSocket:
    host, wanted = config.get("hostname"), _FAMILIES.get(config.get("addressfamily"), socket.AF_UNSPEC)
    try:
        addresses = socket.getaddrinfo(host, config.get("port"), wanted, socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise attempt.unknown_name(host) from None
    failure = attempt.unknown_name(host)
    for family, _, _, _, address in addresses:
        with contextlib.ExitStack() as on_failure:
            try:
                wire = on_failure.enter_context(TimeoutSocket(family))
                wire.settimeout(attempt.connect_seconds / len(addresses))
                wire.connect(address)
                wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            except ConnectionRefusedError:
                failure = attempt.not_listening()
            except TimeoutError:
                failure = attempt.no_greeting()
            except OSError as error:
                failure = attempt.no_route(str(error.strerror))
            else:
                on_failure.pop_all()
                return wire
    raise failure


def over_unix_socket(attempt: Attempt, path: str) -> TimeoutSocket:
    wire = TimeoutSocket(socket.AF_UNIX)
    with contextlib.ExitStack() as tidy:
        address = os.path.abspath(path)
        if len(os.fsencode(address)) > _LONGEST_SOCKET_PATH:
            tidy.callback(os.rmdir, folder := private_folder())
            os.symlink(address, address := os.path.join(folder, "socket"))
            tidy.callback(os.unlink, address)
        try:
            wire.connect(address)
        except OSError as error:
            wire.close()
            raise attempt.no_route(f"{path}: {error.strerror}") from None
    return wire


class Proxy:
    """paramiko's own ProxyCommand has no shell, loses stderr, and spins if the command dies."""

    def __init__(self, command: str, environment: Mapping[str, str]) -> None:
        ours, theirs = socket.socketpair()
        self.wire = TimeoutSocket(fileno=ours.detach())
        self._stderr_file = tempfile.TemporaryFile()  # noqa: SIM115
        self._passed_on = 0
        with theirs:
            self._process = subprocess.Popen(
                [environment.get("SHELL") or "/bin/sh", "-c", f"exec {command}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._stderr_file,
                env=environment,
                start_new_session=True,
            )

    def stderr_text(self) -> str:
        return os.pread(self._stderr_file.fileno(), 8192, 0).decode("utf-8", "replace").strip()

    def news(self) -> str:
        """What it has printed since the last call."""
        data = os.pread(self._stderr_file.fileno(), 8192, self._passed_on)
        self._passed_on += len(data)
        return data.decode("utf-8", "replace")

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGHUP)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._stderr_file.close()
