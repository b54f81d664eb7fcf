from __future__ import annotations

import shutil
import sys

import click

from provision.cli.context import options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.selection import chosen_or_all
from provision.cli.terminal import Terminal
from provision.engine.pool import ConnectionPool
from provision.engine.variables import RunVariables
from provision.transport.connector import Connector
from provision.transport.kept import KeptLogin, kept_logins


@click.command("disconnect")
@target_flags
def command(flags: Flags) -> Exit:
    """End the logins that provision has kept open: all of them, or those of the targets that -l or --me chooses.

    A command that is still using a login can finish. A ControlMaster from your own ssh config is left open.

    \b
    Examples:
      provision disconnect
      provision disconnect -l alpha
    """
    ended, left = list[str](), list[str]()
    for login in _of_chosen_targets(flags) if flags.limit is not None or flags.me else kept_logins():
        destination, was_open = login.destination(), login.is_open()
        if not login.end(shutil.which("ssh") or "ssh"):
            left.append(destination)
            Terminal(sys.stderr).error(f"the login to {destination} is still open; end the ssh that has {login.path}")
        elif was_open:
            ended.append(destination)
    terminal = Terminal(sys.stdout)
    if flags.json:
        terminal.json({"ended": sorted(ended), "still_open": sorted(left)})
    elif not flags.quiet:
        terminal.lines(["Ended the login to ", (destination, "cyan")] for destination in sorted(ended))
        if not ended and not left:
            terminal.line("No login was being kept open.")
    return Exit.FAILED if left else Exit.DONE


def _of_chosen_targets(flags: Flags) -> list[KeptLogin]:
    inventory, names = chosen_or_all(flags)
    connector = Connector(None, lambda notice: None)
    known = RunVariables(ConnectionPool(inventory, options_of(flags), connector, []))
    endpoints = [known.route(name, known.layers(name, None), {}).endpoint for name in names]
    return list(dict.fromkeys(login for endpoint in endpoints for login in connector.kept_logins(endpoint)))
