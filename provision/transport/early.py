"""Logins that start while the command is still loading, where the last one showed that they cost nothing."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from provision.errors import InputError, Interrupted, LoginRefused, Unreachable
from provision.transport.askpass import has_own_askpass
from provision.transport.attempt import StaleLogin
from provision.transport.connector import Connector
from provision.transport.endpoint import Endpoint
from provision.transport.login_limits import LoginLimits
from provision.transport.login_record import note_login, was_free
from provision.transport.pipe import Pipe
from provision.transport.prompts import POLL_SECONDS, Operator

MAX_LOGINS = 32
FRESH_SECONDS = 30.0
_GRACE_SECONDS = 1.0


@dataclass
class _Login:
    endpoint: Endpoint
    connector: Connector
    done: threading.Event = field(default_factory=threading.Event)
    pipe: Pipe | None = None
    error: Unreachable | None = None
    done_at: float = 0.0


class EarlyLogins:
    """An early login never asks for anything, and its agent does nothing until the command has claimed it."""

    def __init__(self, recalled: Sequence[Mapping[str, Any]], has_terminal: bool) -> None:
        self._notices: list[str] = []
        self._has_terminal, self.limits = has_terminal, LoginLimits()
        self._lock = threading.Lock()
        self._dropped: list[_Login] = []
        self._too_late: set[str | None] = set()  # targets; None stands for all
        self.wanted: list[Endpoint] = []  # the logins that this command asked for before it did anything else
        self._asked_for: set[str] = set()
        self._all: list[_Login] = []
        with contextlib.suppress(LookupError, TypeError):
            self._all = [_Login(Endpoint.from_stored(fields), self._connector()) for fields in recalled[:MAX_LOGINS]]
        self._unclaimed = {login.endpoint: login for login in self._all}
        for login in self._all:
            threading.Thread(target=self._log_in, args=(login,), daemon=True).start()

    def _connector(self) -> Connector:
        connector = Connector(self._give_up if self._has_terminal else None, self._notices.append)
        connector.limits, connector.operator.is_early = self.limits, True
        return connector

    def _give_up(self, prompt: str, echo: bool) -> str:
        """What has changed for one login, such as a key that ssh-agent has dropped, has likely changed for all."""
        for login in self._all:
            login.connector.cancel()
            if not login.done.is_set():
                note_login(login.endpoint, is_free=False)
        raise Interrupted()

    def _log_in(self, login: _Login) -> None:
        endpoint = login.endpoint
        try:
            if not has_own_askpass() and (was_free(endpoint) or login.connector.kept_host(endpoint)):
                login.pipe = login.connector.open(endpoint)
        except Unreachable as error:
            login.error = error
        except (Interrupted, InputError, StaleLogin):
            pass  # the command makes this login itself
        finally:
            login.done_at = time.monotonic()
            login.done.set()

    def claim(self, endpoint: Endpoint, operator: Operator) -> Pipe | None:
        """None if the caller must log in. A failure is raised here, so that a refused login is not tried twice."""
        endpoint = replace(endpoint, refusal_hint="")
        with self._lock:
            login = self._unclaimed.pop(endpoint, None)
            self._asked_for.add(endpoint.name)
            is_in_time = self._too_late.isdisjoint((None, endpoint.name))
            if is_in_time and len(self.wanted) < MAX_LOGINS and endpoint not in self.wanted:
                self.wanted.append(endpoint)
        if login:
            try:
                self._await(login, operator)
            except Interrupted:
                self._dropped.append(login)
                raise
            self._pass_on_notices(operator)
            if isinstance(login.error, LoginRefused) or time.monotonic() - login.done_at <= FRESH_SECONDS:
                if login.error:
                    raise login.error
                return login.pipe
            self._dropped.append(login)
        self._clear_the_way(endpoint.cluster, operator)
        return None

    def was_asked_for(self, target: str) -> bool:
        return target in self._asked_for

    def _await(self, login: _Login, operator: Operator) -> None:
        while not login.done.wait(POLL_SECONDS):
            self._pass_on_notices(operator)
            operator.checkpoint()

    def _clear_the_way(self, cluster: str, operator: Operator) -> None:
        """An unused login may hold a master's only session, and a host that it could not reach may be up by now."""
        for login in [login for login in self._dropped if login.endpoint.cluster == cluster]:
            self._await(login, operator)
            with self._lock:
                if login.pipe:
                    login.pipe.close()
                if login.error:
                    self.limits.mark_up(login.endpoint)
                login.pipe = login.error = None

    def _pass_on_notices(self, operator: Operator) -> None:
        with self._lock:
            while self._notices:
                operator.notify_once(self._notices.pop(0))

    def drop(self, target: str | None = None) -> None:
        """Use no more early logins, to this target or to any: the command has done what a login may depend on."""
        with self._lock:
            self._too_late.add(target)
            for endpoint in [endpoint for endpoint in self._unclaimed if target in (None, endpoint.name)]:
                self._dropped.append(login := self._unclaimed.pop(endpoint))
                login.connector.operator.is_withdrawn = True
                if login.pipe:
                    login.pipe.hang_up()

    def close(self) -> None:
        self.drop()
        # Some sites count a login that is cut short as a failed one.
        deadline = time.monotonic() + _GRACE_SECONDS
        try:
            for login in self._dropped:
                login.done.wait(max(0.0, deadline - time.monotonic()))
        finally:
            for login in self._all:
                login.connector.cancel()
            pipes = [login.pipe for login in self._dropped if login.done.wait(2 * _GRACE_SECONDS) and login.pipe]
            for pipe in pipes:
                pipe.hang_up()
            for pipe in pipes:
                pipe.close()
