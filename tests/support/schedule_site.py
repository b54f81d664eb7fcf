"""A team on one cluster of the lab, and a project folder from which to drive it."""

import json
import os
import subprocess

import yaml

from provision.agent.filesystem import beside
from tests.lab.cron import crontab
from tests.support.command import provision

# Each run of it adds a line to ~/ran.
TICK = [{"name": "Tick", "shell": "echo ran >> ~/ran"}]


class Site:
    def __init__(self, lab, sshd, folder, users=("member",), **cluster):
        self.lab, self.sshd, self.folder = lab, sshd, folder
        self.area = lab.folder(group="team", mode=0o2770)
        self.accounts = {name: lab.account(groups=["team"]) for name in users}
        self.me = self.accounts[users[0]]
        variables = {"team_group": "team", "team_work": str(self.area), "schedule_spread": 0, **cluster.pop("vars", {})}
        self.cluster = {"login": sshd.alias, "vars": variables, **cluster}
        self.configure()

    def configure(self, **cluster):
        self.cluster.update(cluster)
        users = {name: {"accounts": {"alpha": account.name}} for name, account in self.accounts.items()}
        self.write("inventory/site.yml", {"clusters": {"alpha": self.cluster}, "users": users})

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
        return path

    def playbook(self, tasks, **play):
        self.write("job.yml", [{"hosts": "all", "gather_facts": False, "tasks": tasks, **play}])

    def provision(self, *words, **options):
        return provision(*words, "--ssh-config", self.lab.ssh_config, cwd=self.folder, **options)

    def add(self, *words, tasks=None, **options):
        if tasks or not (self.folder / "job.yml").exists():
            self.playbook(tasks or TICK)
        return self.provision("schedule", "add", "job.yml", "--at", "03:00", *words, **options)

    def listed(self):
        return self.provision("schedule", "list", "--json").only["schedules"]

    def crontab(self, text=None, account=None):
        return crontab(self.lab, account or self.me, text)

    def state(self, name="", account=None):
        return (account or self.me).home / ".local/state/provision" / name

    def stored(self, account=None, name="job"):
        return json.loads(self.state(f"schedules/{name}/schedule.json", account).read_text())

    def last(self, account=None, name="job"):
        """The summary of the last run, once that has ended and given up its lock."""
        path = self.state(f"logs/{name}/last.json", account)
        summary = json.loads(path.read_text()) if path.exists() else None
        return summary if summary and summary["ended"] and not os.path.exists(beside(str(path), "lock")) else None

    def ticks(self):
        path = self.me.home / "ran"
        return len(path.read_text().splitlines()) if path.exists() else 0

    def as_account(self, command, account=None):
        """The command line that runs `command` as cron would: with no variables and no terminal."""
        account = account or self.me
        drop = ["setpriv", f"--reuid={account.uid}", f"--regid={account.gid}", "--init-groups"]
        return self.lab.inside(*drop, "env", "-i", "/bin/sh", "-c", command)

    def cron_command(self, account=None):
        [line] = [line for line in self.crontab(account=account).splitlines() if "job.pyz" in line]
        return line.split(" ", 5)[5]

    def fire(self, command=None, account=None):
        """Do what cron does at the set time. The job must print nothing, or cron would mail it."""
        argv = self.as_account(command or self.cron_command(account), account)
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True)
        assert (done.stdout, done.stderr) == (b"", b"")
        return done.returncode


def tree(folder, leave_out=("runs",)):
    """Names, modes, bytes and change times: equal only if nothing was written."""
    paths = [path for path in sorted(folder.rglob("*")) if not set(path.parts) & set(leave_out) and not path.is_dir()]
    return {str(path.relative_to(folder)): (path.stat().st_ctime_ns, path.read_bytes()) for path in paths}
