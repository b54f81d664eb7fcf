"""When a login may start: sshd drops a crowd of handshakes, and sites ban an address that is refused often."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from provision.errors import LoginRefused
from provision.transport.attempt import Attempt, NoAnswer, Phase
from provision.transport.endpoint import Endpoint
from provision.transport.prompts import POLL_SECONDS
from provision.transport.ssh_config import local_user

HANDSHAKES_PER_HOST = 8  # sshd's default MaxStartups begins to drop at 10
REFUSALS = 2
DOWN_SECONDS = 60.0
SLOW_SECONDS = 1.0


class Route(NamedTuple):
    host: str
    port: int | None
    jump: str | None
    socket: str | None
    ssh_config: str | None
    ssh_args: tuple[str, ...]

    @classmethod
    def to(cls, host: str, endpoint: Endpoint) -> Route:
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
    refusals: int = 0  # in a row
    # The last login needed typing. Others would only queue for the prompt until sshd's grace time ran out.
    asks: bool = False
    is_stopped: bool = False
    has_tried_own: bool = False
    let_in: set[str | None] = field(default_factory=set)
    trying: list[Attempt] = field(default_factory=list)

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


class Gates:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._clusters: dict[object, _Cluster] = {}
        self._handshakes: dict[Attempt, object] = {}
        self._down: dict[Route, tuple[float, str]] = {}
        self._has_answered: set[Route] = set()

    def mark_down(self, route: Route, error: NoAnswer) -> None:
        with self._changed:
            if not (error.is_busy and route in self._has_answered):
                self._down.setdefault(route, (time.monotonic() + DOWN_SECONDS, error.message))

    @contextlib.contextmanager
    def turn(self, attempt: Attempt) -> Iterator[None]:
        """Wait until `attempt` may start. Its turn ends as soon as it is authenticated."""
        endpoint, route = attempt.endpoint, Route.to(attempt.host, attempt.endpoint)
        with self._changed:
            cluster = self._clusters.setdefault(endpoint.cluster or (endpoint.hosts, endpoint.port), _Cluster())
            while not self._may_start(attempt, cluster, route):
                self._changed.wait(POLL_SECONDS * 2)
            cluster.has_tried_own |= cluster.is_stopped and endpoint.user not in cluster.let_in
            cluster.trying.append(attempt)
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

    def _may_start(self, attempt: Attempt, cluster: _Cluster, route: Route) -> bool:
        attempt.operator.checkpoint()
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
        return handshakes < HANDSHAKES_PER_HOST and cluster.has_room(attempt)

    def _leave(self, attempt: Attempt, cluster: _Cluster, was_let_in: bool | None) -> None:
        with self._changed:
            if self._handshakes.pop(attempt, None) is None:
                return
            cluster.trying.remove(attempt)
            if was_let_in:
                cluster.let_in.add(attempt.endpoint.user)
                cluster.window, cluster.refusals = cluster.window + 1, 0
                cluster.asks = attempt.has_asked
                cluster.limit += 1 / cluster.limit
                self._has_answered.add(Route.to(attempt.host, attempt.endpoint))
            elif was_let_in is False:
                cluster.let_in.discard(attempt.endpoint.user)
                cluster.window, cluster.refusals = 1, cluster.refusals + 1
                cluster.is_stopped |= cluster.refusals >= REFUSALS
            self._changed.notify_all()
