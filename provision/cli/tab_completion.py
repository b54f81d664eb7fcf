"""What Tab offers. It runs no script, asks for no password, and says nothing about a broken project."""

from __future__ import annotations

import contextlib
import os
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import click
    from click.shell_completion import CompletionItem


def playbooks(context: click.Context, parameter: click.Parameter, prefix: str) -> list[CompletionItem]:
    from click.shell_completion import CompletionItem

    from provision.playbook.files import known_playbooks

    names = [name for name in known_playbooks() if name.startswith(prefix)]
    return [CompletionItem(name) for name in names] or [CompletionItem(prefix, type="file")]


def modules_and_roles(context: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    from provision.playbook.catalog import module_names
    from provision.playbook.roles import own_role_folders, role_names

    names = {*module_names(), *role_names(own_role_folders()), *shipped_roles(context, parameter, prefix)}
    return sorted(name for name in names if name.startswith(prefix))


def shipped_roles(context: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    from provision.playbook import roles

    return [name for name in roles.role_names([roles.shipped_roles()]) if name.startswith(prefix)]


def targets(context: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    """Users, clusters and groups; and single targets once there is an @."""
    from provision.cli.settings import DEFAULT_INVENTORY
    from provision.errors import ProvisionError
    from provision.inventory.load import load_inventory

    sources = context.params.get("inventory") or [DEFAULT_INVENTORY]
    if any(map(_holds_a_script, sources)):
        return []
    last = re.split("[,:&!]", prefix)[-1]
    with contextlib.suppress(ProvisionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        inventory = load_inventory(sources)
        names = [*inventory.groups, *(name for name in inventory.targets if "@" in last or "@" not in name)]
        return [prefix.removesuffix(last) + name for name in sorted(names) if name.startswith(last)]
    return []


def _holds_a_script(source: str) -> bool:
    from provision.inventory.load import is_script

    return any(map(is_script, Path(source).iterdir() if os.path.isdir(source) else [Path(source)]))
