"""A team of real accounts with a shared folder, reached through a real sshd."""

import json
import os
import stat
import subprocess

from tests.support.command import PROVISION, provision


class Team:
    def __init__(self, lab, sshd, scratch, python):
        self.lab, self.sshd, self.scratch, self.python = lab, sshd, scratch, python
        self.lead, self.member = lab.account(groups=["team"]), lab.account(groups=["team"])
        self.gid, self.area = lab.group("team"), lab.folder(group="team")

    def make(self, name, mode=None, owner=None, gid=None):
        """A file, or with a final slash a folder. By default it is the lead's, and as an archive would leave it."""
        path, owner = self.area / name, owner or self.lead
        if name.endswith("/"):
            path.mkdir()
        else:
            path.write_text("data")
        os.chown(path, owner.uid, owner.gid if gid is None else gid)
        path.chmod((0o755 if name.endswith("/") else 0o644) if mode is None else mode)
        return path

    def link(self, name, target, owner=None):
        path, owner = self.area / name, owner or self.lead
        path.symlink_to(target)
        os.lchown(path, owner.uid, owner.gid)
        return path

    def fill(self, name, folders, files):
        """Wrong entries, quickly. Returns how many."""
        self.make(f"{name}/")
        for index in range(folders):
            descriptor = os.open(self.make(f"{name}/{index}/"), os.O_RDONLY)
            for number in range(files):
                os.mknod(f"f{number}", 0o600, dir_fd=descriptor)
                os.chown(f"f{number}", self.lead.uid, self.lead.gid, dir_fd=descriptor)
            os.close(descriptor)
        return 1 + folders * (1 + files)

    def shell(self, script, user=None):
        """Run as an account, in the area, without the cost of a login."""
        user = user or self.lead
        become = ["setpriv", f"--reuid={user.uid}", f"--regid={user.gid}", "--init-groups"]
        done = subprocess.run(
            self.lab.inside(*become, "sh", "-ec", f"cd {self.area}\n{script}"),
            env={"PATH": "/usr/bin:/bin:/usr/sbin", "HOME": str(user.home)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _flags(self, user):
        inventory = self.scratch / "hosts.ini"
        login = f"ansible_host={self.sshd.alias} ansible_user={(user or self.lead).name}"
        inventory.write_text(f"target {login} ansible_python_interpreter={self.python}\n")
        return ["-i", inventory, "--ssh-config", self.lab.ssh_config]

    def _playbook(self, tasks):
        playbook = self.scratch / "upkeep.yml"
        playbook.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
        return playbook

    def provision(self, *arguments, user=None, expect=0):
        return provision(*arguments, *self._flags(user), cwd=self.scratch, expect=expect)

    def play(self, tasks, *flags, user=None, expect=0):
        return self.provision("run", self._playbook(tasks), *flags, user=user, expect=expect)

    def command(self, module, **arguments):
        return [*PROVISION, *map(str, ["run", self._playbook([self.task(module, **arguments)]), *self._flags(None)])]

    def task(self, module, **arguments):
        defaults = {"path": str(self.area), **({"group": "team"} if module == "perms" else {})}
        return {module: {**defaults, **arguments}}

    def run(self, module, *flags, user=None, expect=0, **arguments):
        """One task's result, with the run's `attention` and the task's `status`."""
        target = self.play([self.task(module, **arguments)], "--json", *flags, user=user, expect=expect).only
        [task] = target["tasks"]
        return {**task["result"], "attention": target["attention"], "status": task["status"]}

    def wrong(self):
        """By find's judgement."""
        tests = f"! -gid {self.gid} -o -type d ! -perm -g+rwxs -o -type f ! -perm -g+rw"
        found = subprocess.check_output(["find", self.area, "(", *tests.split(), ")", "-printf", r"%P\0"])
        return sorted(os.fsdecode(found).split("\0")[:-1])

    def workers(self):
        """The process ids of the lead's walk workers."""
        found = subprocess.run(["pgrep", "-u", str(self.lead.uid), "-f", r"serve.setup"], capture_output=True)
        return list(map(int, found.stdout.split()))


def access(path):
    found = os.lstat(path)
    return stat.S_IMODE(found.st_mode), found.st_gid


def listing(root, ctimes=False):
    fields = r"%P %m %U %G %i" + (" %C@" if ctimes else "") + r"\0"
    return sorted(subprocess.check_output(["find", root, "-printf", fields]).split(b"\0"))
