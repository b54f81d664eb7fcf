"""How to reach one target. The engine makes it from inventory variables and flags."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

CONNECTIONS = ("ssh", "fabric", "local")
_STORED = (
    *("name", "hosts", "cluster", "connection", "user", "port", "identity", "jump", "python"),
    *("ssh_config", "ssh_args", "known_hosts", "connect_timeout", "keep_login", "rank"),
)


@dataclass(frozen=True)
class Endpoint:
    name: str  # the target, for messages
    hosts: tuple[str, ...] = ()  # ssh destinations that share one home; the first that answers is used
    cluster: str = ""  # targets of one cluster share a limit on refused logins
    connection: str | None = None  # None: ssh, or fabric where there is no ssh or there is a password
    user: str | None = None
    port: int | None = None
    identity: str | None = None
    jump: str | None = None
    password: str | None = field(default=None, repr=False)
    python: str | None = None
    ssh_config: str | None = None
    ssh_args: tuple[str, ...] = ()  # from ansible_ssh_common_args and ansible_ssh_extra_args
    known_hosts: str | None = None  # used in place of the user's own, and strictly
    # A Unix socket in place of TCP. Then only `identity` and `known_hosts` count, never the user's config or agent.
    socket: str | None = None
    connect_timeout: float | None = None
    keep_login: int | None = None  # seconds. None: keep the login only if it asks for something
    environment: Mapping[str, str] | None = None  # `local` only: in place of the controller's
    rank: int = field(default=0, compare=False)  # of logins that wait for one host, the lowest goes first
    refusal_hint: str = ""  # what to do if the login is refused, such as the colleague's --me command

    def stored(self) -> dict[str, Any]:
        """All that decides an ssh login with no password, as JSON."""
        return {name: getattr(self, name) for name in _STORED}

    @classmethod
    def from_stored(cls, fields: Mapping[str, Any]) -> Endpoint:
        values: dict[str, Any] = {name: fields[name] for name in _STORED}
        values.update(hosts=tuple(values["hosts"]), ssh_args=tuple(values["ssh_args"]))
        return cls(**values)
