"""The `ssh` transport: the user's own OpenSSH, with their config, keys, jump hosts and open masters."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

from provision.errors import Unreachable
from provision.transport import bundle
from provision.transport.askpass import Askpass, is_about_host_key
from provision.transport.attempt import Attempt, Phase
from provision.transport.bootstrap import Bootstrap
from provision.transport.pipe import STDERR_TAIL_BYTES, Pipe, ProcessPipe
from provision.transport.prompts import POLL_SECONDS
from provision.transport.ssh_config import arguments, options, resolve
from provision.transport.ssh_log import SshLog
from provision.transport.ssh_versions import SINCE, Version, unknown_to_ssh

# Settings that suit a person's login and would break ours, or would rewrite known_hosts.
# An ssh that doesn't know one needs none. IgnoreUnknown can't say so, since ours would replace the user's.
_OVERRIDES = {
    "LogLevel": "DEBUG1",
    "ClearAllForwardings": "yes",
    "PermitLocalCommand": "no",
    "UpdateHostKeys": "no",
    "RemoteCommand": "none",
    "SessionType": "default",
    "StdinNull": "no",
    "ForkAfterAuthentication": "no",
}

# Connects to a Unix socket and hands it to ssh, so that no process stays in between.
_PASS_SOCKET = """
import _socket as s, os, sys
folder, name = os.path.split(os.environ["PROVISION_SOCKET"])
link = s.socket(s.AF_UNIX)
try:
    os.chdir(folder)
    link.connect(name)
except OSError as error:
    sys.exit(f"{folder}/{name}: {error.strerror}")
