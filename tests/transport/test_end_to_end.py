"""The real command against the real sshd."""

import json
import os
import signal
import subprocess
import sys

import pytest
import yaml

from tests.lab import Terminal
from tests.support.faults import ENDLESS_MODULE
from tests.support.files import write_files
from tests.support.login_client import MENU, is_running, pid_in, public, sshd_above
from tests.support.needs import need_program
from tests.support.waiting import wait_until

PASSWORD = "s3cret-$(pass)"
LONG_TASK = {"name": "Long", "shell": "echo ran >>~/runs; sleep 600 & echo $! >~/pid; wait"}
FIRST_TASK = {"name": "First", "copy": {"dest": "~/first", "content": "done"}}
on_ssh_only = pytest.mark.parametrize("connection", ["ssh"])


class Project:
    def __init__(self, lab, folder, connection):
        self._lab, self._folder, self._connection = lab, folder, connection
        self.env = {**os.environ, "HOME": str(folder), "TERM": "xterm", "NO_COLOR": "1"}

    def describe(self, sshd, accounts, tasks, gather_facts=False, **cluster):
        users = {account.name: {"accounts": ["alpha"]} for account in accounts}
        inventory = {"clusters": {"alpha": {"login": [sshd.alias], **cluster}}, "users": users}
        play = {"hosts": "all", "gather_facts": gather_facts, "tasks": tasks}
        (self._folder / "hosts.yml").write_text(yaml.safe_dump(inventory))
        (self._folder / "play.yml").write_text(yaml.safe_dump([play]))

    def argv(self, *flags, command="run"):
        words = [command, self._folder / "play.yml"] if command == "run" else [command]
        words += ["-i", self._folder / "hosts.yml", "--ssh-config", self._lab.ssh_config, "-c", self._connection]
        return [sys.executable, "-c", "from provision.cli.main import main; main()", *map(str, words), *flags]

    def start(self, *flags, command="run"):
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        argv = self.argv("--json", *flags, command=command)
        return subprocess.Popen(argv, env=self.env, text=True, start_new_session=True, **streams)

    def end(self, process, stdin=""):
        """The exit code, and the JSON of each target by its login."""
        try:
            stdout, self.stderr = process.communicate(stdin, timeout=120)
        finally:
            process.kill()
        assert "Traceback" not in self.stderr and PASSWORD not in stdout + self.stderr, self.stderr
        assert stdout, self.stderr
        return process.returncode, {name.partition("@")[0]: one for name, one in json.loads(stdout)["targets"].items()}

    def run(self, *flags, stdin="", command="run"):
        return self.end(self.start(*flags, command=command), stdin)

    def on_terminal(self, *flags):
        return Terminal(self.argv(*flags), env=self.env)


@pytest.fixture
def project(lab, tmp_path, connection):
    return Project(lab, tmp_path, connection)


@pytest.fixture
def admin(lab):
    need_program("sudo")
    account = lab.account(password=PASSWORD)
    lab.sudoers(f"{account.name} ALL=(ALL) ALL")
    return account


def test_fetch_with_an_environment_that_uses_a_registered_result(project, sshd, account, tmp_path):
    fetch = {"fetch": {"src": "~/first", "dest": "got", "flat": True}, "environment": {"SEEN": "{{ first.changed }}"}}
    project.describe(sshd, [account], [{**FIRST_TASK, "register": "first"}, fetch])
    assert project.run()[0] == 0
    assert (tmp_path / "got").read_text() == "done"


def test_become_with_a_typed_password_and_its_undo(project, lab, sshd, admin, account):
    becoming = {**FIRST_TASK, "become": True, "become_user": account.name}
    project.describe(sshd, [admin], [becoming, {"copy": {"dest": "~/own", "content": ""}}])
    with project.on_terminal("-K", "-vvv") as terminal:
        terminal.expect("sudo password: ")
        terminal.type(PASSWORD + "\n")
        assert terminal.wait() == 0, terminal.screen
        assert PASSWORD not in terminal.screen
    assert (account.home / "first").stat().st_uid == account.uid
    assert (admin.home / "own").stat().st_uid == admin.uid
    assert subprocess.run(["grep", "-rqF", PASSWORD, admin.home, account.home, lab.outside("/var/log")]).returncode == 1
    assert project.run("-K", stdin=PASSWORD + "\n", command="undo")[0] == 0
    assert not (account.home / "first").exists() and not (admin.home / "own").exists()


