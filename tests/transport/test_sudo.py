import os
import signal
import threading
from pathlib import Path

import pytest

from provision.errors import AgentError, Unreachable
from provision.transport.session import OfferedFiles
from provision.transport.sudo import open_sudo
from tests.support.login_client import is_running, pid_in, shell, shell_operation, sshd_above
from tests.support.needs import need_program, need_python36
from tests.support.waiting import wait_until

PASSWORD = "s3cret $(pass) 'é"
SLOW_TO_STOP = "trap 'sleep 0.3; echo done >cleaned; exit' TERM; sleep 600 & echo $! >pid; wait"
on_ssh_only = pytest.mark.parametrize("connection", ["ssh"])


@pytest.fixture
def admin(lab):
    need_program("sudo")
    return lab.account(password=PASSWORD)


@pytest.mark.parametrize("rule", ["NOPASSWD: ALL", "ALL"])
def test_the_second_agent_is_the_other_user_in_their_home(client, lab, sshd, admin, account, rule):
    lab.sudoers(f'Defaults:{admin.name} env_keep += "HOME", use_pty\n{admin.name} ALL=({account.name}) {rule}')
    admin.home.chmod(0o700)
    outer = client.log_in(sshd, admin)
    inner = client.session(open_sudo(outer, account.name, PASSWORD, None))
    assert (inner.greeting().user, inner.greeting().home) == (account.name, str(account.home))
    assert shell(inner, "pwd; echo ${LANGUAGE-unset}") == f"{account.home}\nunset"
    assert len(shell(inner, "head -c 3000000 /dev/zero | tr '\\0' x")) == 3_000_000
    for path in [*Path("/proc").glob("[0-9]*/cmdline"), *Path("/proc").glob("[0-9]*/environ")]:
        try:
            seen = path.read_bytes()
        except OSError:
            continue
        assert PASSWORD.encode() not in seen
    inner.finish("ok", changed=False)
    inner.close()
    assert shell(outer, "whoami") == admin.name


@on_ssh_only
def test_a_login_shell_by_flag_and_python_36_on_both_sides(client, lab, sshd, admin):
    account, python = lab.account(), need_python36()
    account.write(".bash_profile", "echo hello; export TEAM=six\n")
    lab.sudoers(f"{admin.name} ALL=(ALL) ALL")
    outer = client.log_in(sshd, admin, python=python)
    inner = client.session(open_sudo(outer, account.name, PASSWORD, python, ["-H", "-S", "-n", "-i"]))
    assert shell(inner, "echo $TEAM") == "six"


@on_ssh_only
@pytest.mark.parametrize(
    ("rule", "password", "changes", "expected"),
    [
        ("{admin} ALL=(ALL) ALL", None, {}, "add -K"),
        ("{admin} ALL=(ALL) ALL", "hunter2", {}, "rejected the password"),
        ("{admin} ALL=(ALL) ALL", "two\nlines", {}, "line break"),
        ("", PASSWORD, {}, "sudoers doesn't let"),
        ("{admin} ALL=(ALL) /bin/true", PASSWORD, {}, "sudoers doesn't let"),
        ("{admin} ALL=(ALL) NOPASSWD: ALL", None, {"user": "-i"}, "knows no user -i"),
        ("{admin} ALL=(ALL) NOPASSWD: ALL", None, {"python": "/nonexistent"}, "no Python 3.6"),
        ("{admin} ALL=(ALL) NOPASSWD: ALL", None, {"flags": ["--bogus"]}, "unrecognized option"),
        ("Defaults:{admin} requiretty\n{admin} ALL=(ALL) NOPASSWD: ALL", None, {}, "requiretty"),
    ],
)
def test_each_failure_has_its_message(client, lab, sshd, admin, account, rule, password, changes, expected):
    lab.sudoers(rule.format(admin=admin.name))
    outer = client.log_in(sshd, admin)
    with pytest.raises(AgentError, match=expected) as caught:
        open_sudo(outer, **{"user": account.name, "password": password, "python": None, **changes})
    assert "\n" not in caught.value.message and str(password) not in caught.value.message
    assert shell(outer, "whoami") == admin.name


@on_ssh_only
def test_no_sudo_on_the_target(client, sshd, account):
    account.write(".bashrc", "PATH=/nonexistent\n")
    with pytest.raises(AgentError, match="can't run sudo on the target"):
        open_sudo(client.log_in(sshd, account), "root", None, None)


@pytest.mark.parametrize("fault", ["inner hang-up", "outer hang-up", "lost link"])
def test_the_second_agent_cleans_up(client, lab, sshd, admin, account, fault):
    lab.sudoers(f"{admin.name} ALL=(ALL) NOPASSWD: ALL")
    outer = client.log_in(sshd, admin)
    inner = client.session(open_sudo(outer, account.name, None, None))

    def strike():
        pid = pid_in(account.home / "pid")
        if fault == "lost link":
            os.kill(sshd_above(pid), signal.SIGKILL)
        else:
            (inner if fault == "inner hang-up" else outer).hang_up()

    threading.Thread(target=strike, daemon=True).start()
    replies = inner.run([shell_operation(SLOW_TO_STOP)], OfferedFiles(), lambda text: None)
    if fault == "lost link":
        with pytest.raises(Unreachable, match="a task may have been under way"):
            next(replies)
    else:
        with pytest.raises(Unreachable, match="told to stop"):
            next(replies)
        assert inner.run_end is not None
    wait_until((account.home / "cleaned").exists)
    wait_until(lambda: not is_running(pid_in(account.home / "pid")))
    if fault == "outer hang-up":
        inner.close()
        outer.await_run_end()
        assert outer.run_end is not None
