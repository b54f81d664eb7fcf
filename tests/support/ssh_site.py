"""One throwaway account behind the real sshd, and the real command aimed at it."""

import contextlib
import itertools
import json
import os
import subprocess
from dataclasses import replace

from tests.support.command import PROVISION, provision


class Site:
    def __init__(self, folder, lab, sshd, **account):
        self.folder, self.lab, self.sshd, self.user = folder, lab, sshd, lab.account(**account)
        self.home = self.user.home
        self.describe()

    def describe(self, cluster=None, **variables):
        clusters = {"alpha": {"login": self.sshd.alias, "vars": variables, **(cluster or {})}}
        users = {"new_user": {"accounts": {"alpha": self.user.name}}}
        (self.folder / "site.json").write_text(json.dumps({"clusters": clusters, "users": users}))

    @property
    def flags(self):
        return ["-i", "site.json", "--ssh-config", str(self.lab.ssh_config)]

    def playbook(self, tasks, name="play.yml"):
        """Each call's tasks stand alone, so what earlier ones made is not left over."""
        play = {"hosts": "all", "gather_facts": False, "vars": {"provision_prune": False}, "tasks": tasks}
        (self.folder / name).write_text(json.dumps([play]))
        return name

    def provision(self, *arguments, expect=0):
        return provision(*arguments, *self.flags, cwd=self.folder, expect=expect)

    def run(self, tasks, *arguments, expect=0):
        return self.provision("run", self.playbook(tasks), *arguments, expect=expect)

    def start(self, *arguments):
        argv = [*PROVISION, *arguments, *self.flags]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(argv, cwd=self.folder, text=True, start_new_session=True, **streams)

    def small_home(self, size="512k"):
        """Put the home on a small tmpfs, and give the path by which we see it."""
        keys = (self.home / ".ssh/authorized_keys").read_text()
        self.lab.tmpfs(self.home, size, owner=self.user, options="nr_inodes=100")
        self.own(".ssh/authorized_keys", keys)
        return self.lab.outside(self.home)

    def own(self, name, text):
        """Like `user.write`, but through the lab's mounts."""
        return replace(self.user, home=self.lab.outside(self.home)).write(name, text)

    def can_log_in(self):
        typed = self.sshd.run_on_pty(self.user, "expr 6 '*' 7 | sed 's/$/x/'")
        return "42x" in typed and self.sshd.run(self.user, "echo in").stdout.endswith("in\n")

    def processes(self):
        """Those of the account, which only this test uses."""
        found = []
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{name}/status") as status:
                    fields = dict(line.split(":\t", 1) for line in status if ":\t" in line)
            except OSError:
                continue
            if fields["Uid"].split()[0] == str(self.user.uid) and not fields["State"].startswith("Z"):
                found.append(int(name))
        return found


def write(name, text):
    return {"copy": {"dest": f"~/{name}", "content": text}}


def fill(folder, short_of):
    with contextlib.suppress(OSError), open(folder / "filler", "ab", buffering=0) as filler:
        for number in itertools.count():
            filler.write(bytes(4096)) if short_of == "bytes" else (folder / f"filler{number}").touch()