def test_via_reaches_accounts_that_take_no_login(project, lab, sshd, admin):
    students = [lab.account(authorized=False, shell=shell) for shell in ("bash", "sh")]
    for student in students:
        student.write(".profile", f"export TEAM_WORK=/work/{student.name}\n")
    task = {"copy": {"dest": "~/where", "content": "{{ work }} {{ ansible_facts.user_id }}"}}
    project.describe(sshd, students, [task], True, via=admin.name, login_env=True, vars={"work": "$TEAM_WORK"})
    assert project.run("-K", stdin=PASSWORD + "\n")[0] == 0
    for student in students:
        assert (student.home / "where").read_text() == f"/work/{student.name} {student.name}"
        assert {path.stat().st_uid for path in student.home.rglob("*")} == {student.uid}
    assert os.listdir(admin.home) == [".ssh"]


@on_ssh_only
def test_a_wrong_sudo_password_is_tried_once_for_a_whole_class(project, lab, sshd, admin):
    log = lab.folder() / "sudo.log"
    lab.sudoers(f"Defaults:{admin.name} logfile={log}, loglinelen=0")
    project.describe(sshd, [lab.account() for _ in range(4)], [FIRST_TASK], via=admin.name)
    code, targets = project.run("-K", stdin="hunter2\n")
    assert code == 2
    assert all("rejected the password" in target["tasks"][0]["result"]["msg"] for target in targets.values())
    assert log.read_text().count("incorrect password") == 1


@pytest.mark.parametrize("fault", ["ctrl-c", "lost link", "killed controller"])
def test_a_fault_ends_the_task_s_processes_and_never_replays_it(project, sshd, account, fault):
    project.describe(sshd, [account], [FIRST_TASK, LONG_TASK])
    process = project.start()
    pid = pid_in(account.home / "pid")
    if fault == "killed controller":
        process.kill()
        process.communicate()
    else:
        if fault == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            os.kill(sshd_above(pid), signal.SIGKILL)
        code, targets = project.end(process)
        assert code == (130 if fault == "ctrl-c" else 4)
        assert [(task["name"], task["status"]) for task in targets[account.name]["tasks"]][:1] == [("First", "changed")]
    wait_until(lambda: not is_running(pid))
    assert (account.home / "runs").read_text() == "ran\n"
    assert sorted(os.listdir(account.home)) == [".local", ".ssh", "first", "pid", "runs"]


def test_ctrl_c_during_a_copy_leaves_the_old_file_and_nothing_else(project, sshd, account, tmp_path):
    with open(tmp_path / "big", "wb") as big:
        big.truncate(256 << 20)
    old = account.write("data/big", "old")
    project.describe(sshd, [account], [{"copy": {"src": "big", "dest": "~/data/big"}}])
    process = project.start()
    wait_until(lambda: any(path.is_file() and path.stat().st_size > 1 << 20 for path in old.parent.iterdir()))
    process.send_signal(signal.SIGINT)
    assert project.end(process)[0] == 130
    assert os.listdir(old.parent) == ["big"] and old.read_text() == "old"


@on_ssh_only
def test_ctrl_c_on_a_terminal_reaches_a_task_behind_sudo(project, lab, sshd, admin, account):
    lab.sudoers(f"{admin.name} ALL=(ALL) NOPASSWD: ALL")
    project.describe(sshd, [account], [FIRST_TASK, LONG_TASK], via=admin.name)
    with project.on_terminal() as terminal:
        pid = pid_in(account.home / "pid")
        terminal.type("\x03")
        assert terminal.wait() == 130
        assert "Interrupted" in terminal.screen and "provision undo" in terminal.screen
    assert not is_running(pid)


@on_ssh_only
def test_a_timeout_ends_the_task_s_processes(project, sshd, account):
    project.describe(sshd, [account], [{**LONG_TASK, "timeout": 1}])
    code, targets = project.run()
    assert code == 2 and "timed out" in targets[account.name]["tasks"][0]["result"]["msg"]
    wait_until(lambda: not is_running(pid_in(account.home / "pid")))


@on_ssh_only
def test_an_agent_that_hears_nothing_ends_with_its_link(project, sshd, account, tmp_path):
    write_files(tmp_path, {"modules/endless.py": ENDLESS_MODULE})
    project.describe(sshd, [account], [{"endless": {"how": "deaf"}}])
    process = project.start()
    agent = pid_in(account.home / "deaf")
    process.kill()
    process.communicate()
    try:
        wait_until(lambda: not is_running(agent))
    finally:
        if is_running(agent):
            os.kill(agent, signal.SIGKILL)


