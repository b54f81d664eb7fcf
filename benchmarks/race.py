"""A playbook, by default the home-setup workload (40 operations): first run and rerun, with each tool in turn."""

import contextlib
import os
import shutil
import stat
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import PROVISION, ROOT, Bench, Figure, peer, timed
from tests.lab import Account

WORKLOAD = ROOT / "benchmarks/home-setup"
ANSIBLE = "ansible-core==2.19.*"
RUNS = ("first run", "rerun")
TRIES = 7  # for what takes about a second; the peers run once

_TOOLS_OWN = (".ssh", ".ansible", ".local")


def _content(path: Path) -> str | None:
    """A workload keeps what is random, such as keys, in a folder named `unsteady`."""
    if path.is_symlink():
        return os.readlink(path)
    return path.read_text() if path.is_file() and path.parent.name != "unsteady" else None


def tree(home: Path) -> dict[str, tuple[str, str | None]]:
    """What a tool left in a home, apart from its own files."""
    return {
        str(path.relative_to(home)): (
            stat.filemode(path.lstat().st_mode),
            _content(path),
        )
        for path in sorted(home.rglob("*"))
        if path.relative_to(home).parts[0] not in _TOOLS_OWN
    }


def empty(account: Account) -> None:
    for path in account.home.iterdir():
        if path.name != ".ssh":
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    os.sync()  # or the next tool's first fsync would pay for this


@contextlib.contextmanager
def far_away(bench: Bench, round_trip: float) -> Iterator[str]:
    """The ssh alias of the bench's server behind a slow link."""
    argv = [sys.executable, "-m", "benchmarks.relay", str(bench.sshd.port), str(round_trip)]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT) as relay:
        port = int(relay.stdout.readline())
        with bench.lab.ssh_config.open("a") as config, bench.lab.known_hosts.open("a") as known:
            config.write(f"Host far\n  HostName 127.0.0.1\n  Port {port}\n")
            known.write(f"[127.0.0.1]:{port} {Path(f'{bench.lab.host_key}.pub').read_text()}")
        yield "far"


