"""A throwaway Slurm cluster and its login node, for the accounts of a lab. Needs root.

The daemons listen on every address, so they live in network and process namespaces of their own, with the sshd. The
way in is a ProxyCommand in `lab.ssh_config`. Every client gets SLURM_CONF: without it, it asks DNS for a controller.

    with Slurm(lab, nodes=3) as slurm:               # in tests: the fixture `slurm`, with one node
        slurm.sshd.run(account, "srun hostname")     # as with `lab.sshd()`; slurm.sshd.alias is the host for ssh
        slurm.run("scancel", "7")                    # a client, as root or with `account=`; gives its stdout
        slurm.jobs(account)                          # [Job(id, name, state, reason, start)]
        slurm.start_now(job)                         # brings a job's --begin forward
        slurm.set_clock("02:59:58")                  # the controller's time of day, by which scrontab's jobs start

The nodes n1, n2... share one host name and filesystem; $SLURMD_NODENAME tells them apart, and only
`slurm.folder / "own-disk"` is a different one on each. All are in the default partition `main`.
`config` adds lines to slurm.conf, such as more partitions. There is no accounting.
Each node claims `cpus` cores and `gpus` GPUs, which Slurm hands out although the machine doesn't have them.
"""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tests.lab.sshd import SYSTEM_PATH, Sshd
from tests.support.needs import need_program
from tests.support.waiting import wait_until

_CONFIG = """\
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
SlurmdUser=root
AuthInfo=socket={folder}/munge/socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool/%n
SlurmctldPidFile={folder}/ctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/ctld.log
SlurmdLogFile={folder}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
ScronParameters=enable
SchedulerParameters=sched_interval=1,batch_sched_delay=0
NodeName=n[1-{nodes}] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[17001-{last_port}] {hardware} RealMemory=1000
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""
# The namespace's first process. When its stdin ends, even because the tests were killed, so does all that is in there.
_INIT = """
set -e
ip link set lo up
ip addr add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, getaddrinfo fails even on numbers
hostname localhost
cd "$1"; shift
munged -F -f --key-file="$PWD/munge/key" --socket="$PWD/munge/socket" --pid-file="$PWD/munge/pid" \\
    --seed-file="$PWD/munge/seed" </dev/null >>daemons.log 2>&1 &
until [ -S munge/socket ]; do kill -0 $!; sleep 0.01; done
slurmctld -D -c </dev/null >>daemons.log 2>&1 &
for node; do
    unshare --mount sh -c 'mount -t tmpfs own own-disk; exec slurmd -D -N "$0"' "$node" </dev/null >>daemons.log 2>&1 &
done
echo ready
cat >/dev/null
"""
_RELAY = """
import os, socket, sys
link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
if os.fork():
    while data := link.recv(1 << 16):
        sys.stdout.buffer.write(data), sys.stdout.buffer.flush()
else:
    os.close(1)
    while data := os.read(0, 1 << 16):
        link.sendall(data)
    link.shutdown(socket.SHUT_WR)
