from __future__ import annotations

import json
import sys
import textwrap
from pathlib import Path

import click

from provision.agent.failure import did_you_mean
from provision.cli import tab_completion
from provision.cli.exits import Exit
from provision.cli.reference import ModuleHelp, markdown
from provision.cli.role_help import role_lines, role_summary
from provision.cli.schemas import SCHEMAS
from provision.cli.settings import read_roles_path
from provision.cli.terminal import Terminal
from provision.errors import InputError
from provision.playbook.catalog import module_names, short_name, team_module
from provision.playbook.model import Context
from provision.playbook.roles import find_role, own_role_folders, role_names, shipped_roles
from provision.source.project import current_project


@click.command("doc")
@click.argument("name", required=False, shell_complete=tab_completion.modules_and_roles)
@click.option("--markdown", "as_markdown", is_flag=True, help="Print the reference page for all modules.")
@click.option("--schema", type=click.Choice(list(SCHEMAS)), help="Print a JSON Schema, for an editor.")
def command(name: str | None, as_markdown: bool, schema: str | None) -> Exit:
    """List the modules and roles, or describe the module or role NAME.

    Where a module and a role share a name, both are shown; roles/NAME shows only the role.

    \b
    Examples:
      provision doc adopt
      provision doc links
    """
    terminal = Terminal(sys.stdout)
    if schema:
        terminal.lines([line] for line in json.dumps(SCHEMAS[schema](), indent=1).splitlines())
    elif as_markdown:
        terminal.lines([line] for line in markdown().splitlines())
    elif name is None:
        _list(terminal, {module: ModuleHelp.of(module).summary for module in module_names()})
        terminal.lines([[], [("Roles", "bold")]])
        _list(terminal, {role: _summary(path) for role, path in _roles().items()})
    else:
        _describe_either(terminal, name)
    return Exit.DONE


def _roles() -> dict[str, Path]:
    """As a playbook in the project's folder finds them."""
    read_roles_path()
    project = current_project()
    names = role_names([*own_role_folders(), *project.roles_path, shipped_roles()])
    return {name: find_role(name, Context(project.root.absolute()), None).path for name in names}


def _summary(role: Path) -> str:
    try:
        return role_summary(role)
    except InputError as error:  # one broken role must not hide the others
        return str(error)


def _list(terminal: Terminal, summaries: dict[str, str]) -> None:
    width = min(max(map(len, summaries)) + 2, 30)
    for name, summary in summaries.items():
        first, *rest = textwrap.wrap(summary, 79 - width) or [""]
        terminal.lines([[(f"{name} ".ljust(width), "bold"), first], *([" " * width, line] for line in rest)])


def _describe_either(terminal: Terminal, name: str) -> None:
    own, roles = team_module(name, [Path(), Path("playbooks")]), _roles()
    is_module, role = own or short_name(name) in module_names(), roles.get(name.removeprefix("roles/").rstrip("/"))
    if not is_module and not role:
        hint = did_you_mean(name, [*module_names(), *roles])
        raise InputError(
            f"there is no module or role '{name}'{hint}; see `provision doc`, or `ansible-doc` for a bridged module"
        )
    if is_module:
        _describe(terminal, ModuleHelp.of(name, own) if own else ModuleHelp.of(short_name(name)))
    if role:
        terminal.lines([*([[]] if is_module else []), *role_lines(role)])


def _describe(terminal: Terminal, module: ModuleHelp) -> None:
    terminal.line((module.name, "bold"))
    for paragraph in module.paragraphs:
        terminal.lines([*([line] for line in textwrap.wrap(paragraph, 79)), []])
    for name, facts, text in module.arguments:
        terminal.line("  ", (name, "bold cyan"), "  ", (facts, "dim"))
        terminal.lines(["      ", line] for line in textwrap.wrap(text, 73))
    terminal.lines([[], [("Example", "bold")], *(["  ", line] for line in module.example.splitlines())])
