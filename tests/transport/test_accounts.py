"""A target's tasks run in the account that it names, or not at all."""

import contextlib
import os
import socket
import subprocess
import sys
import uuid

import pytest
import yaml

from tests.support.command import PROVISION, Outcome, provision
from tests.support.waiting import wait_until

MARK = {"copy": {"dest": "~/mark", "content": "{{ inventory_hostname }}"}}
without_ssh = pytest.mark.openssh("system")


class LoginNode:
    """The real command as `ann`, on a machine where `bo` has an account too."""

    def __init__(self, lab, sshd):
        self.lab, self.sshd, self.ann, self.bo = lab, sshd, lab.account(), lab.account()
        self.folder = lab.folder(mode=0o755)
        self.describe({"ann": self.ann.name, "bo": self.bo.name})
        self.play([MARK])

    def write(self, name, content):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        (self.folder / name).chmod(0o644)

    def describe(self, logins, **cluster):
        users = {name: {"accounts": {"alpha": login}} for name, login in logins.items()}
        cluster = cluster if "hosts" in cluster else {"login": self.sshd.alias, **cluster}
        self.write("hosts", {"clusters": {"alpha": cluster}, "users": users})

    def play(self, tasks, **play):
        self.write("play.yml", [{"hosts": "all", "gather_facts": False, "tasks": tasks, **play}])

    def provision(self, *words, expect=0, **environment):
        # The capability lets her start the tests' own Python, wherever that is installed.
        drop = ["setpriv", f"--reuid={self.ann.uid}", f"--regid={self.ann.gid}", "--init-groups"]
        drop += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        variables = {"HOME": self.ann.home, "USER": self.ann.name, "PATH": os.environ["PATH"], **environment}
        argv = [*drop, "env", "-i", "-C", self.folder, *(f"{name}={value}" for name, value in variables.items())]
        argv += [*PROVISION, *words, "-i", "hosts"]
        done = subprocess.run(self.lab.inside(*argv), capture_output=True, text=True, start_new_session=True)
        assert done.returncode == expect and "Traceback" not in done.stderr, done.stdout + done.stderr
        return Outcome(done.returncode, done.stdout, done.stderr)

    def is_refused(self, *words, **environment):
        outcome = self.provision(*words, expect=4, **environment)
        return "this login is not" in outcome.out + outcome.err and self.marked is None

    @property
    def marked(self):
        path = self.ann.home / "mark"
        return path.read_text() if path.exists() else None


@pytest.fixture
def node(lab, sshd):
    return LoginNode(lab, sshd)


def picture(home):
    return {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}


@without_ssh
def test_no_command_takes_my_account_for_a_colleague_s(node):
    node.describe({"ann": node.ann.name, "bo": node.bo.name}, vars={"team_work": str(node.lab.folder(mode=0o777))})
    node.provision("run", "onboarding.yml", "--me", "-c", "local", "-t", "shell")
    before = picture(node.ann.home)
    for command in (
        ["run", "offboarding.yml"],
        ["run", "play.yml", "--check"],
        ["undo"],
        ["history"],
        ["status"],
        ["schedule", "add", "play.yml", "--at", "03:00"],
        ["schedule", "list"],
        ["env", "snapshot", sys.prefix],
        ["exec", "touch ~/mark"],
    ):
        outcome = node.provision(*command, "-l", "bo", "-c", "local", expect=4)
        assert f"this login is not {node.bo.name}'s; bo can run it themselves" in outcome.out + outcome.err, command
    assert picture(node.ann.home) == before


@without_ssh
def test_my_own_target_goes_on_while_others_are_refused(node):
    node.describe({"ann": node.ann.name, "bo": node.bo.name, "new": "not-made-yet"})
    targets = node.provision("run", "play.yml", "-c", "local", "--json", expect=4).json["targets"]
    assert [name for name, target in targets.items() if target["unreachable"]] == ["bo@alpha", "new@alpha"]
    assert node.marked == "ann@alpha"


