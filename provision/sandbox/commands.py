"""Runs an SSH channel's command as sshd would, and ends what is left of them when the server stops."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from typing import IO

import paramiko

from provision.sandbox.layout import Account

GRACE_SECONDS = 2.0

_CHUNK_BYTES = 1 << 16
_AS_UNDER_SSHD = {"SSH_CLIENT": "127.0.0.1 0 22", "SSH_CONNECTION": "127.0.0.1 0 127.0.0.1 22"}
_LINK_ERRORS = (OSError, EOFError, paramiko.SSHException)


class Commands:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._ended = False

    def start(self, account: Account, command: bytes, channel: paramiko.Channel) -> bool:
        # Every build of bash reads .bashrc when its stdin is a socket; only some go by $SSH_CLIENT.
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            try:
                process = None if self._ended else _spawn(account, command, theirs)
            except (OSError, ValueError):
                process = None
            if process is None:
                ours.close()
                return False
            self._running.add(process)
        _in_background(lambda: _feed(channel, ours))
        _in_background(lambda: self._forward_output(process, channel))
        return True

    def end_all(self) -> None:
        """Call once the connections are closed: an agent then cleans up and ends by itself."""
        with self._lock:
            self._ended = True
            running = list(self._running)
        for number in (signal.SIGHUP, signal.SIGKILL):
            deadline = time.monotonic() + GRACE_SECONDS
            for process in running:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    if process in self._running:
                        os.killpg(process.pid, number)
            for process in running:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(max(0.0, deadline - time.monotonic()))

    def _forward_output(self, process: subprocess.Popen[bytes], channel: paramiko.Channel) -> None:
        stdout, stderr = process.stdout, process.stderr
        assert stdout and stderr
        errors = _in_background(lambda: _forward(stderr, channel.sendall_stderr))
        _forward(stdout, channel.sendall)
        errors.join()
        status = process.wait()
        with self._lock:
            self._running.discard(process)
        with contextlib.suppress(*_LINK_ERRORS):
            # A quick command could otherwise close the channel before paramiko has said yes to running it.
            channel.get_transport().global_request("keepalive@openssh.com", wait=True)
            channel.send_exit_status(status if status >= 0 else 128 - status)
            channel.close()


def _spawn(account: Account, command: bytes, stdin: socket.socket) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [account.shell, "-c", command],
        stdin=stdin.fileno(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=account.home,
        env={**account.environment, **_AS_UNDER_SSHD},
        umask=0o022,
        bufsize=0,
        start_new_session=True,
    )


def _feed(channel: paramiko.Channel, stdin: socket.socket) -> None:
    with stdin, contextlib.suppress(*_LINK_ERRORS):
        while data := channel.recv(_CHUNK_BYTES):
            stdin.sendall(data)


def _forward(output: IO[bytes], send: Callable[[bytes], None]) -> None:
    with output, contextlib.suppress(*_LINK_ERRORS):
        while data := output.read(_CHUNK_BYTES):
            send(data)


def _in_background(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="sandbox command", daemon=True)
    thread.start()
    return thread
