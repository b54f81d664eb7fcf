"""What a job needs from its machine, checked at installation, when a user can see the error."""

import hashlib
import os
import sys
from typing import Dict, List, Optional

from provision.agent.failure import Failure
from provision.agent.steps import Run, StepGenerator
from provision.agent.system.shared_access import shared_place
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


def standalone_python(view: View, is_chosen: bool) -> StepGenerator[str]:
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
    path = shared_place(view, folder)
    if path:
        remedy = "run `chmod go-w` on it, or set another state_dir"
        raise Failure(f"others can write {path}, and so could replace the job and act as you; {remedy}")


def cron_is_running() -> Optional[bool]:
    """None where other accounts' processes are hidden."""
    if not os.path.exists("/proc/1/comm"):
        return None
    processes = filter(str.isdigit, os.listdir("/proc"))
    return any(kernel_text(f"/proc/{process}/comm").strip().endswith(("cron", "crond")) for process in processes)
