"""A team on one cluster of the lab. Each person has a key of their own, so the lead reaches only one account."""

import json
import shlex
import subprocess

from provision.agent.protocol import MEMBER_FOLDER
from provision.agent.team.release import parse_release
from tests.lab.terminal import Terminal
from tests.support.command import Outcome
from tests.support.schedule_site import Site

MOTTO = [{"name": "Write the motto", "copy": {"dest": "~/motto", "content": "{{ motto }}"}}]


class ReleaseSite(Site):
    """Its playbook is job.yml, which writes the variable `motto` to ~/motto."""

    def __init__(self, lab, sshd, folder, users=("lead", "postdoc", "student"), **cluster):
        super().__init__(lab, sshd, folder, users, **{**cluster, "vars": {"motto": "one", **cluster.get("vars", {})}})
        self.releases, self._keys = self.area / ".provision", {users[0]: lab.key}
        self.join = self.releases / "join"
        for name in users[1:]:
            self._keys[name] = lab.make_key()
            self.accounts[name].write(".ssh/authorized_keys", self._keys[name].with_suffix(".pub").read_text(), 0o600)
        self.playbook(MOTTO)

    def set(self, **variables):
        self.configure(vars={**self.cluster["vars"], **variables})

    def publish(self, *words, user="lead", playbook="job.yml", expect=0, **variables):
        self.set(**variables)
        key = ["--private-key", self._keys[user]]
        return self.provision("publish", playbook, *words, *key, expect=expect, PROVISION_USER=user)

    def release(self, revision):
        path = self.releases / f"release-{revision}"
        return parse_release(path.read_bytes(), str(path))

    def _ssh(self, user, *flags):
        return self.sshd.ssh(self.accounts[user], "-i", str(self._keys[user]), "-o", "BatchMode=yes", *flags)

    def shell(self, user, command, expect=0, stdin=""):
        """Runs a command in a login shell, with no terminal."""
        argv = [*self._ssh(user, "-T"), f"bash -lc {shlex.quote(str(command))}"]
        done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=300)
        assert "Traceback (most recent" not in done.stderr, done.stderr
        assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
        return Outcome(done.returncode, done.stdout, done.stderr)

    def terminal(self, user):
        return Terminal(self._ssh(user, "-tt"), timeout=120)

    def greeting(self, user):
        """What provision says in a terminal login."""
        with self.terminal(user) as terminal:
            terminal.type("exit\n")
            terminal.wait()
            return [line for line in terminal.screen.splitlines() if "provision: " in line]

    def night(self, user):
        return self.fire(account=self.accounts[user])

    def home(self, user, name=""):
        return self.accounts[user].home / name

    def motto(self, user):
        return self.home(user, "motto").read_text()

    def pinned(self, user):
        return json.loads(self.home(user, f"{MEMBER_FOLDER}/member.json").read_text())["trust"]

    def members(self, expect=3):
        [team] = self.provision("status", "--json", "-l", "lead", expect=expect).json["teams"]
        return {member["user"]: member for member in team["members"]}

    def rollout(self, expect=3):
        return {user: (member["rollout"], member["revision"]) for user, member in self.members(expect).items()}
