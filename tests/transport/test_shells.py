"""Whatever the account's shell, start-up files, Python and disks are like."""

import contextlib
import os
import shutil
import subprocess

import pytest

from provision.agent.protocol import Settings
from provision.errors import AgentError
from provision.transport import bootstrap
from tests.support.login_client import shell
from tests.support.needs import need_program, need_python36

RC = {"bash": ".bashrc", "zsh": ".zshenv", "tcsh": ".cshrc", "fish": ".config/fish/config.fish"}
PROFILE = {
    "bash": (".bash_profile", "export TEAM_WORK='/work/a b'"),
    "zsh": (".zprofile", "export TEAM_WORK='/work/a b'"),
    "tcsh": (".login", "setenv TEAM_WORK '/work/a b'"),
    "fish": (".config/fish/conf.d/team.fish", "status is-login; and set -x TEAM_WORK '/work/a b'"),
}


@pytest.fixture(autouse=True)
def quick_nudges(monkeypatch):
    monkeypatch.setattr(bootstrap, "NUDGE_SECONDS", 0.1)


@pytest.mark.parametrize("name", RC)
def test_noisy_start_up_files(client, lab, sshd, name):
    account = lab.account(shell=need_program(name))
    noise = "echo Welcome\nsh -c 'echo quota >&2; read answer; printf \"\\377\\033[1m no line end\"'\n"
    account.write(RC[name], noise.replace("read answer; ", "") if name == "tcsh" else noise)
    account.write(PROFILE[name][0], f"echo motd\n{PROFILE[name][1]}\n")
    session = client.log_in(sshd, account, Settings(login_env=True))
    assert session.greeting().login_env["TEAM_WORK"] == "/work/a b"
    assert shell(session, 'echo "$TEAM_WORK"') == "/work/a b"


@pytest.mark.parametrize("line", ["exec zsh", "exec tcsh", "newgrp team; exit", "head -c 300000 /dev/zero >&2"])
def test_a_start_up_file_that_hands_over_to_another_shell(client, lab, sshd, line):
    need_program("zsh"), need_program("tcsh")
    account = lab.account(groups=["team"])
    account.write(".bashrc", f'[ -n "$ONCE" ] && return\nexport ONCE=1\n{line}\n')
    assert client.outcome(client.endpoint(sshd, account)) == account.name


@pytest.mark.parametrize("connection", ["ssh"])
@pytest.mark.parametrize("line", ["exec zsh", "read answer", "newgrp team; exit"])
def test_login_variables_when_the_profile_takes_over(client, lab, sshd, line):
    need_program("zsh")
    account = lab.account(groups=["team"])
    account.write(".bash_profile", f"export TEAM_WORK=/work\n{line}\n")
    assert client.log_in(sshd, account, Settings(login_env=True)).greeting().login_env["TEAM_WORK"] == "/work"


@pytest.mark.parametrize("connection", ["ssh"])
def test_a_profile_that_exits_is_shown(client, sshd, account):
    account.write(".bash_profile", "echo closed for\necho maintenance; exit\n")
    with pytest.raises(AgentError, match=r"login_env: .* closed for maintenance"):
        client.log_in(sshd, account, Settings(login_env=True))


@pytest.mark.parametrize(
    ("line", "what"), [("exit 0", "ended before"), ("cat >/dev/null", "did not run our command in time")]
)
def test_a_shell_that_can_not_be_got_past_is_shown(client, sshd, account, monkeypatch, line, what):
    monkeypatch.setattr(bootstrap, "START_SECONDS", 1.0 if "cat" in line else 45)
    account.write(".bashrc", f"printf 'Accept the \\033[2Jterms\\n'; {line}\n")
    message = client.outcome(client.endpoint(sshd, account)).message
    assert what in message and message.endswith("(it printed: Accept the ?[2Jterms)")


def test_python_36_under_a_hostile_environment(client, sshd, account):
    account.write("bin/python3", "#!/bin/sh\nexit 1\n", 0o755)
    account.write("json.py", "raise SystemExit")
    account.write(".bashrc", "export PYTHONPATH=$HOME PYTHONHOME=/rubbish PATH=$HOME/bin:$PATH\n")
    for python in (None, need_python36()):
        session = client.log_in(sshd, account, python=python)
        assert shell(session, "echo $PYTHONHOME $PYTHONPATH é") == f"/rubbish {account.home} é"
    assert shell(session, "readlink /proc/$PPID/exe") == os.path.realpath(need_python36())


def test_with_no_python_what_was_tried_is_listed(client, sshd, account, monkeypatch):
    monkeypatch.setattr(bootstrap, "PYTHONS", ("python2.4", "/bin/false"))
    assert "(tried python2.4, /bin/false); set `python:`" in client.outcome(client.endpoint(sshd, account)).message


@pytest.mark.parametrize("trouble", ["full", "read-only"])
def test_a_home_that_takes_no_writes_and_a_noexec_tmp(client, own_lab, trouble):
    client.lab, sshd, account = own_lab, own_lab.sshd(), own_lab.account()
    subprocess.run(own_lab.inside("mount", "-o", "bind,noexec", "/tmp", "/tmp"), check=True)
    home = own_lab.tmpfs(account.home, "64k", owner=account)
    shutil.copytree(account.home / ".ssh", home / ".ssh")
    subprocess.run(["chown", "-R", str(account.uid), home / ".ssh"], check=True)
    with contextlib.suppress(OSError):
        (home / "big").write_bytes(bytes(1 << 20))
    if trouble == "read-only":
        subprocess.run(own_lab.inside("mount", "-o", "remount,ro", account.home), check=True)
    session = client.log_in(sshd, account)
    assert shell(session, "echo more >note || echo failed") == "failed"
    assert shell(session, "ls big") == "big"
