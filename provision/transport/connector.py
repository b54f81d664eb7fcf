"""Opens a pipe to any endpoint: picks the transport, fails over between login nodes, and retries where that is safe."""

from __future__ import annotations

import contextlib
import functools
import shutil
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Protocol

from provision.errors import LoginRefused, Unreachable
from provision.transport.askpass import has_own_askpass
from provision.transport.attempt import Attempt, NoAnswer, StaleLogin
from provision.transport.endpoint import CONNECTIONS, Endpoint
from provision.transport.kept import KeptLogin
from provision.transport.local import open_local
from provision.transport.login_limits import LoginLimits, SshdAddress
from provision.transport.login_record import note_login
from provision.transport.penalties import BLOCK_PATIENCE_SECONDS
from provision.transport.pipe import Pipe
from provision.transport.prompts import Operator
from provision.transport.ssh import SshTransport
from provision.transport.ssh_config import check_names

if TYPE_CHECKING:
    from provision.transport.fabric import FabricTransport

BACKOFF_SECONDS = 0.2
_LONGEST_BACKOFF_SECONDS = 3.0


class LoginSource(Protocol):
    """Logins that were started before this connector was made (early.py)."""

    @property
    def limits(self) -> LoginLimits: ...

    def claim(self, endpoint: Endpoint, operator: Operator) -> Pipe | None: ...

    def drop(self) -> None: ...


