"""An endpoint as OpenSSH's arguments, and the settings that result from them and the user's config."""

from __future__ import annotations

import getpass
import os
import re
import subprocess
from collections.abc import Mapping, Sequence

from provision.errors import Unreachable
from provision.transport.endpoint import Endpoint
from provision.transport.prompts import one_line
from provision.transport.ssh_versions import too_old, unknown_to_ssh

# ssh pastes these into ProxyCommand and `Match exec`, which a shell then runs.
_HOST = re.compile(r"(?!-)(?:[\w.+][\w.+@-]*@(?!-))?[\w.:%+/-]+")
_USER = re.compile(r"(?!-)[\w.@+=:,/\\-]+( (?!-)[\w.@+=:,/\\-]+)*(?<!\\)")
_JUMP = re.compile(r"(?!-)(?:ssh://)?(?:[\w.+][\w.+@-]*@)?(?!-)[\w.:+\[\]-]+")
_RESOLVE_SECONDS = 60


def check_names(endpoint: Endpoint) -> None:
    names = [("host", host, _HOST) for host in endpoint.hosts or (endpoint.name,)]
    names += [("user", endpoint.user, _USER)] if endpoint.user else []
    names += [("jump host", hop, _JUMP) for hop in endpoint.jump.split(",")] if endpoint.jump else []
    for kind, name, pattern in names:
        if not pattern.fullmatch(name):
            raise Unreachable(
                f"{name!r} can't be a {kind} name, as ssh could take it for an option or a command; "
                "correct it in the inventory"
            )


def options(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("-o", setting)]


def quoted_path(path: str) -> str:
    escaped = os.path.abspath(os.path.expanduser(path)).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'


def arguments(endpoint: Endpoint, host: str) -> list[str]:
    """Everything before the destination. Of two values for a setting, ssh takes the first."""
    words = ["-l", endpoint.user] if endpoint.user else []
    if endpoint.identity:
        words += options(f"IdentityFile={quoted_path(endpoint.identity)}")
    if endpoint.known_hosts or endpoint.socket:
        words += options(
            f"UserKnownHostsFile={quoted_path(endpoint.known_hosts or os.devnull)}",
            f"GlobalKnownHostsFile={os.devnull}",
            "StrictHostKeyChecking=yes",
        )
    if endpoint.socket:
        alone = options(f"HostKeyAlias={host}", "IdentitiesOnly=yes", "IdentityAgent=none", "CheckHostIP=no")
        return [*words, "-F", os.devnull, *alone, *options(*[] if endpoint.identity else ["PubkeyAuthentication=no"])]
    if endpoint.ssh_config:
        words += ["-F", os.path.expanduser(endpoint.ssh_config)]
    if endpoint.port:
        words += ["-p", str(endpoint.port)]
    if endpoint.jump:
        words += options(f"ProxyJump={endpoint.jump}")
    return [*words, *endpoint.ssh_args]


class SshSettings:
    """The output of `ssh -G`, by lower-case keyword."""

    def __init__(self, values: Mapping[str, Sequence[str]]) -> None:
        self._values = values

    def all(self, keyword: str) -> list[str]:
        return [value for value in self._values.get(keyword, ()) if value != "none"]

    def get(self, keyword: str, default: str = "") -> str:
        return next(iter(self._values.get(keyword, ())), default)

    def without(self, keyword: str) -> dict[str, Sequence[str]]:
        return {name: values for name, values in self._values.items() if name != keyword}

    def unless_none(self, keyword: str) -> str:
        return next(iter(self.all(keyword)), "")

    def is_on(self, keyword: str, default: bool = False) -> bool:
        return self.get(keyword, "yes" if default else "no") not in ("no", "false")

    def paths(self, keyword: str) -> list[str]:
        # `ssh -G` drops the quotes, so a space separates two paths only where another path begins.
        return [os.path.expanduser(path) for value in self.all(keyword) for path in re.split(r" (?=[/~])", value)]

    def connect_seconds(self) -> float | None:
        seconds = self.get("connecttimeout")
        return float(seconds) or None if seconds.isdigit() else None


def resolve(program: str, endpoint: Endpoint, host: str) -> SshSettings:
    argv = [program, "-G", *arguments(endpoint, host), "-T", "--", host]
    try:
        ran = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_RESOLVE_SECONDS)
    except subprocess.TimeoutExpired:
        raise Unreachable(f"`ssh -G {host}` hangs; check the `Match exec` lines of your ssh config") from None
    if ran.returncode:
        raise bad_config(os.fsdecode(ran.stderr))
    values: dict[str, list[str]] = {}
    for line in os.fsdecode(ran.stdout).splitlines():
        keyword, _, value = line.partition(" ")
        values.setdefault(keyword.lower(), []).append(value)
    return SshSettings(values)


def bad_config(printed: str) -> Unreachable:
    if unknown := unknown_to_ssh(printed):
        return too_old(unknown)
    first = next(iter(printed.strip().splitlines()), "it printed nothing")
    return Unreachable(f"ssh can't use its settings ({one_line(first)}); fix your ssh config or the ssh arguments")


def without_ssh(endpoint: Endpoint, destination: str) -> SshSettings:
    """What the inventory alone says, with OpenSSH's defaults."""
    user, _, host = destination.rpartition("@")
    identities = [endpoint.identity.replace("%", "%%")] if endpoint.identity else []
    values = {
        "host": [host],
        "hostname": [host],
        "user": [endpoint.user or user or local_user()],
        "port": [str(endpoint.port or 22)],
        "identityfile": identities or ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"],
        "proxyjump": [endpoint.jump or "none"],
        "userknownhostsfile": ["~/.ssh/known_hosts"],
        "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts"],
    }
    if endpoint.known_hosts or endpoint.socket:
        values["userknownhostsfile"] = [endpoint.known_hosts or os.devnull]
        values |= {"globalknownhostsfile": [], "stricthostkeychecking": ["true"]}
    if endpoint.socket:
        values |= {"hostkeyalias": [host], "identityfile": identities, "identityagent": ["none"], "proxyjump": []}
    return SshSettings(values)


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return ""


def split_hop(hop: str) -> tuple[str | None, str, int | None]:
    """The user, host and port of one part of ProxyJump."""
    user, _, address = hop.removeprefix("ssh://").rpartition("@")
    found = re.fullmatch(r"(?:\[(.*)\]|([^:]*))(?::(\d+))?", address)
    if found is None:
        return user or None, address, None
    return user or None, found[1] or found[2], int(found[3]) if found[3] else None


def expand(text: str, config: SshSettings, is_path: bool = True) -> str:
    """Fill in the tokens that `ssh -G` leaves."""
    machine = os.uname().nodename
    tokens = {
        "%": "%",
        "d": os.path.expanduser("~"),
        "h": config.get("hostname"),
        "i": str(os.getuid()),
        "k": config.get("hostkeyalias") or config.get("host"),
        "L": machine.partition(".")[0],
        "l": machine,
        "n": config.get("host"),
        "p": config.get("port"),
        "r": config.get("user"),
        "u": local_user(),
    }
    if is_path:
        text = re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], name[0]), os.path.expanduser(text))
    return re.sub(r"%(.)", lambda token: tokens.get(token[1], token[0]), text)