@without_ssh
def test_every_way_of_asking_for_a_local_connection(node):
    assert node.is_refused("run", "play.yml", "-l", "bo", "-e", "ansible_connection=local")
    assert node.is_refused("run", "play.yml", "--me", "-c", "local", PROVISION_USER="bo")
    node.write("group_vars/alpha.yml", {"ansible_connection": "local"})
    assert node.is_refused("run", "play.yml", "-l", "bo")
    node.write("group_vars/alpha.yml", {})
    node.describe({"ann": node.ann.name, "new": "not-made-yet"}, connection="local")
    assert node.is_refused("run", "play.yml", "-l", "new")
    node.write("hosts", f"bo ansible_user={node.bo.name}\n")
    assert node.is_refused("run", "play.yml", "-c", "local")
    node.write("hosts", f"bo ansible_user={node.bo.name}\n[all:vars]\nansible_connection=local\n")
    assert node.is_refused("run", "play.yml")


@without_ssh
def test_a_task_delegated_to_a_colleague(node):
    node.play([{**MARK, "delegate_to": "bo@alpha"}])
    assert node.is_refused("run", "play.yml", "--me", "-c", "local")


@without_ssh
def test_my_account_on_another_machine(node):
    here = socket.gethostname()
    node.describe({"ann": node.ann.name}, hosts=[here, "other"])
    assert "not on other" in node.provision("run", "play.yml", "-c", "local", expect=4).out
    assert node.marked == f"ann@{here}"


@without_ssh
def test_my_login_on_another_cluster(node):
    def describe(alpha):
        clusters = {"alpha": {"login": alpha}, "beta": {"login": node.sshd.alias}}
        node.write(
            "hosts", {"clusters": clusters, "users": {"ann": {"accounts": dict.fromkeys(clusters, node.ann.name)}}}
        )

    describe(alpha=node.sshd.alias)
    assert "only one of ann@" in node.provision("run", "play.yml", "-l", "ann", "-c", "local", expect=4).out
    assert node.marked is None
    node.provision("run", "play.yml", "-l", "beta", "-c", "local")
    assert node.marked == "ann@beta"
    describe(alpha=socket.gethostname())
    assert "leads to ann@alpha;" in node.provision("run", "play.yml", "-c", "local", expect=4).out
    assert node.marked == "ann@alpha"


@without_ssh
def test_a_playbook_may_still_work_on_the_controller(node):
    ways = [{"delegate_to": "localhost"}, {"connection": "local"}, {"vars": {"ansible_connection": "local"}}]
    node.play([{"shell": "echo >> ~/mark", **way} for way in ways])
    node.write("group_vars/all.yml", {"ansible_user": node.bo.name})
    node.provision("run", "play.yml", "-l", "bo")
    assert node.marked == "\n" * 3
    node.play([MARK], hosts="localhost")
    node.provision("run", "play.yml", "-c", "local")
    assert node.marked == "localhost"
    node.play([MARK])
    node.write("hosts", "control ansible_connection=local\n")
    node.provision("run", "play.yml")
    assert node.marked == "control"


@without_ssh
def test_other_names_for_my_account(node):
    ann = node.ann
    with open(node.lab.root / "etc/passwd", "a") as passwd:
        passwd.write(f"alias-{ann.uid}:x:{ann.uid}:{ann.gid}::{ann.home}:/bin/sh\n")
    logins = [f"{ann.name}@EXAMPLE.ORG", f"CAMPUS\\{ann.name.upper()}", f"alias-{ann.uid}", "known-to-the-gateway"]
    node.describe(dict(zip("abcd", logins, strict=True)))
    node.provision("run", "play.yml", "-c", "local", PROVISION_USER="d")
    node.describe({"me": "any-label"}, connection="local")
    node.provision("run", "play.yml")
    assert node.marked == "me@alpha"


@without_ssh
def test_sudo_still_leads_from_my_account_to_a_colleague_s(node):
    node.lab.sudoers(f"{node.ann.name} ALL=({node.bo.name}) NOPASSWD: ALL")
    node.provision("run", "play.yml", "-l", "bo", "-c", "local", "-b", "--become-user", node.bo.name)
    (node.bo.home / "mark").unlink()
    node.describe({"bo": node.bo.name}, via=node.ann.name)
    node.provision("run", "play.yml", "-c", "local")
    assert (node.bo.home / "mark").exists() and node.marked is None


