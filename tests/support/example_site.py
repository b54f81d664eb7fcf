"""A project whose inventory is one of the shipped examples, with its host names leading into a lab."""

import os
import shlex
import socket
import weakref

from tests.support.project import CHECKOUT, Project, changed
from tests.support.waiting import wait_until


class ExampleSite(Project):
    def __init__(self, folder, lab, example, hosts, replaced=None):
        """`hosts` maps patterns of host names to servers. `replaced` is for the little that a lab can't provide."""
        super().__init__(folder)
        text = (CHECKOUT / "inventory/examples" / example).read_text()
        for old, new in (replaced or {}).items():
            assert old in text
            text = text.replace(old, str(new))
        (self.folder / "inventory" / example).write_text(text)
        config = lab.ssh_config.read_text()
        for pattern, sshd in hosts.items():
            config = config.replace(f"Host {sshd.alias}\n", f"Host {sshd.alias} {pattern}\n")
        # Any other name is a machine that is down, and is never looked up.
        down = socket.socket()
        weakref.finalize(self, down.close)
        down.bind(("127.0.0.1", 0))
        config += f"Host *\n  HostName 127.0.0.1\n  Port {down.getsockname()[1]}\n"
        (self.folder / "ssh_config").write_text(config)
        self.flags = ["--ssh-config", self.folder / "ssh_config"]

    def converge(self, playbook, user, *arguments, **settings):
        """The first run's report, once a second has changed nothing."""
        first = self.play(playbook, "-l", user, *arguments, **settings)
        assert changed(first)
        assert changed(self.play(playbook, "-l", user)) == {}
        return first


def own(path, account):
    path.mkdir(parents=True, exist_ok=True)
    os.chown(path, account.uid, account.gid)
    return path


def login_variables(lab, text):
    """What the site's login shells run, in place of this machine's."""
    (lab.tmpfs("/etc/profile.d") / "site.sh").write_text(text)


def submit(slurm, account, folder, *command):
    """The exit status and the output of the folder's train.sbatch. `sbatch --wait` would poll too slowly."""
    submitted = slurm.sshd.run(
        account, f"cd {shlex.quote(str(folder))} && sbatch --parsable train.sbatch {shlex.join(command)}"
    )
    assert submitted.returncode == 0, submitted.stderr
    job = submitted.stdout.strip()
    wait_until(lambda: job not in [waiting.id for waiting in slurm.jobs(account)])
    shown = dict(word.partition("=")[::2] for word in slurm.run("scontrol", "show", "job", job).split())
    output = (folder / f"train_{job}.out").read_text()
    # What srun says to --hint here.
    output = output.replace("srun: cluster configuration lacks support for cpu binding\n", "")
    return int(shown["ExitCode"].partition(":")[0]), output
