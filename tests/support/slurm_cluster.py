"""A team on the lab's Slurm cluster, and ways to keep its nodes busy."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

from tests.lab.scrontab import build_scrontab
from tests.support.command import PROVISION
from tests.support.schedule_site import Site
from tests.support.waiting import wait_until

# Says where it ran: "JOB NODE PARTITION", or "" on the login node.
WHERE = "echo $SLURM_JOB_ID $SLURMD_NODENAME $SLURM_JOB_PARTITION"
HANG = "touch ~/hanging; sleep 600"


class Cluster(Site):
    def __init__(self, lab, slurm, folder, **settings):
        super().__init__(lab, slurm.sshd, folder, **settings)
        self.slurm = slurm

    def play(self, tasks, *flags, expect=0, **play):
        self.playbook(tasks, **play)
        return self.provision("run", "job.yml", *flags, expect=expect)

    def results(self, tasks, *flags, **options):
        return [task["result"] for task in self.play(tasks, "--json", *flags, **options).only["tasks"]]

    def command(self, *words):
        return [*PROVISION, *words, "--ssh-config", str(self.lab.ssh_config), "-i", str(self.folder / "inventory")]

    @contextlib.contextmanager
    def running(self, tasks, *flags):
        """A run in the background, in a process group of its own, that writes to `self.shown`."""
        self.playbook(tasks)
        with (self.folder / "shown").open("w") as shown:
            argv = self.command("run", str(self.folder / "job.yml"), *flags)
            run = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=shown, stderr=shown, start_new_session=True)
        try:
            yield run
        finally:
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGKILL)
            run.wait()

    @property
    def shown(self):
        return (self.folder / "shown").read_text()

    def jobs(self):
        return self.slurm.jobs(self.me)

    def submit(self, *flags, script="sleep 600", state="RUNNING"):
        """The id of a batch job of the account's, once all its parts are in that state."""
        flags = ["--parsable", "--chdir=/", "--output=/dev/null", *flags, f"--wrap={script}"]
        job = self.slurm.run("sbatch", *flags, account=self.me).strip()
        wait_until(lambda: set(self.slurm.run("squeue", "-h", "-j", job, "-o", "%T").split()) == {state})
        return job

    def wrap(self, program, script):
        """Put a site's script before one of Slurm's programs, which it finds in $real."""
        self.me.write(f"bin/{program}", f"#!/bin/sh\nreal={shutil.which(program)}\n{script}\n", 0o755)
        self.me.write(".bashrc", "PATH=~/bin:$PATH\n")

    def install_scrontab(self):
        """In the account's ~/bin. It may be wrapped later, so the program itself is `self.scrontab_program`."""
        self.scrontab_program = self.me.home / "real/scrontab"
        self.scrontab_program.parent.mkdir(0o755)
        shutil.copy(build_scrontab(), self.scrontab_program)
        self.wrap("scrontab", f'exec {self.scrontab_program} "$@"')

    def scrontab(self, text=None):
        """The account's table, or None. With `text`, it is installed first."""
        if text is not None:
            self.me.write("table", text)
            self.slurm.run(self.scrontab_program, self.me.home / "table", account=self.me)
        listed = self.slurm.run("sh", "-c", f"{self.scrontab_program} -l || true", account=self.me)
        return None if listed.startswith("no crontab for") else listed

    def misreport(self, true_reason, reason):
        """As other versions of Slurm do. Each time adds a line to ~/looks."""
        swap = f'"$real" "$@" | sed "s/|{true_reason}.*/|{reason}/;T;w $HOME/look"; cat ~/look >> ~/looks'
        self.wrap("squeue", swap)

    def await_hanging(self):
        wait_until((self.me.home / "hanging").exists)

    def processes(self, word=""):
        """The account's, with this in their command line: each one's id and variables."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                line = (folder / "cmdline").read_bytes()
                if folder.stat().st_uid == self.me.uid and line and word.encode() in line:
                    pairs = os.fsdecode((folder / "environ").read_bytes()).split("\0")
                    found[int(folder.name)] = dict(pair.partition("=")[::2] for pair in pairs)
        return found
