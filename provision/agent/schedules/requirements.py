"""What a job needs from its machine, checked at installation, when a user can see the error."""

import hashlib
import os
import sys
from typing import Any, Dict, Generator, List, Optional

from provision.agent.failure import Failure
from provision.agent.filesystem import Entry, is_within
from provision.agent.steps import Run, Step
from provision.agent.system.shared_access import is_private_group
from provision.agent.system.storage_identity import kernel_text
from provision.agent.view import View, user_name

_SYSTEM_PYTHONS = ("/usr/bin/python3", "/usr/libexec/platform-python")
_ALWAYS_KEPT = ("HOME", "USER", "LOGNAME", "SHELL", "PATH", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER")


def offset_time(view: View, at: str, spread: int) -> str:
    """`at`, plus a number of minutes that depends only on the user name."""
    login = view.environment.get("USER") or user_name(os.geteuid())
    offset = int(hashlib.sha1(os.fsencode(login)).hexdigest(), 16) % spread if spread else 0
    hour, minute = map(int, at.split(":"))
    return "{:02d}:{:02d}".format(*divmod((hour * 60 + minute + offset) % (24 * 60), 60))


def pinned_environment(view: View, named: List[str]) -> Dict[str, str]:
    """The few variables that any program needs, and those that the tasks name. None that belong to this session."""
    pinned = {
        name: value
        for name, value in view.environment.items()
        if name in _ALWAYS_KEPT or (name in named and not name.startswith(("SSH_", "SLURM_")) and name != "PWD")
    }
    folders = [folder for folder in pinned.get("PATH", os.defpath).split(":") if os.path.isabs(folder)]
    return {**pinned, "PATH": ":".join(dict.fromkeys(folders))}


def standalone_python(view: View, is_chosen: bool) -> Generator[Step[Any], Any, str]:
    """A Python that starts without environment variables. The system's is preferred, as an env may be deleted."""
    candidates = [sys.executable] if is_chosen else [*_SYSTEM_PYTHONS, sys.executable]
    probe = "import sys,zlib,hashlib;sys.exit(sys.version_info<(3,6))"
    for python in filter(view.which, candidates):
        if (yield from Run(["/usr/bin/env", "-i", python, "-I", "-S", "-c", probe], reads=True)).rc == 0:
            return python
    raise Failure(
        f"a job has no modules or variables, and no Python starts without them (tried {', '.join(candidates)}); "
        "set `python:` for the cluster"
    )


def require_private(view: View, folder: str) -> None:
    """Whoever can write a folder above the job can swap it, and then runs code as this account."""
    home, path = view.resolve(view.home), "/"
    for name in folder.split("/"):
        path = os.path.join(path, name)
        entry = view.entry(path)
        if entry is None:
            return
        # Like sshd, skip the folders above the home.
        if (is_within(path, home) or not is_within(folder, home)) and _others_can_write(entry):
            raise Failure(
                f"others can write {path}, and so could replace the job and act as you; "
                "run `chmod go-w` on it, or set another state_dir"
            )
        if entry.uid == os.geteuid() and not entry.mode & 0o011:
            return


def _others_can_write(folder: Entry) -> bool:
    if folder.uid not in (0, os.geteuid()):
        return True
    if folder.mode & 0o1000:
        return False
    return bool(folder.mode & 0o002 or (folder.mode & 0o020 and not is_private_group(folder.gid)))


def cron_is_running() -> Optional[bool]:
    """None where other accounts' processes are hidden."""
    if not os.path.exists("/proc/1/comm"):
        return None
    processes = filter(str.isdigit, os.listdir("/proc"))
    return any(kernel_text(f"/proc/{process}/comm").strip().endswith(("cron", "crond")) for process in processes)
