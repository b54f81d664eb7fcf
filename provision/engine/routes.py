"""Works out where, how and as whom a target's tasks run, from its variables and the flags."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, INT, TEXT, Choice, Kind, ListOf
from provision.agent.protocol import DEFAULT_STATE_DIR, Settings
from provision.engine.options import Options
from provision.errors import InputError
from provision.inventory.keep_login import KEEP_LOGIN
from provision.inventory.model import Target
from provision.playbook.keywords import SETTINGS, UMASK, Overriding
from provision.source.project import current_project
from provision.templating.markers import OMIT
from provision.templating.scope import Scope
from provision.transport.endpoint import CONNECTIONS, Endpoint
from provision.transport.session import SILENCE_SECONDS, STALL_SECONDS

_ANSIBLES_CONNECTIONS = {"smart": "ssh", "paramiko": "fabric", "paramiko_ssh": "fabric"}


@dataclass(frozen=True)
class Become:
    user: str
    password: str | None = field(default=None, repr=False)
    flags: tuple[str, ...] = ()
    program: tuple[str, ...] = ("sudo",)


@dataclass(frozen=True)
class TargetRoute:
    endpoint: Endpoint
    settings: Settings
    via: Become | None  # the login is an admin's, and the account is reached with sudo
    silence: float
    stall: float
    account: str = ""  # the account that the login must reach
    refusal: str = ""  # the error, if we know already that it won't
    playbook_dir: Path | None = field(default=None, compare=False)


def converted(kind: Kind[Any], name: str, written: Any, scope: Scope, default: Any = None) -> Any:
    """A keyword or variable, rendered and checked."""
    value = scope.render(written)
    if value is None or value is OMIT:
        return default
    try:
        return kind.parse(getattr(value, "spelling", value) if kind is TEXT else value)
    except BadArgument as error:
        raise InputError(f"{name}: {error.message}", getattr(written, "place", None)) from None


def setting(keywords: Mapping[str, Any], name: str, scope: Scope, default: Any = None) -> Any:
    if (written := keywords.get(name)) is None:
        return default
    while isinstance(written, Overriding) and scope.render(written) is OMIT:
        written = written.outer
    return converted(SETTINGS[name], name, written, scope, default)


def variable(scope: Scope, kind: Kind[Any], *names: str, default: Any = None) -> Any:
    name = next((name for name in names if name in scope), None)
    return converted(kind, name, scope.written(name), scope, default) if name else default


def become_of(scope: Scope, keywords: Mapping[str, Any], options: Options) -> Become | None:
    if not variable(scope, BOOL, "ansible_become", default=setting(keywords, "become", scope, options.become)):
        return None
    configured = current_project().run_settings
    configured.refuse("sudo")
    if not variable(scope, SETTINGS["become_method"], "ansible_become_method") and "become_method" not in keywords:
        configured.refuse("sudo by default")
    user = variable(scope, TEXT, "ansible_become_user", "ansible_sudo_user") or setting(keywords, "become_user", scope)
    return _sudo(user or options.become_user or "root", scope, keywords, options)


def _sudo(user: str, scope: Scope, keywords: Mapping[str, Any], options: Options) -> Become:
    names = ("ansible_become_password", "ansible_become_pass", "ansible_sudo_pass")
    password = variable(scope, TEXT, *names, default=options.become_password)
    flags = setting(keywords, "become_flags", scope, current_project().run_settings.sudo_flags)
    flags = variable(scope, TEXT, "ansible_become_flags", "ansible_sudo_flags") or flags
    program = variable(scope, TEXT, "ansible_become_exe", "ansible_sudo_exe") or setting(keywords, "become_exe", scope)
    program = program or current_project().run_settings.sudo_program or "sudo"
    return Become(str(user), password, _words(flags, "become_flags"), _words(program, "become_exe"))


def _require_usual_ssh(scope: Scope) -> None:
    written = variable(scope, TEXT, "ansible_ssh_executable")
    if written and os.path.basename(written) != "ssh":
        message = f"ansible_ssh_executable: only ssh is supported, not {written}; put the ssh to use first on PATH"
        raise InputError(message, getattr(written, "place", None))


def _ssh_args(scope: Scope, options: Options, configured: str) -> tuple[str, ...]:
    base = list(_words(variable(scope, TEXT, "ansible_ssh_args", default=configured), "ssh_args"))
    while options.ssh_config and (at := next((n for n, word in enumerate(base, 1) if word.startswith("-F")), 0)):
        del base[at - 1 : at + (base[at - 1] == "-F")]  # ssh takes the last, and the flag must win
    further = " ".join(variable(scope, TEXT, f"ansible_ssh_{kind}_args") or "" for kind in ("common", "extra"))
    return (
        *_without_multiplexing(base),
        *_words(further.strip() or options.ssh_args, "ansible_ssh_common_args"),
    )


def _without_multiplexing(words: list[str]) -> list[str]:
    """Ansible needs these to log in once. We keep logins ourselves, and ControlPath is often its own folder."""
    kept: list[str] = []
    for word in words:
        if not re.match(r"(?i)(-o ?)?Control(Master|Persist|Path)\b", word):
            kept.append(word)
        elif kept[-1:] == ["-o"]:
            kept.pop()
    return kept


def _words(text: str, name: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text)) if text else ()
    except ValueError as error:
        raise InputError(f"{name}: {str(error).lower()}", getattr(text, "place", None)) from None


def _short_name(connection: str | None) -> str:
    name = (connection or "").removeprefix("ansible.builtin.")
    return _ANSIBLES_CONNECTIONS.get(name, name)


def _connection(target: Target, scope: Scope, keywords: Mapping[str, Any], options: Options) -> str | None:
    written = variable(scope, TEXT, "ansible_connection") or setting(keywords, "connection", scope)
    configured = current_project().run_settings.connection
    # A setting must not send the work for every cluster to this machine.
    if not (written or options.connection or _short_name(configured) == "ssh" or target.cluster):
        written = configured
    name = _short_name(written)
    if name:
        try:
            Choice(*CONNECTIONS).parse(name)
        except BadArgument as error:
            raise InputError(f"connection: {error.message}", getattr(written, "place", None)) from None
    # The flag picks how to reach a remote machine. As in Ansible, it can't turn an `ssh` host into this one,
    # but it can for a cluster, since that is how people run on its login node.
    flag_wins = name != "local" and (options.connection != "local" or target.cluster)
    chosen: str | None = options.connection or name if flag_wins or not name else name
    return chosen or None


def route_of(target: Target, scope: Scope, keywords: Mapping[str, Any], options: Options) -> TargetRoute:
    if "ansible_host" not in scope and "ansible_ssh_host" not in scope:
        # The other connection variables may be made from it.
        scope = scope.overlaid({"ansible_host": target.name})

    def text(*names: str) -> Any:
        return variable(scope, TEXT, *names)

    configured = current_project().run_settings
    if target.cluster:  # it has settings of its own for these, and ansible.cfg may be about quite other machines
        configured = replace(configured, python=None, port=None, ssh_args="")
    named = text("ansible_user", "ansible_ssh_user")
    account = named or setting(keywords, "remote_user", scope, options.user)
    connection = _connection(target, scope, keywords, options)
    if connection != "local":
        configured.refuse("ssh")
        _require_usual_ssh(scope)
    admin = text("provision_via")
    hosts = variable(scope, ListOf(TEXT), "provision_logins") or [
        text("ansible_host", "ansible_ssh_host") or target.name
    ]
    identity = text("ansible_ssh_private_key_file", "ansible_private_key_file") or options.identity
    python = text("ansible_python_interpreter") or (None if target.is_implicit else configured.python)
    endpoint = Endpoint(
        name=target.name,
        hosts=tuple(map(str, hosts)),
        cluster=target.cluster or str(hosts[0]),
        connection=connection,
        user=admin or account,
        port=variable(scope, INT, "ansible_port", "ansible_ssh_port")
        or setting(keywords, "port", scope, configured.port),
        identity=identity and os.path.expanduser(identity),
        jump=text("provision_jump"),
        password=text("ansible_password", "ansible_ssh_pass", "ansible_ssh_password") or options.password,
        python=None if python is None or python.startswith("auto") else python.removeprefix("/usr/bin/env "),
        ssh_config=options.ssh_config,
        ssh_args=_ssh_args(scope, options, configured.ssh_args),
        connect_timeout=variable(scope, INT, "ansible_ssh_timeout", "ansible_timeout") or options.connect_timeout,
        keep_login=variable(scope, KEEP_LOGIN, "provision_keep_login"),
        refusal_hint=f"{target.user} can run it themselves {options.themselves}" if target.user and not admin else "",
    )
    settings = Settings(
        run=options.run,
        target=target.name,
        playbook=options.playbook,
        state_dir=text("provision_state_dir") or DEFAULT_STATE_DIR,
        umask=variable(scope, UMASK, "provision_umask"),
        login_env=variable(scope, BOOL, "provision_login_env", default=False),
        journal=options.journal,
        check=options.check,
    )
    via = _sudo(account, scope, {}, options) if admin and account and admin != account else None
    if connection == "local":
        # A playbook that says `connection: local` means the controller, whoever the target is.
        expected = None if _short_name(setting(keywords, "connection", scope)) == "local" else named
    else:
        expected = endpoint.user or endpoint.hosts[0].rpartition("@")[0]
    return TargetRoute(
        endpoint,
        settings,
        via,
        variable(scope, INT, "provision_silence_timeout", default=SILENCE_SECONDS),
        variable(scope, INT, "provision_stall_timeout", default=STALL_SECONDS),
        account=str(text("provision_account") or expected) if expected and not via else "",
        playbook_dir=Path(scope.written("playbook_dir")) if "playbook_dir" in scope else None,
    )