"""


class Job(NamedTuple):
    id: str
    name: str
    state: str
    reason: str
    start: str


class Slurm:
    def __init__(self, lab, nodes=1, config="", sshd_config="", cpus=2, gpus=0):
        for program, package in {
            "slurmctld": None,
            "slurmd": None,
            "sbatch": "slurm-client",
            "munged": "munge",
        }.items():
            need_program(program, package)
        need_program("ip", "iproute2")
        self.lab, self.folder = lab, lab.folder(mode=0o755)
        self.root, self.ssh_config = self.folder, lab.ssh_config
        self.conf, names = self.folder / "slurm.conf", [f"n{number + 1}" for number in range(nodes)]
        for name in ("munge", "state", "own-disk", "spool", *(f"spool/{node}" for node in names)):
            (self.folder / name).mkdir()
            (self.folder / name).chmod(0o755)
        (self.folder / "munge/key").touch(0o600)
        (self.folder / "munge/key").write_bytes(os.urandom(128))
        hardware = f"CPUs={cpus}"
        if gpus:
            hardware, config = f"{hardware} Gres=gpu:{gpus}", f"GresTypes=gpu\n{config}"
            for number in range(gpus):
                (self.folder / f"gpu{number}").symlink_to(os.devnull)
            (self.folder / "gres.conf").write_text(f"Name=gpu File={self.folder}/gpu[0-{gpus - 1}]\n")
        settings = _CONFIG.format(folder=self.folder, nodes=nodes, last_port=17000 + nodes, hardware=hardware)
        self.conf.write_text(f"{settings}{config}\n")
        self.conf.chmod(0o644)
        self._environment = {"PATH": SYSTEM_PATH, "SLURM_CONF": str(self.conf)}
        apart = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
        self._process = subprocess.Popen(
            lab.inside(*apart, "sh", "-c", _INIT, "init", self.folder, *names),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            start_new_session=True,
        )
        self.sshd = None
        try:
            if self._process.stdout.readline() != b"ready\n":
                raise RuntimeError(f"Slurm's namespace didn't start: {self.log()}")
            self._init = _child_of(self._process.pid)
            self.sshd = self._start_sshd(sshd_config)
            wait_until(lambda: self.run("sinfo", "-h", "-p", "main", "-t", "idle", "-o", "%D").strip() == str(nodes))
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._process.communicate()
        if self.sshd:
            self.sshd.process.wait()

    def _start_sshd(self, config):
        server = Sshd(
            self, f"slurm-{self.folder.name}", f"SetEnv SLURM_CONF={self.conf}\n{config}", [self.lab.host_key]
        )
        relay = self.folder / "relay.py"
        relay.write_text(_RELAY)
        proxy = ["nsenter", f"--net=/proc/{self._init}/ns/net", sys.executable, "-IS", str(relay), str(server.port)]
        with self.ssh_config.open("a") as file:
            file.write(f"{server.host_block}  ProxyCommand {shlex.join(proxy)}\n")
        with self.lab.known_hosts.open("a") as file:
            file.write(f"[127.0.0.1]:{server.port} {Path(f'{self.lab.host_key}.pub').read_text()}")
        return server

    def inside(self, *argv):
        """The command line that runs `argv` as root on the login node."""
        return ["nsenter", f"--target={self._init}", "--net", "--uts", "--pid", "--mount", "--", *map(str, argv)]

    def run(self, *argv, account=None):
        drop = ["setpriv", f"--reuid={account.uid}", f"--regid={account.gid}", "--init-groups"] if account else []
        done = subprocess.run(self.inside(*drop, *argv), env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{argv}: {done.stderr}"
        return done.stdout

    def jobs(self, account=None):
        whose = [f"--user={account.uid}"] if account else []
        rows = self.run("squeue", "--noheader", "--sort=i", "--format=%i|%j|%T|%r|%S", *whose).splitlines()
        return [Job(*row.split("|")) for row in rows]

    def start_now(self, job):
        self.run("scontrol", "update", f"JobId={job.id}", "StartTime=now")

    def set_clock(self, clock):
        """Restarts the controller in a time zone where it is now HH:MM:SS. Slurm lets nobody move a scrontab job."""
        hour, minute, second = map(int, clock.split(":"))
        behind = (int(time.time()) - hour * 3600 - minute * 60 - second) % 86400
        self.run("env", f"TZ=LAB{time.strftime('%H:%M:%S', time.gmtime(behind))}", "slurmctld")
        # It reads sched_interval only in its first pass, which would otherwise come after a minute.
        self.run("sbatch", "--chdir=/", "--output=/dev/null", "--wrap=true")

    def log(self):
        return "".join(path.read_text(errors="replace") for path in sorted(self.folder.glob("*.log")))


def _child_of(parent):
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"\nPPid:\t{parent}\n" in status.read_text():
                return int(status.parent.name)
        except OSError:
            continue
    raise RuntimeError("Slurm's namespace has no first process")
