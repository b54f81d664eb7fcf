from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

import click

from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.selection import chosen_or_all
from provision.cli.terminal import Line, Terminal
from provision.inventory.model import Inventory

_SECRET = re.compile(r"pass(word|wd|phrase)?$|secret|token", re.IGNORECASE)


@click.command("inventory")
@target_flags
def command(flags: Flags) -> Exit:
    """List the targets. With -v, also each variable and where it comes from. It connects to no target.

    \b
    Example:
      provision inventory -l new_user -v
    """
    terminal = Terminal(sys.stdout)
    inventory, names = chosen_or_all(flags)
    described = {name: _describe(inventory, name) for name in names}
    if flags.json:
        terminal.json({"targets": described})
    elif flags.verbose:
        for name, target in described.items():
            terminal.line((name, "bold cyan"), "  ", (", ".join(target["groups"]), "dim"))
            variables = sorted(target["vars"].items())
            rows: list[Line] = [
                [f"{key}: {_short(value)}", (target["origins"][key], "dim")] for key, value in variables
            ]
            terminal.table(rows, indent="  ")
    else:
        header: Line = [(word, "bold") for word in ("target", "login", "groups")]
        rows = [[(name, "cyan"), target["login"], ", ".join(target["groups"])] for name, target in described.items()]
        terminal.table([header, *rows])
    return Exit.DONE


def _describe(inventory: Inventory, name: str) -> dict[str, Any]:
    values, origins = {}, {}
    for layer in inventory.layers(name, Path("playbooks") if Path("playbooks").is_dir() else None):
        for key, value in layer.values.items():
            values[str(key)] = "(hidden)" if _SECRET.search(str(key)) else value
            place = getattr(key, "place", None)
            origins[str(key)] = f"{place.file}:{place.line}" if place and place.line else layer.origin
    hosts = ",".join(map(str, values.get("provision_logins") or [values.get("ansible_host", name)]))
    login = f"{values['ansible_user']}@{hosts}" if "ansible_user" in values else hosts
    return {"login": login, "groups": inventory.target(name).group_names, "vars": values, "origins": origins}


def _short(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
