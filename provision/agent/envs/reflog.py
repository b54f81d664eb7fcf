"""Reads where a clone's HEAD has been. It runs no git."""

import os
import re
from typing import List, NamedTuple

from provision.agent.envs.layout import read_text
from provision.agent.system.redact import redact_url
from provision.agent.tools.git.sandbox import find_clone

_LINE = re.compile(r"([0-9a-f]{40}|[0-9a-f]{64}) ([0-9a-f]{40}|[0-9a-f]{64}) (.*?) ?<[^<>]*> (\d{1,10}) \S+\t?(.*)")


class Move(NamedTuple):
    old: str  # empty for the first
    new: str
    by: str  # the name in that person's git settings
    time: int
    message: str  # such as "pull: Fast-forward"


def head_moves(path: str) -> List[Move]:
    """Oldest first, and only those that led to another commit."""
    try:
        clone = find_clone(path)
    except OSError:
        return []
    lines = read_text(os.path.join(clone.git_dir, "logs/HEAD")).split("\n") if clone else []
    moves = []
    for match in filter(None, map(_LINE.fullmatch, lines)):
        old, new, name, seconds, message = match.groups()
        if old != new and new.strip("0"):
            moves.append(Move(old if old.strip("0") else "", new, name[:100], int(seconds), redact_url(message)[:200]))
    return moves
