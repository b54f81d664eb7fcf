"""The entry point. It starts the logins first, so that they run beside the imports."""

from __future__ import annotations

import gc
import os
import sys

from provision.cli.early_login import CommandLogins


def _has_streams() -> bool:
    """A pipe to ssh would take the number of a stream that is closed."""
    return None not in (sys.stdin, sys.stdout, sys.stderr)


def main() -> None:
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    logins = CommandLogins(sys.argv[1:] if _has_streams() and "_PROVISION_COMPLETE" not in os.environ else [])
    try:
        from provision.cli import main as command_line

        command_line.main(logins=logins)
    finally:
        logins.close()
