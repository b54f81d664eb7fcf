"""Estimates the penalty that an sshd has given this address, using the defaults of its PerSourcePenalties.

From OpenSSH 9.8, each failed login adds seconds to a penalty that runs down with the clock, and a success takes none
off. Once it is over a threshold, sshd drops every connection from the address until it has run out.
"""

from __future__ import annotations

import re
import time

REFUSAL_SECONDS = 5.0
NO_LOGIN_SECONDS = 1.0  # for leaving without trying to log in, as over a host key
THRESHOLD_SECONDS = 15.0
# An earlier run, or a neighbour, may have got the address blocked. sshd then says this in place of its greeting.
BLOCK_NOTICE = "Not allowed at this time"
BLOCK_PATIENCE_SECONDS = 45.0
_ROUNDING_SECONDS = 1.0  # sshd counts in whole seconds, and from a slightly later moment


def has_penalties(server_version: str) -> bool:
    found = re.search(r"OpenSSH_(\d+)\.(\d+)", server_version)
    return found is not None and (int(found[1]), int(found[2])) >= (9, 8)


class Penalty:
    def __init__(self) -> None:
        self._ends = 0.0

    def add(self, seconds: float) -> None:
        self._ends = max(self._ends, time.monotonic() + _ROUNDING_SECONDS) + seconds

    def allows(self, refusals: int) -> bool:
        """Whether this many more refusals would still leave the address unblocked."""
        return max(0.0, self._ends - time.monotonic()) + refusals * REFUSAL_SECONDS <= THRESHOLD_SECONDS
