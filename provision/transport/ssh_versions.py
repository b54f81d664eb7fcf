"""The release of OpenSSH's client that introduced each of the settings and flags that we pass, from 6.5 on."""

from __future__ import annotations

import re

from provision.errors import Unreachable

Version = tuple[int, int]

SINCE: dict[str, Version] = {
    "ProxyUseFdpass": (6, 5),
    "-G": (6, 8),
    "UpdateHostKeys": (6, 8),
    "IdentityAgent": (7, 3),
    "ProxyJump": (7, 3),
    "RemoteCommand": (7, 6),
    "ForkAfterAuthentication": (8, 7),
    "SessionType": (8, 7),
    "StdinNull": (8, 7),
}


def unknown_to_ssh(printed: str) -> str | None:
    """The key of SINCE that ssh rejected on its command line."""
    if re.search(r"(unknown|illegal|invalid) option -- '?G", printed):
        return "-G"
    found = re.search(r"^command-line:? line 0: Bad configuration option: (\w+)", printed, re.M)
    return next((name for name in SINCE if found and name.lower() == found[1].lower()), None)


def too_old(name: str) -> Unreachable:
    major, minor = SINCE[name]
    return Unreachable(
        f"the ssh on PATH is too old: this login needs {name}, which came with OpenSSH {major}.{minor}; "
        "put a newer one first on PATH, such as conda-forge's openssh"
    )