class Race:
    groups: tuple[str, ...] = ()
    python = "python3"

    def __init__(self, bench: Bench, alias: str, count: int, playbook: Path = WORKLOAD / "play.yml") -> None:
        self.bench, self.alias, self.lab, self.playbook = bench, alias, bench.lab, playbook
        self.accounts = [bench.lab.account(groups=self.groups) for _ in range(count)]
        self.inventory = bench.inventory(*self.accounts, alias=alias)
        self.seconds: dict[str, list[float]] = {}

    def floor(self) -> float:
        """A bare login that starts Python, to every target at once."""
        started = time.perf_counter()
        argv = ["ssh", "-F", self.lab.ssh_config, self.alias]
        logins = [
            subprocess.Popen([*argv, "-l", user.name, f"{self.python} -c pass"], stdin=subprocess.DEVNULL)
            for user in self.accounts
        ]
        if any([login.wait() for login in logins]):  # noqa: C419
            raise SystemExit("a bare login failed")
        return time.perf_counter() - started

    def run_provision(self, *flags: str, **environment: str) -> tuple[float, str]:
        argv = [PROVISION, "run", self.playbook, "-i", self.inventory, "--ssh-config", self.lab.ssh_config, *flags]
        return timed(argv, **environment)

    def provision(self) -> float:
        return self.run_provision()[0]

    def unknown_logins(self) -> float:
        """A rerun with no record of an earlier login, so that none starts early."""
        with tempfile.TemporaryDirectory(dir="/tmp") as runtime:
            return self.run_provision(XDG_RUNTIME_DIR=runtime)[0]

    def set(self, name: str, value: str) -> None:
        """A variable for all targets."""
        kept = [line for line in self.inventory.read_text().splitlines() if not line.startswith(f"{name}=")]
        self.inventory.write_text("\n".join([*kept, f"{name}={value}", ""]))

    def _ansible(self, programs: Path, **settings: str) -> float:
        masters = self.bench.scratch / "masters"
        masters.mkdir(exist_ok=True)
        ssh_args = f"-F {self.lab.ssh_config} -o ControlMaster=auto -o ControlPersist=60 -o ControlPath={masters}/%r"
        settings.update(
            HOME=str(self.bench.scratch), LC_ALL="C.UTF-8", ANSIBLE_PIPELINING="1", ANSIBLE_SSH_ARGS=ssh_args
        )
        argv = [programs / "ansible-playbook", "-i", self.inventory, "-f", len(self.accounts), self.playbook]
        try:
            return timed(argv, ANSIBLE_TIMEOUT="120", **settings)[0]
        finally:
            for master in masters.iterdir():
                subprocess.run(["ssh", "-F", "/dev/null", "-S", master, "-O", "exit", "any"], capture_output=True)

    def ansible(self) -> float:
        return self._ansible(peer("ansible", ANSIBLE))

    def mitogen(self) -> float:
        programs = peer("mitogen", ANSIBLE, "mitogen")
        [plugins] = programs.parent.glob("lib/*/site-packages/ansible_mitogen/plugins/strategy")
        return self._ansible(programs, ANSIBLE_STRATEGY_PLUGINS=str(plugins), ANSIBLE_STRATEGY="mitogen_linear")

    def pyinfra(self) -> float:
        login = {"ssh_hostname": self.alias, "ssh_config_file": str(self.lab.ssh_config), "ssh_key": str(self.lab.key)}
        login.update(ssh_known_hosts_file=str(self.lab.known_hosts))
        hosts = [(user.name, {**login, "ssh_user": user.name, "home": str(user.home)}) for user in self.accounts]
        (self.bench.scratch / "hosts.py").write_text(f"targets = {hosts!r}\n")
        argv = [peer("pyinfra", "pyinfra") / "pyinfra", "-y", "--chdir", WORKLOAD, self.bench.scratch / "hosts.py"]
        return timed([*argv, "pyinfra_deploy.py"], HOME=str(self.bench.scratch))[0]

    def tries(self, tool: str) -> int:
        return TRIES if tool == "provision" else 1

    def run(self, peers: tuple[str, ...] = ("ansible", "mitogen", "pyinfra")) -> Iterator[Figure]:
        """Leaves the first run's and the rerun's seconds in `seconds`, by tool."""
        expected = None
        for name in ("provision", *peers):
            rounds = [self._round(name) for _ in range(self.tries(name))]
            floor, *self.seconds[name] = map(statistics.median, zip(*rounds, strict=True))
            if name == "provision":
                self.seconds["floor"] = [floor] * 2
                yield Figure("a bare ssh login that starts Python", floor, "s")
            expected = expected or tree(self.accounts[0].home)
            for account in self.accounts:
                left = tree(account.home)
                # pyinfra's version of the workload gives some files other modes and final newlines.
                if not expected or (left.keys() != expected.keys() if name == "pyinfra" else left != expected):
                    raise SystemExit(f"{name} left another tree than provision in {account.home}")
            yield from (
                Figure(f"{name}, {run}", value, "s") for run, value in zip(RUNS, self.seconds[name], strict=True)
            )

    def _round(self, tool: str) -> list[float]:
        """The floor, a first run and a rerun, one after the other, since the machine's speed drifts."""
        for account in self.accounts:
            empty(account)
        return [self.floor(), getattr(self, tool)(), getattr(self, tool)()]

    def ratios(self, title: str, above: str, below: str, **goals: tuple[float, float]) -> Iterator[Figure]:
        """Each goal is a pair: for the first run, and for the rerun."""
        for index, run in enumerate(RUNS):
            ratio = self.seconds[above][index] / self.seconds[below][index]
            yield Figure(f"{title}, {run}", ratio, **{name: pair[index] for name, pair in goals.items()})
