"""What every command does before it reads a file: read ansible.cfg, and prepare vaults and plug-ins."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from provision.agent.fields import BOOL, INT, TEXT, Choice
from provision.agent.protocol import MEMBER_FOLDER
from provision.cli.ansible_config import AnsibleConfig
from provision.cli.prompts import ask_password
from provision.cli.terminal import Terminal
from provision.errors import InputError, Place
from provision.source.files import shown
from provision.source.project import Project, current_project, enter_project
from provision.source.yaml_reader import SourceWarning

DEFAULT_INVENTORY = "inventory"


def apply_settings(given: dict[str, Any]) -> None:
    """Fills in the flags that were left out."""
    _show_warnings_plainly()
    # The current folder may be a teammate's, so a member's command reads no project, inventory or ansible.cfg from it.
    if not given["inventory"] and (release := click.get_current_context().obj):
        from provision.team.member_project import enter_release

        enter_release(Path(release))
        return
    config = AnsibleConfig()
    # A personal default must not aim a project that has its own inventory at other machines.
    ignore_inventory = config.is_personal and not config.variable("inventory") and os.path.exists(DEFAULT_INVENTORY)
    defaults = {
        "inventory": () if ignore_inventory else tuple(map(str, config.paths("inventory", ","))),
        "user": config.text("remote_user"),
        "forks": max(0, config.value("forks", INT) or 0) or None,
        "timeout": config.value("timeout", INT),
        "private_key": next(map(str, config.paths("private_key_file", "\0")), None),
        "become": bool(config.value("become", BOOL, "privilege_escalation")),
        "become_user": config.value("become_user", TEXT, "privilege_escalation"),
        "ask_become_pass": bool(config.value("become_ask_pass", BOOL, "privilege_escalation")),
    }
    given.update({name: given[name] or value for name, value in defaults.items()})
    sources = [*given["vault_password_file"], *(vault_id.rpartition("@")[2] for vault_id in given["vault_id"])]
    sources += [*map(str, config.paths("vault_password_file", "\0")), *["prompt"] * given["ask_vault_pass"]]
    project = Project(
        vault_passwords=[_password_from(source) for source in sources],
        roles_path=[path.absolute() for path in config.paths("roles_path")],
        gathers_facts=config.value("gathering", Choice("implicit", "smart", "explicit")) != "explicit",
    )
    project.paths = {setting: config.paths(setting) or usual for setting, usual in project.paths.items()}
    project.ansible_managed = config.text("ansible_managed") or project.ansible_managed
    project.settings = {
        "CONFIG_FILE": config.path and os.path.abspath(config.path),
        "DEFAULT_HOST_LIST": [
            source if "," in source else os.path.abspath(source) for source in given["inventory"] or [DEFAULT_INVENTORY]
        ],
        "DEFAULT_ROLES_PATH": list(map(str, project.roles_path)),
        "DEFAULT_VAULT_PASSWORD_FILE": next((os.path.abspath(path) for path in sources if path != "prompt"), None),
        "DEFAULT_REMOTE_USER": given["user"],
        "DEFAULT_PRIVATE_KEY_FILE": given["private_key"],
        "DEFAULT_BECOME": given["become"],
        "DEFAULT_BECOME_USER": given["become_user"] or "root",
    }
    enter_project(project)
    if (
        not given["inventory"]
        and not os.path.exists(DEFAULT_INVENTORY)
        and os.path.isdir(os.path.expanduser(f"~/{MEMBER_FOLDER}"))
    ):
        from provision.team.member_project import use_joined_inventory

        use_joined_inventory(project)
    for kind in ("filter", "test"):
        for folder in config.paths(f"{kind}_plugins"):
            from provision.templating.plugins import load_plugins

            load_plugins(kind, folder)


def read_roles_path() -> None:
    """For a command that looks at roles and reaches no target."""
    _show_warnings_plainly()
    current_project().roles_path = [path.absolute() for path in AnsibleConfig().paths("roles_path")]


def _password_from(source: str) -> Callable[[], bytes]:
    if source == "prompt":
        typed = ask_password("Vault password: ", "--ask-vault-pass").encode()
        return lambda: typed
    return functools.cache(lambda: _read_password(Path(source).expanduser()))


def _read_password(path: Path) -> bytes:
    place = Place(shown(path))
    try:
        data = path.read_bytes()
        if data.startswith((b"#!", b"\x7fELF")) and os.access(path, os.X_OK):
            data = subprocess.run([path.absolute()], stdout=subprocess.PIPE, check=True).stdout
    except OSError as error:
        raise InputError(f"can't read the vault password: {error.strerror}", place) from None
    except subprocess.CalledProcessError as error:
        raise InputError(f"this vault password script exited with {error.returncode}", place) from None
    if not data.strip():
        raise InputError("the vault password is empty", place)
    return data.strip()


def _show_warnings_plainly() -> None:
    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if issubclass(category, SourceWarning):
            Terminal(sys.stderr).warning(str(message))

    warnings.showwarning = show
