"""What the suites share: a real sshd, the peers' own virtual environments, timing, and figures with their goals."""

import contextlib
import functools
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.lab import Account, Lab, Sshd

ROOT = Path(__file__).parent.parent
# One method for every tool: OpenSSH's default costs 0.2 s of CPU more.
KEY_EXCHANGE = "KexAlgorithms curve25519-sha256@libssh.org"
PROVISION = str(Path(sys.executable).with_name("provision"))


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None

    @property
    def is_met(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )

    def __str__(self) -> str:
        goals = [f"{word} {goal:g}" for word, goal in (("at least", self.at_least), ("at most", self.at_most)) if goal]
        verdict = f"  goal: {' and '.join(goals)}: {'met' if self.is_met else 'MISSED'}" if goals else ""
        return f"{self.name:<62}{self.value:>9.2f} {self.unit:<3}{verdict}"


class Bench:
    def __init__(self, lab: Lab, scratch: Path) -> None:
        self.lab, self.scratch = lab, scratch

    @functools.cached_property
    def sshd(self) -> Sshd:
        """It takes a crowd, as the peers don't pace their logins."""
        return self.lab.sshd(f"{KEY_EXCHANGE}\nMaxStartups 100")

    def inventory(self, *accounts: Account, alias: str = "") -> Path:
        """An INI inventory that provision and Ansible both read."""
        path = self.scratch / f"{accounts[0].name}-{len(accounts)}.ini"
        lines = (f"{user.name} ansible_host={alias or self.sshd.alias} ansible_user={user.name}\n" for user in accounts)
        path.write_text("".join(lines) + "[all:vars]\nansible_python_interpreter=/usr/bin/python3\n")
        return path

    def provision(self, *arguments: object, on: Account) -> list[str]:
        return [
            PROVISION,
            *map(str, arguments),
            "-i",
            str(self.inventory(on)),
            "--ssh-config",
            str(self.lab.ssh_config),
        ]

    def ssh(self, account: Account, command: str) -> list[str]:
        return ["ssh", "-F", str(self.lab.ssh_config), "-l", account.name, self.sshd.alias, command]


def peer(name: str, *requirements: str) -> Path:
    """The bin/ folder of a virtual environment that holds a peer tool."""
    folder = ROOT / ".bench" / name
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-qq", *requirements], check=True)
        (folder / "installed").touch()
    return folder / "bin"


def timed(argv: Sequence[object], expect: Sequence[int] = (0,), **environment: str) -> tuple[float, str]:
    """Seconds and stdout of a command that must end with an expected code."""
    started = time.perf_counter()
    done = subprocess.run(
        list(map(str, argv)),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env={**os.environ, **environment},
    )
    seconds = time.perf_counter() - started
    if done.returncode not in expect:
        raise SystemExit(f"{argv[0]} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return seconds, done.stdout


def timed_with_memory(argv: Sequence[object]) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes of the command's largest process."""
    # Through a small process of its own: a child starts out with its parent's peak.
    script = (
        "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
    )
    seconds, output = timed([sys.executable, "-c", script, *argv])
    return seconds, int(output.split()[-1]) / 1024


def peak_megabytes(work: Callable[[], object], uid: int, argument: bytes = b"") -> float:
    """Of an account's processes, and those with `argument` on their command line. Each counts at its own peak."""
    done, samples = threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.05):
            samples.append(0)
            for process in Path("/proc").glob("[0-9]*"):
                with contextlib.suppress(OSError):
                    if process.stat().st_uid == uid or (argument and argument in (process / "cmdline").read_bytes()):
                        lines = (process / "status").read_text().splitlines()
                        samples[-1] += sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM:"))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return max(samples) * 1024 / 1e6


def require(holds: bool, message: str) -> None:
    if not holds:
        raise SystemExit(message)


def median(times: int, measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(times))
