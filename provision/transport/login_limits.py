"""When a login may start: sshd drops too many handshakes at once, and sites ban an address that is refused often."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from provision.errors import Interrupted, LoginRefused
from provision.transport import penalties
from provision.transport.attempt import Attempt, NoAnswer, Phase
from provision.transport.endpoint import Endpoint
from provision.transport.prompts import POLL_SECONDS
from provision.transport.ssh_config import local_user

HANDSHAKES_PER_HOST = 8  # sshd's default MaxStartups begins to drop at 10
REFUSALS = 2
DOWN_SECONDS = 60.0
SLOW_SECONDS = 1.0


class SshdAddress(NamedTuple):
    host: str
    port: int | None
    jump: str | None
    socket: str | None
    ssh_config: str | None
    ssh_args: tuple[str, ...]

    @classmethod
    def to(cls, host: str, endpoint: Endpoint) -> SshdAddress:
        return cls(host, endpoint.port, endpoint.jump, endpoint.socket, endpoint.ssh_config, endpoint.ssh_args)

    def first_sshd(self) -> object:
        return self.socket or (self.jump.split(",")[0] if self.jump else (self.host, self.port))


@dataclass
class _Cluster:
    # New accounts that may try at once. It grows by one with each success, so it doubles with each round, and
    # a lead whose own login works is still refused only twice.
    window: int = 1
    # Handshakes at once. Halved whenever one is dropped: names can hide one sshd, such as a jump host's.
    limit: float = math.inf
    # Whether each login was refused, in the order of their starts, as a refusal comes back sooner than a success.
    refused: dict[Attempt, bool] = field(default_factory=dict)
    # The last login needed typing. Others would only queue for the prompt until sshd's grace time ran out.
    asks: bool = False
    is_stopped: bool = False
    has_tried_own: bool = False
    let_in: set[str | None] = field(default_factory=set)
    trying: list[Attempt] = field(default_factory=list)
    waiting: list[Attempt] = field(default_factory=list)

    def was_refused_in_a_row(self) -> bool:
        return any(is_refused and len(list(row)) >= REFUSALS for is_refused, row in groupby(self.refused.values()))

    def is_next(self, attempt: Attempt) -> bool:
        """New accounts try in the inventory's order, so that chance doesn't put two refusals in a row."""
        rivals = (
            other for other in self.waiting if other.host == attempt.host and other.endpoint.user not in self.let_in
        )
        return attempt.endpoint.user in self.let_in or all(
            other.endpoint.rank >= attempt.endpoint.rank for other in rivals
        )

    def has_room(self, attempt: Attempt) -> bool:
        # A machine that doesn't answer can't refuse anyone, so it must not hold up the others.
        elsewhere = [other for other in self.trying if other.host != attempt.host]
        silent = sum(
            other.phase is Phase.CONNECTING and not other.has_asked and time.monotonic() - other.since > SLOW_SECONDS
            for other in elsewhere
        )
        if len(self.trying) - silent >= (1 if self.asks else self.limit):
            return False
        if attempt.endpoint.user in self.let_in:
            return True
        return len(self.trying) - len(elsewhere) < self.window and len(self.trying) - silent < self.window + silent


class LoginLimits:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._clusters: dict[object, _Cluster] = {}
        self._handshakes: dict[Attempt, object] = {}
        self._down: dict[SshdAddress, tuple[float, str]] = {}
        self._has_answered: set[SshdAddress] = set()
        self._penalties: dict[SshdAddress, penalties.Penalty] = {}  # of the servers that are known to keep them

    def mark_down(self, route: SshdAddress, error: NoAnswer) -> None:
        with self._changed:
            if not (error.is_busy and route in self._has_answered):
                self._down.setdefault(route, (time.monotonic() + DOWN_SECONDS, error.message))

    def mark_up(self, endpoint: Endpoint) -> None:
        with self._changed:
            for host in endpoint.hosts:
                self._down.pop(SshdAddress.to(host, endpoint), None)

    @contextlib.contextmanager
    def slot(self, attempt: Attempt) -> Iterator[None]:
        """Wait until `attempt` may start. It holds a slot until it is authenticated."""
        endpoint, route = attempt.endpoint, SshdAddress.to(attempt.host, attempt.endpoint)
        with self._changed:
            cluster = self._clusters.setdefault(endpoint.cluster or (endpoint.hosts, endpoint.port), _Cluster())
            cluster.waiting.append(attempt)
            try:
                while not self._may_start(attempt, cluster, route):
                    self._changed.wait(POLL_SECONDS * 2)
            finally:
                cluster.waiting.remove(attempt)
                self._changed.notify_all()
            cluster.has_tried_own |= cluster.is_stopped and endpoint.user not in cluster.let_in
            cluster.trying.append(attempt)
            cluster.refused[attempt] = False
            self._handshakes[attempt] = route.first_sshd()
            attempt.since, attempt.follows_success = time.monotonic(), bool(cluster.let_in)
        attempt.on_authenticated = lambda: self._leave(attempt, cluster, was_let_in=True)
        try:
            yield
        except LoginRefused:
            self._leave(attempt, cluster, was_let_in=False)
            raise
        except NoAnswer as error:
            if error.is_busy:
                with self._changed:
                    cluster.limit = max(1, min(cluster.limit, len(cluster.trying)) / 2)
            elif error.tries == 1:
                self.mark_down(route, error)  # before the next in line starts on the same wait
            raise
        finally:
            self._leave(attempt, cluster, was_let_in=None)

    def _may_start(self, attempt: Attempt, cluster: _Cluster, route: SshdAddress) -> bool:
        attempt.operator.checkpoint()
        if attempt.operator.is_withdrawn:
            raise Interrupted()
        user = attempt.endpoint.user
        if cluster.is_stopped and user not in cluster.let_in:
            # The operator's own account may come anywhere in the list, and is the one that is likely to work.
            if user not in (None, local_user()) or (cluster.has_tried_own and not cluster.trying):
                raise LoginRefused(
                    f"not tried, since {attempt.endpoint.cluster or attempt.host} refused {REFUSALS} logins in a row "
                    "and more could get this address banned; pick the accounts that you can use with -l"
                )
            if cluster.has_tried_own:
                return False
        if route in self._down:
            until, message = self._down[route]
            if time.monotonic() < until:
                raise NoAnswer(message)
            del self._down[route]
        handshakes = list(self._handshakes.values()).count(route.first_sshd())
        if handshakes >= HANDSHAKES_PER_HOST or not cluster.has_room(attempt):
            return False
        return self._risks_no_block(attempt, cluster, route) and cluster.is_next(attempt)

    def _risks_no_block(self, attempt: Attempt, cluster: _Cluster, route: SshdAddress) -> bool:
        penalty = self._penalties.get(route)
        if penalty is None or attempt.endpoint.user in cluster.let_in:
            return True
        at_risk = sum(
            other.endpoint.user not in cluster.let_in and SshdAddress.to(other.host, other.endpoint) == route
            for other in [attempt, *self._handshakes]
        )
        if not penalty.allows(1):
            attempt.operator.notify_once(
                f"waiting between logins, since {attempt.host} blocks an address that fails too often"
            )
        return penalty.allows(at_risk)

    def _leave(self, attempt: Attempt, cluster: _Cluster, was_let_in: bool | None) -> None:
        with self._changed:
            if self._handshakes.pop(attempt, None) is None:
                return
            cluster.trying.remove(attempt)
            route = SshdAddress.to(attempt.host, attempt.endpoint)
            if penalties.has_penalties(attempt.server_version):
                penalty = self._penalties.setdefault(route, penalties.Penalty())
                if not was_let_in:
                    has_tried = attempt.phase >= Phase.AUTHENTICATING
                    penalty.add(penalties.REFUSAL_SECONDS if has_tried else penalties.NO_LOGIN_SECONDS)
            if was_let_in:
                cluster.let_in.add(attempt.endpoint.user)
                cluster.window += 1
                cluster.asks = attempt.has_asked
                cluster.limit += 1 / cluster.limit
                self._has_answered.add(route)
            elif was_let_in is False:
                cluster.let_in.discard(attempt.endpoint.user)
                cluster.window, cluster.refused[attempt] = 1, True
            else:
                del cluster.refused[attempt]
            cluster.is_stopped |= not was_let_in and cluster.was_refused_in_a_row()
            self._changed.notify_all()
