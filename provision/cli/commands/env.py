import click

from provision.cli.env.bisect import bisect
from provision.cli.env.diff import diff
from provision.cli.env.doctor import doctor
from provision.cli.env.export import export
from provision.cli.env.history import history
from provision.cli.env.promote import promote
from provision.cli.env.restore import restore
from provision.cli.env.snapshot import snapshot
from provision.cli.groups import FlagsFirst


@click.group(
    "env",
    cls=FlagsFirst,
    commands=[
        snapshot,
        diff,
        doctor,
        bisect,
        restore,
        promote,
        history,
        export,
    ],
)
def command() -> None:
    """Find out what changed in a conda env or venv, rebuild it elsewhere, and switch to the repaired one.

    Each command works on one target, or on this machine if there is no inventory. Prefixes are on the target, and
    snapshot files are here.
    """
