"""A paramiko channel as a pipe."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

import paramiko

from provision.transport.pipe import Pipe

_SLICE_SECONDS = 0.1
_PIECE_BYTES = 32768


class TimeoutSocket(socket.socket):
    """paramiko retries a blocked write for ever. This gives up, so that a silent peer can't hold a thread."""

    patience = 30.0

    def send(self, data: Any, flags: int = 0, /) -> int:
        deadline = time.monotonic() + self.patience
        while time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                return super().send(data, flags)
        raise BrokenPipeError("the server accepts no more data")

    def cut(self) -> None:
        with contextlib.suppress(OSError):
            self.shutdown(socket.SHUT_RDWR)
        self.close()


class Tunnel:
    """A channel through a jump host, as a socket. A bare one raises in paramiko's thread if closed after its link."""

    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def __getattr__(self, name: str) -> Any:
        return getattr(self._channel, name)

    def close(self) -> None:
        with contextlib.suppress(OSError, EOFError, paramiko.SSHException):
            self._channel.close()


class ChannelPipe(Pipe):
    is_authenticated = True

    def __init__(self, channel: paramiko.Channel, wire: TimeoutSocket, disconnect: Callable[[], None]) -> None:
        self._channel, self._wire, self._disconnect = channel, wire, disconnect
        self._is_hung_up = False

    def send(self, data: bytes, timeout: float) -> None:
        if self._is_hung_up:
            raise BrokenPipeError("the pipe is closed")
        self._wire.patience = timeout
        self._channel.settimeout(timeout)
        try:
            # In pieces, since sendall copies all that is left for each packet.
            for start in range(0, len(data), _PIECE_BYTES):
                self._channel.sendall(data[start : start + _PIECE_BYTES])
        except (EOFError, paramiko.SSHException):
            raise BrokenPipeError("the pipe is closed") from None

    def receive(self, timeout: float) -> bytes | None:
        deadline = time.monotonic() + timeout
        while True:
            self._drain_stderr()  # unread stderr would block stdout
            self._channel.settimeout(max(0.0, min(_SLICE_SECONDS, deadline - time.monotonic())))
            try:
                return self._channel.recv(1 << 18)
            except TimeoutError:
                if time.monotonic() >= deadline:
                    return None
            except (OSError, EOFError, paramiko.SSHException):
                return b""

    def _drain_stderr(self) -> None:
        with contextlib.suppress(OSError, EOFError, paramiko.SSHException):
            if self._channel.recv_stderr_ready():
                self._take_stderr(self._channel.recv_stderr(1 << 22))

    def hang_up(self) -> None:
        def send_end() -> None:
            with contextlib.suppress(OSError, EOFError, paramiko.SSHException):
                self._channel.shutdown_write()

        if not self._is_hung_up:
            self._is_hung_up = True
            threading.Thread(target=send_end, daemon=True).start()  # it blocks if the peer is silent

    def close(self) -> None:
        self._hang_up_and_wait()
        self._disconnect()
