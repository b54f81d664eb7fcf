"""The entry point. It starts the logins first, so that they run beside the imports."""

from __future__ import annotations

import contextlib
import gc
import os
import sys

from provision.cli.early_login import CommandLogins
from provision.cli.exits import Exit


def _has_streams() -> bool:
    """A pipe to ssh would take the number of a stream that is closed."""
    return None not in (sys.stdin, sys.stdout, sys.stderr)


def main() -> None:
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    arguments = sys.argv[1:] if _has_streams() and "_PROVISION_COMPLETE" not in os.environ else []
    try:
        with contextlib.closing(CommandLogins(arguments)) as logins:
            from provision.cli import main as command_line

            command_line.main(logins=logins)
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
