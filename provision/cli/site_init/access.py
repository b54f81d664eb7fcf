"""Who logs in where, and what the inventory calls them. All of it is settled before the login."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from provision.agent.runtime.identity import own_name
from provision.cli.flags import Flags
from provision.cli.selection import operator_name
from provision.errors import InputError, Place, Unreachable
from provision.inventory.load import is_inventory
from provision.source.patterns import LOCAL_NAMES
from provision.transport import ssh_config
from provision.transport.endpoint import Endpoint

_FLAG = Place("--from")
_NODE = re.compile(r"(login|logon|ln|head|submit|front|frontend|ssh|gateway|access)?[-_]?\d*|localhost|all|ungrouped")


@dataclass(frozen=True)
class Access:
    host: str
    login: str
    user: str  # the person's name in the inventory
    cluster: str
    port: int | None = None
    jump: str | None = None
    python: str | None = None
    connection: str | None = None
    identity: str | None = None

    @property
    def target(self) -> str:
        return f"{self.user}@{self.cluster}"


def access_of(destination: str, flags: Flags, port: int | None, jump: str | None, python: str | None) -> Access:
    typed, at, host = destination.rpartition("@")
    if with_port := re.fullmatch(r"([^:]+):(\d+)", destination):
        raise InputError(f"give the port with a flag: --from {with_port[1]} --port {with_port[2]}", _FLAG)
    if not re.fullmatch(r"\w[\w.+-]*|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,}(%\w+)?", host) or (at and not typed):
        raise InputError(f"expected one host or USER@HOST, as you give it to ssh, and got {destination!r}", _FLAG)
    endpoint = Endpoint(
        host,
        (host,),
        user=typed or flags.user,
        port=port,
        jump=jump,
        ssh_config=flags.ssh_config,
        ssh_args=_words(flags.ssh_common_args or ""),
    )
    login = _login(endpoint, flags.connection == "local")
    user = _user_name(operator_name(), login)
    identity = flags.private_key and _from_home(os.path.abspath(flags.private_key))
    return Access(host, login, user, cluster_name(host, user), port, jump, python, flags.connection, identity)


def _words(arguments: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(arguments))
    except ValueError as error:
        raise InputError(str(error).lower(), Place("--ssh-common-args")) from None


def _login(endpoint: Endpoint, is_local: bool) -> str:
    """The inventory's login beats the ssh config, so it must be the one that ssh would use."""
    try:
        ssh_config.check_names(endpoint)
        if endpoint.user or is_local:
            return endpoint.user or own_name()
        program = shutil.which("ssh")
        return ssh_config.resolve(program, endpoint, endpoint.name).get("user") if program else ssh_config.local_user()
    except Unreachable as error:
        raise InputError(error.message.removesuffix("; correct it in the inventory")) from None


def _user_name(local: str, login: str) -> str:
    """`--me` looks for the local name, so that is the best one."""
    for name in (local, login, re.sub(r"[^\w.-]", "_", login)):
        if re.fullmatch(r"\w[\w.-]*", name) and name not in ("all", "ungrouped", *LOCAL_NAMES):
            return name
    return "me"


def cluster_name(host: str, user: str) -> str:
    """`alpha` for login1.alpha.example.org."""
    labels = host.lower().split(".")
    fit = (label for label in labels[:-1] or labels if re.fullmatch(r"[a-z][\w-]*", label, re.ASCII))
    name = next((label for label in fit if not _NODE.fullmatch(label)), "cluster")
    # The file is named after it, and a file such as desktop.yml is not read as an inventory.
    return name if name != user and is_inventory(Path(os.devnull, f"{name}.yml")) else f"cluster-{name}"


def _from_home(path: str) -> str:
    return f"~/{Path(path).relative_to(Path.home())}" if Path(path).is_relative_to(Path.home()) else path
