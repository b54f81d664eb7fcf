"""Starts the account's shell in the two ways that sshd does, to see whether it works."""

import contextlib
import fcntl
import os
import re
import select
import signal
import socket
import struct
import subprocess
import termios
import time
from typing import Callable, Dict, List, NamedTuple, Optional, Tuple

from provision.agent.system.stray_processes import StrayProcesses

COMMAND, LOGIN = "a non-interactive shell", "an interactive login"

_KEPT = ("HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TZ", "SSH_CLIENT", "SSH_CONNECTION")
_FRESH = {"PATH": "/usr/local/bin:/usr/bin:/bin", "SSH_CLIENT": "127.0.0.1 0 22"}
# Looking as if we were in tmux, screen or zellij already keeps a start-up file from attaching us to a live session.
_AT_TERMINAL = {
    "TERM": "screen",
    "TMUX": "/dev/null,0,0",
    "STY": "0.provision",
    "ZELLIJ": "0",
    "PROVISION_TRIAL": "1",
    "HISTFILE": "/dev/null",
    "HISTCONTROL": "ignorespace",
    "fish_history": "",
    "DISABLE_AUTO_UPDATE": "true",  # oh-my-zsh would take what we type for an answer
}
# A $SHELL that is a script around bash never sees the dash before its name.
_LOGIN_FLAGS = {"zsh": ["-o", "histignorespace"], "bash": ["-l"]}
_ROWS, _COLUMNS = 14, 200  # under 15 rows, zsh leaves out its menu for new users
_MAX_OUTPUT_BYTES = 8 * 1024 * 1024
_POLL_SECONDS, _SETTLE_SECONDS = 0.1, 0.01
_UNPROMPTED_SECONDS = 5.0  # a start-up file may wait for a line without showing a prompt
_FULL_SCREEN = re.compile(rb"\x1b\[\?(?:1049|1047|47)([hl])")
_END_OF_INPUT = b"\x04"
_ESCAPES = re.compile(r"\x1b(\[[0-9;?>=]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[=>(].?)|\r")


class Verdict(NamedTuple):
    fault: Optional[str]  # None if the shell ran our command
    printed: str
    seconds: float
    output: bytes = b""  # all that a shell which ran our command has printed


class Questions(NamedTuple):
    """Code to run once the shell has started."""

    inside: str  # in the shell itself, if that is bash or zsh
    outside: str  # in a child, /bin/sh; one line without ', ! or \\, which other shells would read


