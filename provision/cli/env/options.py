"""What several `env` commands take or give."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from provision.errors import InputError, Place
from provision.playbook.key_values import split_pairs

STORE = click.option("--store", metavar="FOLDER", help="Where snapshots are kept. Default: in the state folder.")
SLURM_HELP = 'as in --slurm "cpus=8 gres=gpu:1", or just true or false'


def slurm_value(written: str | None) -> Any:
    """The value of --slurm, as the keyword would have it."""
    if written is None or "=" not in written:
        return written
    pairs, rest = split_pairs(written, Place("--slurm"))
    if rest:
        raise InputError(f"--slurm: expected name=value pairs, {SLURM_HELP}; got {written!r}")
    return pairs


def plain(records: Sequence[Any]) -> list[dict[str, Any]]:
    return [record._asdict() for record in records]