@contextlib.contextmanager
def master_of(sshd, account, path):
    with subprocess.Popen(sshd.ssh(account, "-M", "-N", "-S", str(path))) as master:
        try:
            wait_until(path.exists)
            yield
        finally:
            master.terminate()


def run_over_ssh(node, *flags, expect):
    argv = ["run", "play.yml", "-i", "hosts", "--ssh-config", node.lab.ssh_config, "--json", *flags]
    return provision(*argv, cwd=node.folder, expect=expect)


def test_a_master_that_is_somebody_else_s_login(node):
    logins = {"ann": node.ann.name, "realm": f"{node.ann.name}@EXAMPLE.ORG", "bo": node.bo.name, "new": "not-made-yet"}
    node.describe(logins, vars={"ansible_ssh_common_args": f"-o ControlPath={node.folder}/master"})
    # More than a pipe holds, all sent before the agent has said whose account it is in.
    node.play([{"copy": {"dest": "~/{{ provision_user }}", "content": "{{ 'x' * 500000 }}"}}])
    with master_of(node.sshd, node.ann, node.folder / "master"):
        outcome = run_over_ssh(node, expect=4)
        assert sorted(os.listdir(node.ann.home)) == [".local", ".ssh", "ann", "realm"]
        for login in (node.bo.name, "not-made-yet"):
            assert f"is in {node.ann.name}'s account, not in {login}'s" in outcome.err
        assert "ControlPath" in outcome.err
        run_over_ssh(node, "-l", "new", "-e", f"provision_account={node.ann.name}", expect=0)
    assert (node.ann.home / "new").exists()


def test_a_start_up_file_that_moves_on_to_another_account(node, connection):
    node.lab.sudoers(f"{node.bo.name} ALL=({node.ann.name}) NOPASSWD: ALL")
    node.bo.write(".bashrc", f'exec sudo -H -u {node.ann.name} /bin/sh -c "$BASH_EXECUTION_STRING"\n')
    assert "start-up files" in run_over_ssh(node, "-l", "bo", "-c", connection, expect=4).err
    assert node.marked is None


def test_a_gateway_s_name_for_an_account(node, connection):
    """The login leads on to a place where only the account behind it is known."""
    node.write("passwd", (node.lab.root / "etc/passwd").read_text())
    ticket = node.lab.account()
    node.lab.sudoers(f"{ticket.name} ALL=(root) NOPASSWD: ALL")
    enter = f"mount --bind {node.folder}/passwd /etc/passwd; HOME={node.ann.home} setpriv --reuid={node.ann.uid} sh -c"
    ticket.write(".bashrc", f"""exec sudo unshare --mount sh -c '{enter} "$0"' "$BASH_EXECUTION_STRING"\n""")
    node.describe({"ann": ticket.name})
    run_over_ssh(node, "-c", connection, expect=0)
    assert node.marked == "ann@alpha"


def test_a_login_with_a_space(lab, sshd, connection):
    node, account = LoginNode(lab, sshd), lab.account(f"ann lee {uuid.uuid4().hex[:6]}")
    node.describe({"ann": account.name})
    run_over_ssh(node, "-c", connection, expect=0)
    assert (account.home / "mark").stat().st_uid == account.uid


def test_onboarding_a_login_with_a_space(lab, sshd, tmp_path):
    node, account = LoginNode(lab, sshd), lab.account(f"bo van {uuid.uuid4().hex[:6]}", groups=["team"])
    team = {"team_group": "team", "team_work": str(lab.folder(group="team")), "laptop_ssh_alias": "work"}
    node.describe({"bo": account.name}, vars=team)
    flags = ["-i", "hosts", "--ssh-config", lab.ssh_config]
    provision("run", "onboarding.yml", *flags, cwd=node.folder, HOME=tmp_path)
    assert sshd.run(account, "umask").stdout == "0007\n"
    resolved = subprocess.check_output(["ssh", "-G", "-F", tmp_path / ".ssh/config", "work"], text=True)
    assert f"user {account.name}" in resolved.splitlines()
