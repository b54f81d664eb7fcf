"""From the flags to an inventory, its chosen targets, and the extra variables."""

from __future__ import annotations

import getpass
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from provision.cli.flags import Flags
from provision.cli.settings import DEFAULT_INVENTORY
from provision.engine.accounts import likeliest_here
from provision.errors import InputError, Place
from provision.inventory.load import load_inventory
from provision.inventory.model import Inventory
from provision.inventory.ranges import fold
from provision.playbook.files import load_variables
from provision.playbook.key_values import split_pairs
from provision.source.project import current_project
from provision.source.values import Text
from provision.source.yaml_reader import parse_yaml


def open_inventory(flags: Flags, may_be_absent: bool = False) -> Inventory:
    if release := current_project().release:
        from provision.team.inventory_copy import inventory_of

        return inventory_of(release)
    if flags.inventory or os.path.exists(DEFAULT_INVENTORY):
        return load_inventory(flags.inventory or [DEFAULT_INVENTORY])
    if not may_be_absent:
        raise InputError("there is no inventory/ here; name one with -i, or make a project with `provision init`")
    return load_inventory([])


def chosen_or_all(flags: Flags) -> tuple[Inventory, list[str]]:
    inventory = open_inventory(flags, may_be_absent=flags.limit == "localhost")
    names = chosen_targets(inventory, flags) or list(inventory.targets)
    if not names:
        raise InputError("the inventory has no targets; add clusters and users, or choose -l localhost")
    return inventory, names


def chosen_targets(inventory: Inventory, flags: Flags) -> list[str] | None:
    """None if the flags choose nothing, which leaves it to the playbook."""
    chosen = None if flags.limit is None else inventory.select(flags.limit, Place("--limit"))
    if chosen == []:
        raise InputError(f"'{flags.limit}' selects no target; `provision inventory` lists them", Place("--limit"))
    if (own := current_project().own_target) and (flags.me or chosen is None):
        return [own]
    if not flags.me:
        return chosen
    login = operator_name()
    mine = [name for name in inventory.me(login) if chosen is None or name in chosen]
    if not mine:
        raise InputError(f"none of the targets of '{login}' is in '{flags.limit}'", Place("--me"))
    return _on_this_machine(inventory, mine) if flags.connection == "local" else mine


def operator_name() -> str:
    return os.environ.get("PROVISION_USER") or _local_login()


def _local_login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # an account without a name, as in some containers
        return str(os.getuid())


def _on_this_machine(inventory: Inventory, mine: list[str]) -> list[str]:
    """With `-c local`, the settings for the user's other clusters must not be applied to this home."""
    if all(
        (cluster := inventory.target(name).cluster) and inventory.clusters[cluster].sandbox is not None for name in mine
    ):
        return mine
    candidates = likeliest_here(inventory, mine)
    if len(candidates) > 1:
        raise InputError(f"which of {fold(candidates)} is this machine? Add -l {candidates[0]}", Place("--me -c local"))
    return candidates


def extra_variables(given: Sequence[str]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    place = Place("--extra-vars")
    for text in filter(str.strip, given):
        if text.startswith("@"):
            merged.update(load_variables(Path(text[1:]).expanduser()))
        elif text.lstrip().startswith(("{", "[")):
            if not isinstance(variables := parse_yaml(text, place.file), dict):
                raise InputError("expected a mapping such as '{\"name\": 1}'", place)
            merged.update(variables)
        else:
            pairs, rest = split_pairs(Text(text, place), place)
            if rest:
                hint = f"write @{rest} for a file" if os.path.isfile(rest) else "quote a value with spaces: a='b c'"
                raise InputError(f"'{rest}' is not name=value; {hint}", place)
            merged.update(pairs)
    return merged
