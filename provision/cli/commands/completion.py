from __future__ import annotations

import click
from click.shell_completion import get_completion_class

from provision.cli.exits import Exit


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> Exit:
    """Print the script that makes Tab complete commands, playbooks, users and clusters in SHELL.

    \b
    Examples:
      provision completion bash >> ~/.bash_completion
      provision completion fish > ~/.config/fish/completions/provision.fish
    """
    completion = get_completion_class(shell)
    assert completion
    click.echo(completion(context.find_root().command, {}, "provision", "_PROVISION_COMPLETE").source())
    return Exit.DONE
