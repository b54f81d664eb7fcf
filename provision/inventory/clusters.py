"""One entry under `clusters:`. Its settings become ordinary variables, so the engine reads one thing."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from provision.agent.failure import BadArgument, did_you_mean
from provision.errors import InputError
from provision.inventory import validation
from provision.inventory.keep_login import KEEP_LOGIN
from provision.inventory.model import Cluster
from provision.source.ranges import expand
from provision.source.values import Map, Text

_AS_TYPED = {
    "jump": "provision_jump",
    "state_dir": "provision_state_dir",
    "via": "provision_via",
    "keep_login": "provision_keep_login",
}
_CHECKED = ("port", "identity", "connection", "python", "umask")
KEYS = {
    "login": "ssh destinations that share one home; the first that answers is used.",
    "hosts": "Machines that each have their own home, such as ml[01-04].",
    "vars": "Variables for everyone on this cluster.",
    "port": "The ssh port.",
    "identity": "A private key; a relative path starts at this file's folder.",
    "connection": "The transport.",
    "python": "The target's Python: a path, a command or a version.",
    "umask": "The umask of tasks, in octal.",
    "login_env": "Tasks see a login shell's variables.",
    "slurm": "Defaults for the slurm keyword.",
    "jump": "A jump host, as for ssh -J.",
    "keep_login": "How long an unused login stays open for the next command, such as 10m; 0 for never.",
    "state_dir": "Where the target keeps its journal.",
    "via": "Log in as this account, and reach each user's with sudo.",
    "maintainers": "The users whose releases members accept. By default, whoever published first.",
    "sandbox": "Makes it a simulated cluster under .sandbox/.",
}
CONNECTIONS = ("ssh", "fabric", "local")
_SLURM_KEYS = ("account", "partition", "qos", "constraint", "hint", "gres", "mem", "time", "cpus", "nodes", "args")


class ClusterEntry(NamedTuple):
    name: Text
    cluster: Cluster
    logins: list[str]
    machines: list[str]
    variables: dict[str, Any]


def read_cluster(name: Text, body: object, path: Path) -> ClusterEntry:
    where = f"cluster {name!r}"
    entry = validation.mapping(body, where, "{login: login.example.org}", name.place)
    validation.only_keys(entry, KEYS, where)
    logins, machines = _destinations(entry, "login", where), _destinations(entry, "hosts", where)
    settings, sandbox = _settings(entry, path, where), _sandbox(entry, where)
    choice = "login (nodes that share one home) or hosts (machines that each have their own)"
    if logins and machines:
        raise InputError(f"{where}: set {choice}, not both", entry.place_of_key("hosts"))
    if not logins and not machines and sandbox is None and settings.get("ansible_connection") != "local":
        raise InputError(f"{where}: set {choice}", name.place)
    if logins:
        settings["provision_logins"] = logins
    if sandbox is not None:
        settings["provision_sandbox"] = str(sandbox_root(path))
    own = validation.variables(entry.get("vars"), f"{where}: vars", entry.place_of_key("vars"))
    for key in settings.keys() & own.keys():
        raise InputError(f"{where}: {key} is also given by a setting; remove one", own.place_of_key(key))
    variables = {"provision_cluster": str(name), **settings, **own}
    return ClusterEntry(name, Cluster(str(name), path, sandbox), logins, machines, variables)


def sandbox_root(source: Path) -> Path:
    """Beside an `inventory` folder. Any other may be a project or a home, whose parent isn't ours to write in."""
    folder = Path(os.path.abspath(source)).parent
    return (folder.parent if folder.name == "inventory" else folder).resolve() / ".sandbox"


def _destinations(entry: Map, key: str, where: str) -> list[str]:
    found: dict[str, None] = {}
    for written in validation.texts(entry, key, where):
        for name in expand(written, written.place):
            if "@" in name:
                raise InputError(f"{where}: give only the host here; logins go in a user's accounts", written.place)
            if name.count(":") == 1:
                raise InputError(f"{where}: give only the host here, and the port as `port:`", written.place)
            found[validation.checked_word(name, "host", written.place)] = None
    return list(found)


def _settings(entry: Map, path: Path, where: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key in entry:
        if key == "login_env":
            if not isinstance(entry[key], bool):
                raise InputError(f"{where}: login_env is true or false, with no quotes", entry.place_of_key(key))
            settings["provision_login_env"] = entry[key]
        elif key == "maintainers":
            settings["provision_maintainers"] = validation.texts(entry, key, where)
        elif key == "slurm":
            settings["provision_slurm"] = _slurm(entry, f"{where}: slurm")
        elif key in _AS_TYPED or key in _CHECKED:
            variable, value = _setting(key, validation.text(entry, key, where), path, where)
            settings[variable] = value
    return settings


def _setting(key: str, typed: Text, path: Path, where: str) -> tuple[str, Any]:
    templated = "{{" in typed
    if key == "port":
        if not templated and not (re.fullmatch(r"[0-9]{1,5}", typed) and 0 < int(typed) < 65536):
            raise InputError(f"{where}: port must be a number from 1 to 65535, not {typed!r}", typed.place)
        return "ansible_port", typed if templated else int(typed)
    if key == "identity":
        beside = os.path.join(os.path.abspath(path.parent), os.path.expanduser(typed))
        return "ansible_ssh_private_key_file", typed if typed.startswith("{{") else Text(beside, typed.place)
    if key == "connection":
        if not templated and typed not in CONNECTIONS:
            hint = did_you_mean(typed, CONNECTIONS)
            raise InputError(f"{where}: connection is ssh, fabric or local, not {typed!r}{hint}", typed.place)
        return "ansible_connection", typed
    if key == "python":
        is_version = re.fullmatch(r"[0-9]+(\.[0-9]+)?", typed)
        return "ansible_python_interpreter", Text(f"python{typed}", typed.place) if is_version else typed
    if key == "umask":
        if not templated and not re.fullmatch(r"0?[0-7]{1,3}", typed):
            raise InputError(f'{where}: umask must be octal, such as "0007", not {typed!r}', typed.place)
        return "provision_umask", typed
    if key == "keep_login" and not templated:
        try:
            KEEP_LOGIN.parse(typed)
        except BadArgument as error:
            raise InputError(f"{where}: keep_login: {error.message}", typed.place) from None
    if key == "jump" and not templated:
        validation.checked_word(typed, "jump host", typed.place)
    if key == "via" and not templated:
        validation.checked_login(typed, typed.place)
    return _AS_TYPED[key], typed


def _slurm(entry: Map, where: str) -> dict[str, Any]:
    slurm = validation.mapping(entry["slurm"], where, "{account: team}", entry.place_of_key("slurm"))
    validation.only_keys(slurm, _SLURM_KEYS, where)
    defaults: dict[str, Any] = {}
    for key, value in slurm.items():
        if key in ("partition", "args") and isinstance(value, list):
            defaults[key] = validation.texts(slurm, key, where)
        else:
            typed = validation.text(slurm, key, where)
            defaults[key] = int(typed) if key in ("cpus", "nodes") and re.fullmatch("[0-9]{1,9}", typed) else typed
    return defaults


def _sandbox(entry: Map, where: str) -> Map | None:
    value = entry.get("sandbox", False)
    if value is False:
        return None
    return validation.mapping(
        None if value is True else value, f"{where}: sandbox", "{}", entry.place_of_key("sandbox")
    )