class Connector:
    """Thread-safe. `ask(prompt, echo)` asks the operator, and is None without a terminal; `notify` shows one line."""

    def __init__(
        self, ask: Callable[[str, bool], str] | None, notify: Callable[[str], None], early: LoginSource | None = None
    ) -> None:
        self.operator = Operator(ask, notify)
        self.limits: LoginLimits = early.limits if early else LoginLimits()
        self._early = early
        self._ssh_program = shutil.which("ssh")
        self._ssh = SshTransport(self._ssh_program) if self._ssh_program else None
        self._fabric: FabricTransport | None = None
        self._loading = threading.Lock()

    def open(self, endpoint: Endpoint) -> Pipe:
        """A pipe whose agent has been sent. The caller closes it."""
        self.operator.checkpoint()
        if endpoint.connection == "local":
            return open_local(endpoint, self.operator.checkpoint)
        check_names(endpoint)
        try:
            early = self._early.claim(endpoint, self.operator) if self._early and self._is_plain(endpoint) else None
            return early or self._log_in(endpoint)
        except LoginRefused as error:
            raise LoginRefused("; ".join(filter(None, [error.message, endpoint.refusal_hint]))) from None

    def _is_plain(self, endpoint: Endpoint) -> bool:
        """Whether it is an ssh login that needs nothing of this command, and so can start before it."""
        return self._connection(endpoint) == "ssh" and endpoint.password is None and not endpoint.socket

    def _log_in(self, endpoint: Endpoint) -> Pipe:
        log_in = self._transport(endpoint)
        hosts, failures = list(endpoint.hosts or (endpoint.name,)), list[str]()
        if len(hosts) > 1 and (kept := self.kept_host(endpoint)):
            hosts.insert(0, hosts.pop(hosts.index(kept)))
        for index, host in enumerate(hosts):
            try:
                pipe = self._open_with_retries(log_in, endpoint, host, is_last=index == len(hosts) - 1)
            except NoAnswer as error:
                failures.append(error.message)
                continue
            for failure in failures:
                self.operator.notify_once(f"using {host}, since {failure.partition(';')[0]}")
            return pipe
        raise Unreachable("; ".join([*(failure.partition(";")[0] for failure in failures[:-1]), failures[-1]]))

    def kept_host(self, endpoint: Endpoint) -> str | None:
        """The login node to which a kept login is open."""
        if not self._ssh or self._connection(endpoint) != "ssh":
            return None
        return next((host for host in endpoint.hosts if self._ssh.kept.open_one(endpoint, host)), None)

    def kept_logins(self, endpoint: Endpoint) -> list[KeptLogin]:
        if not self._ssh or endpoint.connection == "local":
            return []
        check_names(endpoint)
        return [login for host in endpoint.hosts for login in self._ssh.kept.of(endpoint, host)]

    def disconnect(self, endpoint: Endpoint) -> None:
        """Make the next login a fresh one, unless it goes through the user's own master."""
        if self._early:
            self._early.drop()
        with contextlib.suppress(Unreachable):  # a name that ssh can't take has no login
            for login in self.kept_logins(endpoint):
                login.end(str(self._ssh_program))

    @property
    def newly_kept(self) -> list[str]:
        """The logins that stay open because they asked for something."""
        return self._ssh.kept.new if self._ssh else []

    def cancel(self) -> None:
        """Make pending and later calls of `open` raise Interrupted. Pipes that are open stay so."""
        self.operator.cancelled.set()

    def close(self) -> None:
        """Stop what is pending, and forget keys and passphrases."""
        self.operator.dismiss()
        self._fabric = None
        if self._ssh:
            self._ssh.forget()

    def _connection(self, endpoint: Endpoint) -> str:
        prefers_ssh = endpoint.password is None or endpoint.keep_login
        return endpoint.connection or ("ssh" if self._ssh and prefers_ssh else "fabric")

    def _transport(self, endpoint: Endpoint) -> Callable[[Attempt], Pipe]:
        connection = self._connection(endpoint)
        if connection not in CONNECTIONS:
            raise Unreachable(f"unknown connection {connection!r}; use one of {', '.join(CONNECTIONS)}")
        if connection == "ssh":
            if self._ssh is None:
                raise Unreachable("there is no ssh on PATH; install OpenSSH's client, or use -c fabric")
            return self._ssh.open
        if self._ssh is None and not endpoint.socket:
            self.operator.notify_once("there is no ssh on PATH, so your ssh config is ignored")
        if endpoint.keep_login and not endpoint.socket:
            self.operator.notify_once("keep_login has no effect with the fabric transport; only ssh can keep a login")
        with self._loading:
            from provision.transport.fabric import FabricTransport

            self._fabric = self._fabric or FabricTransport(self._ssh_program)
            return self._fabric.open

    def _open_with_retries(
        self, log_in: Callable[[Attempt], Pipe], endpoint: Endpoint, host: str, is_last: bool
    ) -> Pipe:
        once = functools.partial(self._try_once, log_in, endpoint, host)
        try:
            return once()
        except NoAnswer as error:
            try:
                # Another login node is more likely to work than one that isn't listening.
                if error.tries == 1 or not (is_last or error.is_busy):
                    raise
                return self._retry(once, error, host)
            except NoAnswer as last:
                self.limits.mark_down(SshdAddress.to(host, endpoint), last)
                raise

    def _try_once(self, log_in: Callable[[Attempt], Pipe], endpoint: Endpoint, host: str) -> Pipe:
        try:
            return self._attempt(log_in, Attempt(endpoint, host, self.operator))
        except StaleLogin:
            if self.operator.is_early:  # a fresh login may cost something
                raise
            return self._try_once(log_in, endpoint, host)

    def _attempt(self, log_in: Callable[[Attempt], Pipe], attempt: Attempt) -> Pipe:
        with self.limits.slot(attempt), self._recorded(attempt):
            try:
                pipe = log_in(attempt)
            except LoginRefused:
                attempt.show_server_text()
                raise
            except NoAnswer as error:
                # A jump host has had a code or password, and trying again would ask for another.
                raise NoAnswer(error.message) if attempt.has_asked else error from None
        if attempt.was_instructed:
            attempt.show_server_text()
        return pipe

    @contextlib.contextmanager
    def _recorded(self, attempt: Attempt) -> Iterator[None]:
        """Note whether the next login to this target may start early."""
        is_free: bool | None = None  # an interrupted login, or a session on a master, tells nothing
        try:
            yield
            is_free = True if attempt.method else None
        except Unreachable:
            is_free = False
            raise
        finally:
            if attempt.needed_person or attempt.was_prompted or attempt.was_instructed:
                is_free = False
            if is_free is not None and self._is_plain(attempt.endpoint):
                note_login(attempt.endpoint, is_free and self._saw_every_step(attempt))

    def _saw_every_step(self, attempt: Attempt) -> bool:
        if self._ssh is None or has_own_askpass():  # that may answer a jump host without our knowing
            return False
        return self.operator.is_early or not self._ssh.kept.has_hidden_step(attempt.endpoint, attempt.host)

    def _retry(self, once: Callable[[], Pipe], first: NoAnswer, host: str) -> Pipe:
        import tenacity

        def sleep(seconds: float) -> None:
            self.operator.cancelled.wait(seconds)

        def gives_up(state: tenacity.RetryCallState) -> bool:
            if state.attempt_number < first.tries:
                return False
            if not may_be_blocked or (state.seconds_since_start or 0) > BLOCK_PATIENCE_SECONDS:
                return True
            self.operator.notify_once(f"waiting, since {host} is busy or has blocked this address after failed logins")
            return False

        may_be_blocked = first.may_be_blocked
        for retry in tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, NoAnswer) and error.tries > 1),
            stop=gives_up,
            wait=tenacity.wait_random_exponential(BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS),
            sleep=sleep,
            reraise=True,
        ):
            with retry:
                # The first try was made before tenacity, which is slow to import, was needed.
                if retry.retry_state.attempt_number == 1:
                    raise first
                try:
                    pipe = once()
                except NoAnswer as error:
                    may_be_blocked |= error.may_be_blocked  # a reset can arrive before the notice
                    raise
        return pipe
