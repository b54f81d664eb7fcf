"""The `ssh` transport: the user's own OpenSSH, with their config, keys, jump hosts and open masters."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import IO

from provision.errors import Unreachable
from provision.transport import bundle
from provision.transport.askpass import Askpass, has_own_askpass, is_about_host_key
from provision.transport.attempt import Attempt, Phase, StaleLogin
from provision.transport.bootstrap import Bootstrap
from provision.transport.kept import KeptLogins, Multiplexing, OldGroups
from provision.transport.login_record import was_free
from provision.transport.pipe import STDERR_TAIL_BYTES, Pipe, ProcessPipe
from provision.transport.prompts import POLL_SECONDS
from provision.transport.ssh_config import arguments, options, resolve
from provision.transport.ssh_log import SshLog
from provision.transport.ssh_versions import SINCE, Version, unknown_to_ssh

KEPT_SECONDS = 5.0  # for a kept login to open a session, which takes one round trip
_PROXY_SHELL = os.path.join(os.path.dirname(os.path.abspath(__file__)), "proxy_shell.sh")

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


class _DeadMaster(Exception):
    """A kept login's connection is gone, as after a laptop has slept, and its ssh has not noticed."""


class SshPipe(ProcessPipe):
    def __init__(
        self, argv: Sequence[str], environment: Mapping[str, str], log: SshLog, proxy_log: IO[bytes] | None
    ) -> None:
        super().__init__(argv, environment)
        self._log, self._proxy_log, self._unfinished = log, proxy_log, b""

    def _drain_stderr(self) -> None:
        if self._proxy_log and not self._proxy_log.closed:
            self._take_stderr(self._proxy_log.read(1 << 16))
        super()._drain_stderr()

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
        """End ssh, and the proxies and prompts that it started. After the login, a master may need the proxies."""
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                (os.kill if self._log.is_authenticated else os.killpg)(self.process.pid, signal.SIGKILL)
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
        self.kept = KeptLogins(program)
        self._overrides = _OVERRIDES  # those that this ssh isn't known to lack
        self._passphrases: dict[str, str] = {}  # by prompt, so that a hundred logins ask once

    def forget(self) -> None:
        self._passphrases.clear()

    def open(self, attempt: Attempt) -> Pipe:
        # In a crowd whose logins have never asked for anything, each master would be ended at once.
        is_likely_free = attempt.follows_success and was_free(attempt.endpoint)
        operator = attempt.operator
        may_ask = (operator.is_present or has_own_askpass()) and not (operator.is_early or is_likely_free)
        while True:
            with self.kept.multiplexing(attempt, may_ask) as sharing:
                try:
                    return self._open(attempt, sharing)
                except _OldSsh as old:
                    known = self._overrides.items()
                    self._overrides = {key: value for key, value in known if SINCE.get(key, (0, 0)) < old.older_than}
                except (_DeadMaster, OldGroups) as stale:
                    why = "lacks a group that the account has now" if isinstance(stale, OldGroups) else "is silent"
                    if not (sharing.login and sharing.login.end(self._program)):
                        raise Unreachable(f"the kept login to {attempt.host} {why}; end its ssh process") from None
                    attempt.operator.notify(f"logging in again, since the kept login to {attempt.host} {why}")
                    raise StaleLogin() from None

    def _open(self, attempt: Attempt, sharing: Multiplexing) -> Pipe:
        endpoint, log, overrides = attempt.endpoint, SshLog(attempt), self._overrides
        bootstrap = Bootstrap(endpoint.python, partial(sharing.check_groups, attempt) if sharing.login else None)
        with contextlib.ExitStack() as stack:
            askpass = stack.enter_context(contextlib.closing(Askpass(attempt)))
            is_batch = not (attempt.operator.is_present or askpass.is_users_own or endpoint.password is not None)
            argv = [self._program, *options(*map("=".join, overrides.items())), *sharing.options]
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
                proxy_log = None
                if sharing.hides_proxy_messages:
                    proxy_log = stack.enter_context(tempfile.NamedTemporaryFile(buffering=0, dir=askpass.folder))
                    environment |= {"PROVISION_SHELL": environment.get("SHELL") or "/bin/sh", "SHELL": _PROXY_SHELL}
                    environment["PROVISION_PROXY_LOG"] = proxy_log.name
                pipe = SshPipe(argv, environment, log, proxy_log)
            except OSError as error:
                raise Unreachable(f"can't start ssh ({error.strerror}); try fewer targets at once with -f") from None
            try:
                bundle.program(compiled=True)  # while the handshake leaves us idle
                printed = self._log_in(attempt, pipe, askpass, log, is_batch, overrides, sharing.was_open)
                # A socket of ours stands for one user name, which its master has logged in with.
                pipe.is_authenticated = log.is_authenticated or sharing.was_open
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
        is_kept: bool,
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
            is_silent = printed == b"" or time.monotonic() - attempt.since > min(KEPT_SECONDS, attempt.connect_seconds)
            if is_kept and is_silent and not log.is_connecting:
                raise _DeadMaster()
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
        if attempt.method == "publickey" and prompt.startswith("Enter passphrase for key"):
            attempt.needed_person = True
            with attempt.clock_stopped(), attempt.operator.exclusive():
                was_wrong = log.passphrases.get(prompt) == self._passphrases.get(prompt)
                if was_wrong or prompt not in self._passphrases:
                    self._passphrases[prompt] = attempt.ask(prompt, False) or ""
                log.passphrases[prompt] = self._passphrases[prompt]
                return log.passphrases[prompt]
        log.has_answered = attempt.method in ("password", "keyboard-interactive")
        return attempt.answer(prompt, False, is_from_target=log.has_answered)