class _Probe:
    def __init__(self, kind: str, shell: str, environment: Dict[str, str], questions: Optional[Questions]) -> None:
        self.kind, self.output, self.started = kind, bytearray(), time.monotonic()
        self._nonce = os.urandom(6).hex()
        # The quotes keep an echo of the command from being mistaken for its output.
        say = f'echo {self._nonce}""-ran'
        say = f"{questions.outside}; {say}" if questions else say
        fresh = {**_FRESH, **{name: environment[name] for name in _KEPT if name in environment}, "SHELL": shell}
        name = os.path.basename(shell)
        # A killed shell saves no history, and runs no logout file that could end what other logins use.
        leave = 'test -z "$PROVISION_TRIAL" || kill -9 $PPID'
        self._typed = [f" /bin/sh -c '{say}; {leave}'" if kind == LOGIN else f"/bin/sh -c '{say}'"]
        self._has_typed, self._last_output, self._was_raw = kind == COMMAND, self.started, False
        if questions and (kind == LOGIN or name in ("bash", "zsh")):
            # The terminal may end up in any shell. Those that can't read the first line go on to the second.
            fresh["PROVISION_INSIDE"] = f"{questions.inside}\n{self._typed[0]}"
            fresh["PROVISION_ASK"] = 'test -z "${BASH_VERSION-}${ZSH_VERSION-}" || eval "$PROVISION_INSIDE"'
            self._typed.insert(0, ' eval "$PROVISION_ASK"')
        if kind == COMMAND:
            # bash also reads .bashrc when its stdin is a socket, as it is under some sshds.
            self.descriptor, far = (end.detach() for end in socket.socketpair())
            argv, adopt_terminal = [name, "-c", self._typed[0]], None
        else:
            self.descriptor, far = os.openpty()
            fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("HHHH", _ROWS, _COLUMNS, 0, 0))
            fresh.update(_AT_TERMINAL, SSH_TTY=os.ttyname(far))
            argv = [f"-{name}", *_LOGIN_FLAGS.get(name, [])]
            adopt_terminal = _adopt_terminal
        try:
            self._process = subprocess.Popen(
                argv,
                executable=shell,
                cwd=fresh["HOME"] if os.access(fresh["HOME"], os.X_OK) else "/",
                env=fresh,
                stdin=far,
                stdout=far,
                stderr=far,
                start_new_session=True,
                preexec_fn=adopt_terminal,
            )
        except BaseException:
            os.close(self.descriptor)
            raise
        finally:
            os.close(far)

    @property
    def pause(self) -> float:
        """Short only just after output, which may be the prompt."""
        is_due = not self._has_typed and time.monotonic() - self._last_output < 5 * _SETTLE_SECONDS
        return _SETTLE_SECONDS if is_due else _POLL_SECONDS

    def read(self, is_readable: bool, limit: float) -> Optional[Verdict]:
        """The verdict, once there is one."""
        has_exited = self._process.poll() is not None
        data = b""
        if is_readable or (has_exited and select.select([self.descriptor], [], [], 0)[0]):
            with contextlib.suppress(OSError):
                data = os.read(self.descriptor, 65536)
        self.output += data
        del self.output[:-_MAX_OUTPUT_BYTES]
        seconds = time.monotonic() - self.started
        if f"{self._nonce}-ran".encode() in self.output[-len(data) - 32 :]:
            return Verdict(None, "", seconds, bytes(self.output))
        if seconds > limit:
            return Verdict(f"hangs or loses the command (we waited {limit:.0f} s)", self._printed(), seconds)
        if not data and (has_exited or is_readable):
            return Verdict("exits before it runs a command", self._printed(), seconds)
        if data:
            self._last_output = time.monotonic()
        elif not self._has_typed and not self._type_at_prompt():
            remedy = 'have that line test `[ -z "$TMUX" ]` first'
            return Verdict(f"starts a full-screen program such as tmux, where we don't type ({remedy})", "", seconds)
        return None

    def _type_at_prompt(self) -> bool:
        """Text typed ahead could reach a live tmux session, or be taken as a password. False if we never can."""
        modes = termios.tcgetattr(self.descriptor)[3]
        is_raw, quiet = not modes & termios.ICANON, time.monotonic() - self._last_output
        is_settled, self._was_raw = is_raw == self._was_raw and quiet >= _SETTLE_SECONDS, is_raw
        shows_prompt = _ESCAPES.sub("", os.fsdecode(bytes(self.output[-512:])))[-1:] not in ("", "\n")
        if not is_settled or not (is_raw or shows_prompt or quiet > _UNPROMPTED_SECONDS):
            return True
        if _FULL_SCREEN.findall(self.output)[-1:] == [b"h"]:
            return False
        if is_raw or modes & termios.ECHO:
            self._has_typed = True
            os.write(self.descriptor, "".join(f"{line}\n" for line in self._typed).encode())
        else:  # ssh-add or kinit asks for a password, and gets none
            self.output += b"\n"
            self._last_output = time.monotonic()
            os.write(self.descriptor, _END_OF_INPUT)
        return True

    def _printed(self) -> str:
        text = _ESCAPES.sub("", os.fsdecode(bytes(self.output[-8192:])))
        lines = re.sub("|".join(map(re.escape, self._typed)), "", text).splitlines()
        return "\n".join([line[:300] for line in lines if line.strip()][-10:])

    def end(self) -> None:
        groups = {self._process.pid}
        with contextlib.suppress(OSError):
            groups.add(os.tcgetpgrp(self.descriptor))
        for group in groups - {0, os.getpgrp()}:
            with contextlib.suppress(OSError):
                os.killpg(group, signal.SIGKILL)
        os.close(self.descriptor)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)


def _adopt_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def try_shell(
    shell: str,
    environment: Dict[str, str],
    limits: Dict[str, float],
    tick: Callable[[], None],
    questions: Optional[Questions] = None,
) -> Dict[str, Verdict]:
    """Try each kind of shell in `limits`, all at once and each for at most its seconds."""
    verdicts: Dict[str, Verdict] = {}
    running: List[Tuple[_Probe, float]] = []
    with contextlib.ExitStack() as started:
        strays = StrayProcesses()
        started.callback(strays.end)
        for kind, limit in limits.items():
            try:
                with strays.tagging():
                    running.append((_Probe(kind, shell, environment, questions), limit))
                started.callback(running[-1][0].end)
            except (OSError, subprocess.SubprocessError) as error:
                verdicts[kind] = Verdict(f"can't be started ({error})", "", 0)
        while running:
            tick()
            pause = min(probe.pause for probe, _ in running)
            readable = select.select([probe.descriptor for probe, _ in running], [], [], pause)[0]
            for probe, limit in running:
                verdict = probe.read(probe.descriptor in readable, limit)
                verdicts.update({probe.kind: verdict} if verdict else {})
            running = [(probe, limit) for probe, limit in running if probe.kind not in verdicts]
    return verdicts
