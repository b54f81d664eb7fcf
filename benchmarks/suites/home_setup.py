"""40 operations on one home, over a real sshd, beside ansible-playbook with pipelining and ControlPersist."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import ROOT, Bench, Figure, median, peer, timed
from tests.lab import Account

PLAYBOOK = ROOT / "benchmarks/home-setup/play.yml"
TRIES = 5

_TOOLS_OWN = (".ssh", ".ansible", ".local")


def tree(home: Path) -> dict[str, object]:
    """What a tool left in a home, apart from its own files."""
    return {
        str(path.relative_to(home)): (
            stat.filemode(path.lstat().st_mode),
            os.readlink(path) if path.is_symlink() else path.read_text() if path.is_file() else None,
        )
        for path in sorted(home.rglob("*"))
        if path.relative_to(home).parts[0] not in _TOOLS_OWN
    }


def ansible_seconds(bench: Bench, account: Account) -> float:
    socket = bench.scratch / "master"
    argv = [peer("ansible", "ansible-core==2.19.*") / "ansible-playbook", "-i", bench.inventory(account), PLAYBOOK]
    ssh_args = f"-F {bench.lab.ssh_config} -o ControlMaster=auto -o ControlPersist=60 -o ControlPath={socket}"
    try:
        return timed(
            argv, HOME=str(bench.scratch), LC_ALL="C.UTF-8", ANSIBLE_PIPELINING="1", ANSIBLE_SSH_ARGS=ssh_args
        )[0]
    finally:
        subprocess.run(
            ["ssh", "-F", bench.lab.ssh_config, "-S", socket, "-O", "exit", bench.sshd.alias], capture_output=True
        )


def measure(bench: Bench) -> Iterator[Figure]:
    ours, theirs = bench.lab.account(), bench.lab.account()

    def rerun() -> float:
        return timed(bench.provision("run", PLAYBOOK, on=ours))[0]

    def first_run() -> float:
        for path in ours.home.iterdir():
            if path.name != ".ssh":
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        return rerun()

    floor = median(TRIES, lambda: timed(bench.ssh(ours, "python3 -c pass"))[0])
    yield Figure("a bare ssh login that starts Python", floor, "s")
    for name, run in (("first run", first_run), ("rerun", rerun)):
        ansible, provision = ansible_seconds(bench, theirs), median(TRIES, run)
        if tree(ours.home) != tree(theirs.home) or not tree(ours.home):
            raise SystemExit("provision and Ansible left different trees")
        yield Figure(f"{name}: ansible-playbook", ansible, "s")
        yield Figure(f"{name}: provision", provision, "s")
        yield Figure(f"{name}: times faster than Ansible", ansible / provision, at_least=30)
        yield Figure(f"{name}: times the bare login", provision / floor)