s.socket(fileno=1).sendmsg([b"\\0"], [(s.SOL_SOCKET, s.SCM_RIGHTS, link.fileno().to_bytes(4, sys.byteorder))])
"""


class _OldSsh(Exception):
    def __init__(self, older_than: Version) -> None:
        self.older_than = older_than


class SshPipe(ProcessPipe):
    def __init__(self, argv: Sequence[str], environment: Mapping[str, str], log: SshLog) -> None:
        super().__init__(argv, environment)
        self._log, self._unfinished = log, b""

    def _take_stderr(self, data: bytes) -> None:
        *lines, unfinished = (self._unfinished + data).split(b"\n")
        self._unfinished = unfinished[-STDERR_TAIL_BYTES:]
        super()._take_stderr(b"".join(self._log.take(line) for line in lines))

    def stderr(self) -> str:
        return super().stderr() + self._unfinished.decode("utf-8", "replace")

    def wait_for_output(self, askpass: Askpass) -> None:
        with selectors.PollSelector() as news:
            news.register(askpass.listener, selectors.EVENT_READ)
            for stream in (self._stdout, self._stderr):
                if not stream.closed:
                    news.register(stream, selectors.EVENT_READ)
            news.select(POLL_SECONDS)

    def abort(self) -> None:
        """End ssh, and the proxies and prompts that it started."""
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.close()

    def _end(self, patience: float) -> None:
        if self.receive(0) != b"":
            super()._end(patience)
            return
        # Our command is over. An ssh that stays has become the master of other sessions, perhaps the user's.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(patience)


class SshTransport:
    def __init__(self, program: str) -> None:
        self._program = program
        self._overrides = _OVERRIDES  # those that this ssh isn't known to lack
        self._passphrases: dict[str, str] = {}  # by prompt, so that a hundred logins ask once

    def forget(self) -> None:
        self._passphrases.clear()

    def open(self, attempt: Attempt) -> Pipe:
        while True:
            try:
                return self._open(attempt)
            except _OldSsh as old:
                known = self._overrides.items()
                self._overrides = {name: value for name, value in known if SINCE.get(name, (0, 0)) < old.older_than}

    def _open(self, attempt: Attempt) -> Pipe:
        endpoint, bootstrap, log = attempt.endpoint, Bootstrap(attempt.endpoint.python), SshLog(attempt)
        overrides = self._overrides
        with contextlib.closing(Askpass(attempt)) as askpass:
            is_batch = not (attempt.operator.is_present or askpass.is_users_own or endpoint.password is not None)
            argv = [self._program, *options(*map("=".join, overrides.items()))]
            argv += options("BatchMode=yes") if is_batch else []
            # We stop ssh ourselves after one wrong password, which leaves it three tries for a passphrase.
            argv += options("NumberOfPasswordPrompts=1") if askpass.is_users_own else []
            environment = askpass.environment(may_be_old=overrides != _OVERRIDES)
            if endpoint.socket:
                argv += options("ProxyUseFdpass=yes", 'ProxyCommand="$PROVISION_PYTHON" -I -S -c "$PROVISION_CODE"')
                environment |= {"SHELL": "/bin/sh", "PROVISION_PYTHON": sys.executable, "PROVISION_CODE": _PASS_SOCKET}
                environment["PROVISION_SOCKET"] = os.path.abspath(endpoint.socket)
            argv += [*arguments(endpoint, attempt.host), "-T", "-x", "--", attempt.host, bootstrap.command]
            try:
                pipe = SshPipe(argv, environment, log)
            except OSError as error:
                raise Unreachable(f"can't start ssh ({error.strerror}); try fewer targets at once with -f") from None
            try:
                bundle.program(compiled=True)  # while the handshake leaves us idle
                printed = self._log_in(attempt, pipe, askpass, log, is_batch, overrides)
                pipe.is_authenticated = log.is_authenticated
                bootstrap.start(pipe, attempt.operator.checkpoint, printed)
            except BaseException:
                pipe.abort()
                raise
        return pipe

    def _log_in(
        self,
        attempt: Attempt,
        pipe: SshPipe,
        askpass: Askpass,
        log: SshLog,
        is_batch: bool,
        overrides: Mapping[str, str],
    ) -> bytes:
        """Returns what the remote shell has printed so far."""
        # We enforce the timeout: ssh's ConnectTimeout would keep running while a jump host's code is being typed.
        knows_timeout = bool(attempt.endpoint.connect_timeout)
        while True:
            attempt.operator.checkpoint()
            pipe.wait_for_output(askpass)
            printed = pipe.receive(0)
            stderr_text = pipe.stderr()
            if printed or attempt.phase is Phase.AUTHENTICATED:
                attempt.reach(Phase.AUTHENTICATED)
                return printed or b""
            if log.rejected_methods:  # ssh would go on to ask for the same secret by another method
                raise attempt.refused(attempt.host, log.rejected_methods, "the password or code was wrong")
            if printed == b"":
                pipe.close()
                unknown = unknown_to_ssh(pipe.stderr())
                if unknown and unknown in overrides:
                    raise _OldSsh(SINCE[unknown])
                raise log.failure(pipe.stderr(), is_batch)
            askpass.serve(lambda prompt: self._answer(attempt, pipe, log, prompt))
            attempt.show_if_kept_waiting()
            if attempt.is_overdue():
                if knows_timeout:
                    raise attempt.timed_out("" if "timed out" in stderr_text else stderr_text)
                knows_timeout = True
                with contextlib.suppress(Unreachable):  # an old ssh has no -G
                    configured = resolve(self._program, attempt.endpoint, attempt.host).connect_seconds()
                    attempt.connect_seconds = configured or attempt.connect_seconds

    def _answer(self, attempt: Attempt, pipe: SshPipe, log: SshLog, prompt: str) -> str:
        pipe.stderr()  # brings the log up to the moment of the prompt
        if log.rejected_methods:
            raise attempt.refused(attempt.host, log.rejected_methods, "the password or code was wrong")
        if is_about_host_key(prompt) and attempt.phase < Phase.AUTHENTICATING:
            return attempt.ask(prompt, True) or "no"
        # A server can word its prompt as it likes, so only the method tells that ssh itself is asking.
        if log.method == "publickey" and prompt.startswith("Enter passphrase for key"):
            with attempt.clock_stopped(), attempt.operator.exclusive():
                was_wrong = log.passphrases.get(prompt) == self._passphrases.get(prompt)
                if was_wrong or prompt not in self._passphrases:
                    self._passphrases[prompt] = attempt.ask(prompt, False) or ""
                log.passphrases[prompt] = self._passphrases[prompt]
                return log.passphrases[prompt]
        log.has_answered = log.method in ("password", "keyboard-interactive")
        return attempt.answer(prompt, False, is_from_target=log.has_answered)
