"""Opens a pipe to any endpoint: picks the transport, fails over between login nodes, and retries where that is safe."""

from __future__ import annotations

import functools
import shutil
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from provision.errors import LoginRefused, Unreachable
from provision.transport.attempt import Attempt, NoAnswer
from provision.transport.endpoint import CONNECTIONS, Endpoint
from provision.transport.local import open_local
from provision.transport.login_limits import LoginLimits, SshdAddress
from provision.transport.penalties import BLOCK_PATIENCE_SECONDS
from provision.transport.pipe import Pipe
from provision.transport.prompts import Operator
from provision.transport.ssh import SshTransport
from provision.transport.ssh_config import check_names

if TYPE_CHECKING:
    from provision.transport.fabric import FabricTransport

BACKOFF_SECONDS = 0.2
_LONGEST_BACKOFF_SECONDS = 3.0


class Connector:
    """Thread-safe. `ask(prompt, echo)` asks the operator, and is None without a terminal; `notify` shows one line."""

    def __init__(self, ask: Callable[[str, bool], str] | None, notify: Callable[[str], None]) -> None:
        self._operator = Operator(ask, notify)
        self._limits = LoginLimits()
        self._ssh_program = shutil.which("ssh")
        self._ssh = SshTransport(self._ssh_program) if self._ssh_program else None
        self._fabric: FabricTransport | None = None
        self._loading = threading.Lock()

    def open(self, endpoint: Endpoint) -> Pipe:
        """A pipe whose agent has been sent. The caller closes it."""
        self._operator.checkpoint()
        if endpoint.connection == "local":
            return open_local(endpoint, self._operator.checkpoint)
        check_names(endpoint)
        log_in = self._transport(endpoint)
        hosts, failures = endpoint.hosts or (endpoint.name,), list[str]()
        for index, host in enumerate(hosts):
            try:
                pipe = self._open_with_retries(log_in, endpoint, host, is_last=index == len(hosts) - 1)
            except NoAnswer as error:
                failures.append(error.message)
                continue
            except LoginRefused as error:
                raise LoginRefused("; ".join(filter(None, [error.message, endpoint.refusal_hint]))) from None
            for failure in failures:
                self._operator.notify_once(f"using {host}, since {failure.partition(';')[0]}")
            return pipe
        raise Unreachable("; ".join([*(failure.partition(";")[0] for failure in failures[:-1]), failures[-1]]))

    def cancel(self) -> None:
        """Make pending and later calls of `open` raise Interrupted. Pipes that are open stay so."""
        self._operator.cancelled.set()

    def close(self) -> None:
        """Stop what is pending, and forget keys and passphrases."""
        self._operator.dismiss()
        self._fabric = None
        if self._ssh:
            self._ssh.forget()

    def _transport(self, endpoint: Endpoint) -> Callable[[Attempt], Pipe]:
        connection = endpoint.connection or ("ssh" if self._ssh and endpoint.password is None else "fabric")
        if connection not in CONNECTIONS:
            raise Unreachable(f"unknown connection {connection!r}; use one of {', '.join(CONNECTIONS)}")
        if connection == "ssh":
            if self._ssh is None:
                raise Unreachable("there is no ssh on PATH; install OpenSSH's client, or use -c fabric")
            return self._ssh.open
        if self._ssh is None and not endpoint.socket:
            self._operator.notify_once("there is no ssh on PATH, so your ssh config is ignored")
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
                self._limits.mark_down(SshdAddress.to(host, endpoint), last)
                raise

    def _try_once(self, log_in: Callable[[Attempt], Pipe], endpoint: Endpoint, host: str) -> Pipe:
        attempt = Attempt(endpoint, host, self._operator)
        with self._limits.slot(attempt):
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

    def _retry(self, once: Callable[[], Pipe], first: NoAnswer, host: str) -> Pipe:
        import tenacity

        def sleep(seconds: float) -> None:
            self._operator.cancelled.wait(seconds)

        def gives_up(state: tenacity.RetryCallState) -> bool:
            if state.attempt_number < first.tries:
                return False
            if not may_be_blocked or (state.seconds_since_start or 0) > BLOCK_PATIENCE_SECONDS:
                return True
            self._operator.notify_once(f"waiting, since {host} is busy or has blocked this address after failed logins")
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
