"""Whether this process runs in the account that a login name refers to."""

import os
import pwd
from typing import Optional


def own_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # a container, or a directory server that is down
        return os.environ.get("USER") or str(os.geteuid())


def is_own(login: str) -> Optional[bool]:
    """None if this machine has no account of that name, as with a login that only a gateway knows."""
    if login == own_name():
        return True
    try:
        return pwd.getpwnam(login).pw_uid == os.geteuid()
    except (KeyError, ValueError):
        return True if _without_domain(login) == _without_domain(own_name()) else None


def _without_domain(login: str) -> str:
    return login.rpartition("\\")[2].partition("@")[0].lower()
