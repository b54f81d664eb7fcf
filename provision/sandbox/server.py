"""An SSH server in this process, on a Unix socket in a folder that only the caller can enter."""

from __future__ import annotations

import contextlib
import io
import logging
import os
import selectors
import shutil
import socket
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import paramiko
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from paramiko.common import AUTH_FAILED, AUTH_SUCCESSFUL, OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED, OPEN_SUCCEEDED

from provision.sandbox.commands import Commands
from provision.sandbox.files import write
from provision.sandbox.layout import Account

# A socket's path has 104 bytes on macOS and 108 on Linux, and ours adds 32 to its parent's.
_MAX_PARENT_BYTES = 68
_LOG = "provision.sandbox"


class Access(NamedTuple):
    socket: str
    identity: str
    known_hosts: str


class Server:
    """Each account has a key of its own, which also tells the server which machine's home is meant."""

    def __init__(self) -> None:
        # Without a handler, paramiko prints a traceback whenever a client hangs up.
        logger = logging.getLogger(_LOG)
        logger.handlers, logger.propagate = [logging.NullHandler()], False
        self._host_key, _ = _new_key()
        self._accounts: dict[bytes, Account] = {}
        self._authorized: dict[tuple[Path, tuple[str, ...]], Access] = {}
        self._transports: list[paramiko.Transport] = []
        self._commands = Commands()
        parent = tempfile.gettempdir()
        fits = len(os.fsencode(parent)) <= _MAX_PARENT_BYTES
        with contextlib.ExitStack() as cleanup:
            self._folder = Path(tempfile.mkdtemp(prefix="provision-", dir=parent if fits else "/tmp"))
            cleanup.callback(shutil.rmtree, self._folder, ignore_errors=True)
            self._socket = str(self._folder / "sshd")
            self._listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
            self._listener.bind(self._socket)
            self._listener.listen(socket.SOMAXCONN)
            # Closing a listener doesn't wake the thread that waits on it, so this pair does.
            self._stop, self._stopped = map(cleanup.enter_context, socket.socketpair())
            self._cleanup = cleanup.pop_all()
        self._thread = threading.Thread(target=self._accept, name="sandbox", daemon=True)
        self._thread.start()

    def authorize(self, account: Account, hosts: Sequence[str]) -> Access:
        known = (account.home, tuple(hosts))
        if known not in self._authorized:
            key, private = _new_key()
            identity, known_hosts = (self._folder / f"{name}{len(self._authorized)}" for name in ("key", "known_hosts"))
            write(identity, private, 0o600)
            host_key = f"{self._host_key.get_name()} {self._host_key.get_base64()}"
            names = dict.fromkeys(name for host in hosts for name in (host, host.lower()))
            write(known_hosts, "".join(f"{name} {host_key}\n" for name in names), 0o600)
            self._accounts[key.asbytes()] = account
            self._authorized[known] = Access(self._socket, str(identity), str(known_hosts))
        return self._authorized[known]

    def close(self) -> None:
        with self._cleanup:
            self._stop.send(b".")
            self._thread.join()
            for transport in self._transports:
                transport.close()
            self._commands.end_all()

    def _accept(self) -> None:
        with selectors.PollSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._stopped, selectors.EVENT_READ)
            while all(key.fileobj is self._listener for key, _ in selector.select()):
                with contextlib.suppress(OSError):
                    self._serve(self._listener.accept()[0])

    def _serve(self, connection: socket.socket) -> None:
        transport = paramiko.Transport(connection)
        transport.set_log_channel(_LOG)
        transport.add_server_key(self._host_key)
        self._transports = [*(other for other in self._transports if other.is_active()), transport]
        transport.start_server(threading.Event(), _Login(self._accounts, self._commands))


class _Login(paramiko.ServerInterface):
    """One connection. It may run commands; the base class refuses passwords, terminals and forwarding."""

    def __init__(self, accounts: dict[bytes, Account], commands: Commands) -> None:
        self._accounts, self._commands = accounts, commands
        self._account: Account | None = None

    def get_allowed_auths(self, username: str) -> str:
        return "publickey"

    def check_auth_publickey(self, username: str, key: paramiko.PKey) -> int:
        account = self._accounts.get(key.asbytes())
        if account is None or account.login != username:
            return AUTH_FAILED
        self._account = account
        return AUTH_SUCCESSFUL

    def check_channel_request(self, kind: str, chanid: int) -> int:
        return OPEN_SUCCEEDED if kind == "session" else OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED

    def check_channel_exec_request(self, channel: paramiko.Channel, command: bytes) -> bool:
        return self._account is not None and self._commands.start(self._account, command, channel)


def _new_key() -> tuple[paramiko.PKey, str]:
    encoding = (serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption())
    private = Ed25519PrivateKey.generate().private_bytes(*encoding).decode()
    return paramiko.Ed25519Key(file_obj=io.StringIO(private)), private