def test_others_go_on_when_a_peer_goes_silent(project, lab, sshd, account):
    other = lab.account()
    tasks = [{**LONG_TASK, "when": f"ansible_user == '{account.name}'"}, FIRST_TASK]
    project.describe(sshd, [account, other], tasks, vars={"provision_silence_timeout": 3})
    process = project.start()
    server = sshd_above(pid_in(account.home / "pid"))
    os.kill(server, signal.SIGSTOP)
    try:
        code, targets = project.end(process)
    finally:
        os.kill(server, signal.SIGKILL)
    assert code == 4 and "no response" in project.stderr
    assert targets[account.name]["unreachable"] and targets[other.name]["changed"] == 1


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="needs /dev/fuse, to stage a dead mount")
@on_ssh_only
def test_others_go_on_when_a_mount_is_dead(project, lab, sshd, account):
    other = lab.account()
    tasks = [{"name": "Look", "stat": {"path": "~/storage/file"}}, FIRST_TASK]
    project.describe(sshd, [account, other], tasks, True, vars={"provision_stall_timeout": 1})
    with lab.dead_mount(account.home / "storage"):
        code, targets = project.run()
    facts, stuck = targets[account.name]["tasks"]
    assert code == 2 and facts["status"] == "ok"
    assert "storage" in stuck["result"]["msg"] and "is its filesystem down?" in stuck["result"]["msg"]
    assert targets[other.name]["changed"] == 1


@on_ssh_only
def test_nothing_runs_after_a_notify_that_names_no_handler(project, sshd, account):
    project.describe(sshd, [account], [{**FIRST_TASK, "notify": "{{ 'nobody' }}"}, {"shell": "touch ~/second"}])
    code, targets = project.run()
    assert (code, [task["status"] for task in targets[account.name]["tasks"]]) == (2, ["failed"])
    assert not (account.home / "second").exists()


@pytest.mark.openssh("current")
@pytest.mark.one_in(2)
@pytest.mark.thorough
def test_a_hundred_accounts_behind_default_limits(project, lab):
    sshd, accounts = lab.sshd(), [lab.account(shell="sh") for _ in range(100)]
    project.describe(sshd, accounts, [{"ping": None}])
    code, targets = project.run("-f", "100")
    assert code == 0 and [target["ok"] for target in targets.values()] == [1] * 100
    assert sshd.log().count("Connection from") == 100 and "drop connection" not in sshd.log()


def test_colleagues_refusals_stop_the_cluster_and_print_their_command(project, lab):
    sshd = lab.sshd()
    project.describe(sshd, [lab.account(authorized=False) for _ in range(40)], [FIRST_TASK])
    code, targets = project.run()
    assert code == 4 and all(target["unreachable"] for target in targets.values())
    assert sshd.log().count("Connection from") == 2
    assert "play.yml --me" in project.stderr


@on_ssh_only
@pytest.mark.openssh("current")
@pytest.mark.thorough
def test_refusals_that_add_up_never_get_the_address_blocked(project, lab):
    sshd, accounts = lab.sshd(), [lab.account(shell="sh", authorized=number % 4 != 3) for number in range(24)]
    project.describe(sshd, accounts, [{"ping": None}])
    code, targets = project.run("-f", "24")
    lost = {name for name, target in targets.items() if target["unreachable"]}
    assert code == 4 and lost == {account.name for account in accounts[3::4]}
    assert sshd.log().count("Connection from") == 24 and "drop connection" not in sshd.log()
    assert "deferred penalty" in sshd.log() and "activating" not in sshd.log()


def test_a_code_is_typed_on_the_terminal_and_never_echoed(project, lab, menu_sshd):
    accounts = [lab.account(password="481516") for _ in range(2)]
    project.describe(menu_sshd, accounts, [FIRST_TASK])
    with project.on_terminal() as terminal:
        for _ in accounts:
            terminal.expect(MENU)
            terminal.expect("Password: ")
            terminal.type("481516\n")
        assert terminal.wait() == 0, terminal.screen
        assert "481516" not in terminal.screen and terminal.echoes


def test_ctrl_c_at_a_prompt_gives_the_terminal_back(project, lab, two_factor_sshd):
    project.describe(two_factor_sshd, [lab.account(password="481516")], [FIRST_TASK])
    with project.on_terminal() as terminal:
        terminal.expect("Password: ")
        terminal.type("48\x03")
        assert terminal.wait() == 130
        assert terminal.echoes and "Traceback" not in terminal.screen


def test_the_command_ends_after_forwarding_an_agent(project, lab, sshd, account, add_to_agent):
    add_to_agent(lab.key)
    forwarding = {"ansible_ssh_common_args": "-A -o IdentityAgent=SSH_AUTH_SOCK"}
    project.env["SSH_AUTH_SOCK"] = os.environ["SSH_AUTH_SOCK"]
    project.describe(sshd, [account], [{"command": "ssh-add -L"}], vars=forwarding)
    code, targets = project.run()
    assert code == 0 and public(lab.key).split()[1] in targets[account.name]["tasks"][0]["result"]["stdout"]


@on_ssh_only
def test_the_inventory_can_not_give_ssh_an_option(project, sshd, account, tmp_path):
    project.describe(sshd, [account], [FIRST_TASK], login=[f"-oProxyCommand=>{tmp_path}/mark"])
    process = project.start()
    _, stderr = process.communicate()
    assert process.returncode in (1, 4) and "-oProxyCommand" in stderr
    assert not (tmp_path / "mark").exists()
