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
from provision.cli.schemas import SCHEMAS
from provision.cli.terminal import Terminal
from provision.errors import InputError
from provision.playbook.catalog import module_names, short_name, team_module


@click.command("doc")
@click.argument("module", required=False, shell_complete=tab_completion.modules)
@click.option("--markdown", "as_markdown", is_flag=True, help="Print the reference page for all modules.")
@click.option("--schema", type=click.Choice(list(SCHEMAS)), help="Print a JSON Schema, for an editor.")
def command(module: str | None, as_markdown: bool, schema: str | None) -> Exit:
    """List the modules, or describe MODULE.

    \b
    Example:
      provision doc adopt
    """
    terminal = Terminal(sys.stdout)
    if schema:
        terminal.lines([line] for line in json.dumps(SCHEMAS[schema](), indent=1).splitlines())
    elif as_markdown:
        terminal.lines([line] for line in markdown().splitlines())
    elif module is None:
        _list(terminal)
    elif own := team_module(module, [Path(), Path("playbooks")]):
        _describe(terminal, ModuleHelp.of(module, own))
    elif short_name(module) in module_names():
        _describe(terminal, ModuleHelp.of(short_name(module)))
    else:
        raise InputError(f"there is no module '{module}'{did_you_mean(module, module_names())}; see `provision doc`")
    return Exit.DONE


def _list(terminal: Terminal) -> None:
    width = max(map(len, module_names())) + 2
    for name in module_names():
        first, *rest = textwrap.wrap(ModuleHelp.of(name).summary, 79 - width)
        terminal.lines([[(name.ljust(width), "bold"), first], *([" " * width, line] for line in rest)])


def _describe(terminal: Terminal, module: ModuleHelp) -> None:
    terminal.line((module.name, "bold"))
    for paragraph in module.paragraphs:
        terminal.lines([*([line] for line in textwrap.wrap(paragraph, 79)), []])
    for name, facts, text in module.arguments:
        terminal.line("  ", (name, "bold cyan"), "  ", (facts, "dim"))
        terminal.lines(["      ", line] for line in textwrap.wrap(text, 73))
    terminal.lines([[], [("Example", "bold")], *(["  ", line] for line in module.example.splitlines())])
