from __future__ import annotations

import sys
import textwrap
from pathlib import Path

import click

from provision.agent.failure import did_you_mean
from provision.cli.exits import Exit
from provision.cli.reference import ModuleHelp, markdown
from provision.cli.terminal import Terminal
from provision.errors import InputError
from provision.playbook.catalog import module_names, short_name, team_module


@click.command("doc")
@click.argument("module", required=False)
@click.option("--markdown", "as_markdown", is_flag=True, help="Print the reference page for all modules.")
def command(module: str | None, as_markdown: bool) -> Exit:
    """List the modules, or describe MODULE.

    \b
    Example:
      provision doc adopt
    """
    terminal = Terminal(sys.stdout)
    if as_markdown:
        terminal.lines([line] for line in markdown().splitlines())
    elif module is None:
        terminal.table([[(name, "bold"), ModuleHelp.of(name).summary] for name in module_names()])
    elif own := team_module(module, [Path(), Path("playbooks")]):
        _describe(terminal, ModuleHelp.of(module, own))
    elif short_name(module) in module_names():
        _describe(terminal, ModuleHelp.of(short_name(module)))
    else:
        raise InputError(f"there is no module '{module}'{did_you_mean(module, module_names())}; see `provision doc`")
    return Exit.DONE


def _describe(terminal: Terminal, module: ModuleHelp) -> None:
    terminal.line((module.name, "bold"))
    for paragraph in module.paragraphs:
        terminal.lines([*([line] for line in textwrap.wrap(paragraph, 79)), []])
    for name, facts, text in module.arguments:
        terminal.line("  ", (name, "bold cyan"), "  ", (facts, "dim"))
        terminal.lines(["      ", line] for line in textwrap.wrap(text, 73))
    terminal.lines([[], [("Example", "bold")], *(["  ", line] for line in module.example.splitlines())])
