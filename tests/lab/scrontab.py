"""Slurm's real scrontab, which Debian 12 leaves out of its packages. `python -m tests.lab.scrontab` builds it early."""

import fcntl
import hashlib
import subprocess
from pathlib import Path

from tests.lab.nfs.guest import CACHE
from tests.support.needs import need_program

_SCRIPT = Path(__file__).with_name("build_scrontab.sh")


def build_scrontab():
    """The program's path. The first call on a machine downloads Slurm's source, and takes a few seconds."""
    need_program("gcc")
    need_program("apt-get", "apt")
    version = subprocess.check_output(["dpkg-query", "-W", "slurm-client"])
    program = CACHE / f"scrontab-{hashlib.sha1(version + _SCRIPT.read_bytes()).hexdigest()[:12]}"
    CACHE.mkdir(0o700, exist_ok=True)
    with open(CACHE / "scrontab.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            subprocess.run(["bash", _SCRIPT, program], check=True)
    return program


if __name__ == "__main__":
    build_scrontab()
