"""Starts the agent behind whatever shell the account has, however noisy its start-up files are."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
from collections.abc import Callable

from provision.errors import InputError, Unreachable
from provision.transport import bundle
from provision.transport.pipe import Pipe
from provision.transport.prompts import one_line

PYTHONS = ("python3", "/usr/bin/python3", "/usr/libexec/platform-python", "python")
START_SECONDS = 45.0
NUDGE_SECONDS = 1.0


class NoAgent(Unreachable):
    """The pipe ended or stayed silent before the agent answered. The transport can add the reason."""

    def __init__(self, printed: str, timed_out: bool) -> None:
        what = "did not run our command in time" if timed_out else "ended before running our command"
        shown = f"it printed: {printed}" if printed else "it printed nothing"
        super().__init__(f"the login shell {what}; look for exec, exit or read in its start-up files ({shown})")
        self.printed, self.timed_out = printed, timed_out


class NoPython(Unreachable):
    """The shell ran our command, and found nothing to run the agent with."""


class Bootstrap:
    """One attempt: run `command` (or `argv`) on the target, then call `start` with its pipe."""

    def __init__(self, python: str | None = None, check_groups: Callable[[set[str]], None] | None = None) -> None:
        """`check_groups` gets the account's groups that the login lacks, before the agent is sent."""
        if python and not re.fullmatch(r"[\w@%+=:,./~ -]+", python):
            raise InputError(f"python: {python!r} has characters that are special in some shells; use a symlink")
        self._nonce = os.urandom(4).hex()
        # Neither marker appears whole in the command, which a wrapper may print.
        self._ready, self._no_python = (f"@@{word}-{self._nonce}@@".encode() for word in ("RDY", "NOPY"))
        self._pythons = [python] if python else list(PYTHONS)
        candidates = " ".join(re.sub(r'^"~/', '"$HOME/', f'"{name}"') for name in self._pythons)
        # A Python that is too old or broken exits by itself, and the loop goes on to the next.
        script = (
            f'for p in {candidates}; do command -v "$p" >/dev/null 2>&1 || continue; '
            f'"$p" -I -S -c "$0" && exit 0; [ $? -gt 128 ] && exit 1; done; echo @@NOPY-"{self._nonce}"@@; exit 127'
        )
        self._check_groups = check_groups
        if check_groups:
            script = f'(echo @@GROUPS-"{self._nonce}"@@$(id -G)/$(id -G "$(id -un)")/) 2>/dev/null; {script}'
        first_stage = (
            "import os,sys,zlib,binascii;sys.version_info<(3,6) and sys.exit(1);"
            f'os.write(1,("@@%s/%d@@RDY-"%(sys.implementation.cache_tag,sys.version_info[3]=="final")+"{self._nonce}@@").encode());'
            "import json,signal,threading,typing;"  # the agent needs them, and its code is a round trip away
            "exec(zlib.decompress(binascii.a2b_base64("
            f'next(l for l in sys.stdin.buffer if l[:10]==b"#{self._nonce}:")[10:])))'
        )
        self.argv = ["/bin/sh", "-c", script, first_stage]
        # Single quotes without backslashes, `!` or newlines are all that bash, zsh, tcsh and fish agree on.
        self.command = f"exec /bin/sh -c '{script}' '{first_stage}'"

    def has_begun(self, printed: bytes) -> bool:
        """Whether this holds output of our command, and not only of what runs before it."""
        return self._ready in printed or self._no_python in printed

    def start(self, pipe: Pipe, checkpoint: Callable[[], None] = lambda: None, printed: bytes = b"") -> None:
        """Wait for the first stage and send it the agent. `printed` is what was already taken from the pipe."""
        # Empty lines answer a start-up file that reads. If it ran `exec zsh` or `newgrp` instead, our command is
        # lost and a new shell is reading stdin, so we type the command there. The first stage skips all of these.
        typed = self.command.encode() + b"\n"
        nudges = [(1, b"\n\n\n"), (2, typed), (8, b"\n"), (16, typed)]
        since = time.monotonic()
        while self._ready not in printed:
            if self._no_python in printed:
                raise NoPython(
                    f"no Python 3.6 or newer on the target (tried {', '.join(self._pythons)}); "
                    "set `python:` for its cluster, or ansible_python_interpreter"
                )
            checkpoint()
            data = pipe.receive(0.1)
            waited = time.monotonic() - since
            if data == b"" or waited > START_SECONDS:
                text = printed.decode("utf-8", "replace") + pipe.stderr()
                raise NoAgent(one_line(text.replace(self.command, "")), timed_out=data != b"")
            printed = printed[-4096:] + (data or b"")
            if data is None and nudges and waited > NUDGE_SECONDS * nudges[0][0]:
                with contextlib.suppress(OSError):
                    pipe.send(nudges.pop(0)[1], START_SECONDS)
        groups = re.search(rf"@@GROUPS-{self._nonce}@@([\d ]+)/([\d ]+)/".encode(), printed)
        if groups and self._check_groups:
            self._check_groups({*groups[2].decode().split()} - {*groups[1].decode().split()})
        # Bytecode is stable across the final releases of one Python version.
        same_python = f"@@{sys.implementation.cache_tag}/1".encode() + self._ready
        pipe.takes_bytecode = sys.version_info.releaselevel == "final" and same_python in printed
        self._send(pipe, b"\n#" + self._nonce.encode() + b":" + bundle.program(compiled=pipe.takes_bytecode) + b"\n")

    def _send(self, pipe: Pipe, data: bytes) -> None:
        try:
            pipe.send(data, START_SECONDS)
        except OSError:
            raise NoAgent(one_line(pipe.stderr()), timed_out=False) from None
