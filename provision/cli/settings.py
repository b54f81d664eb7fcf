"""What every command does before it reads a file: read ansible.cfg, and prepare vaults and plug-ins."""

from __future__ import annotations

import functools
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from provision.agent.protocol import MEMBER_FOLDER
from provision.cli.ansible_config import AnsibleConfig
from provision.cli.ansible_settings import HONOURED
from provision.cli.config_effects import plugin_paths, roles_path, run_settings
from provision.cli.prompts import ask_password, has_terminal
from provision.errors import InputError, Place
from provision.source.files import shown
from provision.source.project import Project, current_project, enter_project

DEFAULT_INVENTORY = "inventory"


def apply_settings(given: dict[str, Any]) -> None:
    """Fills in the flags that were left out."""
    # The current folder may be a teammate's, so a member's command reads no project, inventory or ansible.cfg from it.
    if not given["inventory"] and (release := click.get_current_context().obj):
        from provision.team.member_project import enter_release

        enter_release(Path(release))
        return
    config = AnsibleConfig()
    _fill_in_flags(given, config)
    vault_ids = _vault_ids(given, config)
    sources = [source for _, source in vault_ids]
    project = Project(
        vault_passwords=[_vault_password(label, source) for label, source in vault_ids],
        roles_path=roles_path(config),
        gathers_facts=config.value("DEFAULT_GATHERING") != "explicit",
        ansible_managed=config.value("DEFAULT_MANAGED_STR"),
        run_settings=run_settings(config, given["flush_cache"]),
        password_files=[Path(source).expanduser().absolute() for source in sources if source != "prompt"],
        paths=plugin_paths(config),
        scans_python_path=config.value("COLLECTIONS_SCAN_SYS_PATH"),
    )
    project.paths["library"][:0] = [Path(folder) for text in given["module_path"] for folder in text.split(os.pathsep)]
    _add_passwords(project, given, config)
    project.settings = {
        **{name: config.value(name) for name in HONOURED if name.isupper()},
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


def _fill_in_flags(given: dict[str, Any], config: AnsibleConfig) -> None:
    # A personal default must not aim a project that has its own inventory at other machines.
    is_personal = config.is_personal and not config.is_from_variable("DEFAULT_HOST_LIST")
    ignore_inventory = is_personal and os.path.exists(DEFAULT_INVENTORY)
    key = config.path_of("DEFAULT_PRIVATE_KEY_FILE")
    defaults = {
        "inventory": () if ignore_inventory else tuple(map(str, config.paths("DEFAULT_HOST_LIST", ","))),
        "user": config.value("DEFAULT_REMOTE_USER"),
        "forks": max(0, config.value("DEFAULT_FORKS") or 0) or None,
        "timeout": config.value("DEFAULT_TIMEOUT"),
        "private_key": key and str(key),
        "ssh_common_args": config.value("ssh.ssh_common_args"),
        "ssh_extra_args": config.value("ssh.ssh_extra_args"),
        "ask_pass": config.value("DEFAULT_ASK_PASS") and has_terminal(),
        "ask_vault_pass": config.value("DEFAULT_ASK_VAULT_PASS") and has_terminal(),
        "become": config.value("DEFAULT_BECOME"),
        "become_user": config.value("DEFAULT_BECOME_USER"),
        "ask_become_pass": config.value("DEFAULT_BECOME_ASK_PASS"),
        "verbose": max(0, config.value("DEFAULT_VERBOSITY")),
        "diff": config.value("DIFF_ALWAYS"),
    }
    given.update({name: given[name] or value for name, value in defaults.items() if name in given})
    for flag, name in (("tags", "TAGS_RUN"), ("skip_tags", "TAGS_SKIP")):
        if flag in given:
            given[flag] = (*given[flag], *config.value(name))


def _vault_ids(given: dict[str, Any], config: AnsibleConfig) -> list[tuple[str, str]]:
    """Each label with its source, a file or `prompt`, in the order in which they are tried."""
    found = [("", source) for source in given["vault_password_file"]]
    found += [vault_id.rpartition("@")[::2] for vault_id in given["vault_id"]]
    found += [("", str(path)) for path in config.paths("DEFAULT_VAULT_PASSWORD_FILE", "\0")]
    for label, _, source in (vault_id.rpartition("@") for vault_id in config.value("DEFAULT_VAULT_IDENTITY_LIST")):
        # The list is often a team's, and a member has only some of its passwords.
        if source == "prompt" and has_terminal():
            found.append((label, source))
        elif os.path.exists(path := config.located("DEFAULT_VAULT_IDENTITY_LIST", source)):
            found.append((label, str(path)))
    return found + [("", "prompt")] * given["ask_vault_pass"]


def _add_passwords(project: Project, given: dict[str, Any], config: AnsibleConfig) -> None:
    if written := config.value("sudo.become_pass"):
        project.passwords["sudo"] = lambda: written
    for use, name in (("login", "CONNECTION_PASSWORD_FILE"), ("sudo", "BECOME_PASSWORD_FILE")):
        flag = given[name.lower()]
        path = Path(flag) if flag else config.path_of(name)
        if path and not os.path.exists(path):
            config.warn(name, f"there is no file {shown(path)}, so no {use} password is read")
        elif path:
            project.password_files.append(path.absolute())
            project.passwords[use] = functools.partial(_password_text, path, use)


def read_roles_path() -> None:
    """For a command that looks at roles and reaches no target."""
    current_project().roles_path = roles_path(AnsibleConfig())


def _vault_password(label: str, source: str) -> Callable[[], bytes]:
    if source == "prompt":
        prompt = f"Vault password ({label}): " if label else "Vault password: "
        typed = ask_password(prompt, "--ask-vault-pass").encode()
        return lambda: typed
    path = Path(source).expanduser()
    # By Ansible's convention, a script with such a name serves several labels.
    arguments = ["--vault-id", label or "default"] if path.stem.endswith("-client") else []
    return functools.cache(lambda: _read_password(path, "vault", arguments))


def _password_text(path: Path, use: str) -> str:
    return os.fsdecode(_read_password(path, use, []))


def _read_password(path: Path, use: str, arguments: list[str]) -> bytes:
    place = Place(shown(path))
    try:
        data = path.read_bytes()
        if data.startswith((b"#!", b"\x7fELF")) and os.access(path, os.X_OK):
            data = subprocess.run([path.absolute(), *arguments], stdout=subprocess.PIPE, check=True).stdout
    except OSError as error:
        raise InputError(f"can't read the {use} password: {error.strerror}", place) from None
    except subprocess.CalledProcessError as error:
        raise InputError(f"this {use} password script exited with {error.returncode}", place) from None
    if not data.strip():
        raise InputError(f"the {use} password is empty", place)
    return data.strip()
