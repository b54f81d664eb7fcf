"""One code for a sitting: the real command, at a real terminal, against an sshd that wants a second factor."""

import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from provision.agent.failure import BadArgument
from provision.errors import LoginRefused
from provision.inventory.keep_login import KEEP_LOGIN
from provision.transport import ssh
from provision.transport.kept import kept_logins
from provision.transport.login_folder import login_folder
from tests.lab.terminal import Terminal
from tests.support.command import PROVISION, provision
from tests.support.login_client import is_running, shell, sshd_above
from tests.support.needs import need_root
from tests.support.ssh_site import Site, write
from tests.support.waiting import wait_until

CODE = "123456"
pytestmark = pytest.mark.usefixtures("own_login_folder")
only_ssh = pytest.mark.parametrize("connection", ["ssh"])
one_version = pytest.mark.openssh("system")


@pytest.fixture
def site(tmp_path, lab, two_factor_sshd):
    return Site(tmp_path, lab, two_factor_sshd, password=CODE)


def codes_for(site, *arguments, expect=0):
    """How many codes a command asks for at a terminal, and what it shows."""
    with Terminal([*PROVISION, *arguments, *site.flags], cwd=site.folder) as terminal:
        asked = terminal.answer_each("Password: ", f"{CODE}\n")
        assert terminal.wait() == expect, terminal.screen
        return asked, terminal.screen


def logins(sshd, account):
    return sum(line.startswith("Accepted") and f" for {account.name} " in line for line in sshd.log().splitlines())


def open_logins():
    return [login.destination() for login in kept_logins() if login.is_open()]


def test_a_sitting_costs_one_code(site):
    play, destination = site.playbook([write("note", "hello")]), f"{site.user.name}@{site.sshd.alias}"
    asked, shown = codes_for(site, "run", play, "--check")
    assert asked == 1 and f"The login to {destination} stays open" in shown and "provision disconnect" in shown
    asked, shown = codes_for(site, "run", play)
    assert asked == 0 and "stays open" not in shown and (site.home / "note").read_text() == "hello"
    site.provision("history")  # a script, with no terminal
    assert logins(site.sshd, site.user) == 1
    served = site.processes()
    assert provision("disconnect", "--json", cwd="/").json == {"ended": [destination], "still_open": []}
    wait_until(lambda: not any(map(is_running, served)))
    assert "No login" in provision("disconnect", cwd="/").out
    assert "second factor" in site.provision("history", expect=4).out


@one_version
def test_a_kept_login_holds_no_pipe_of_the_script(tmp_path, lab, sshd):
    site, (reader, writer) = Site(tmp_path, lab, sshd), os.pipe()
    site.describe({"keep_login": "1h", "jump": f"{site.user.name}@{sshd.alias}"})
    argv = [*PROVISION, "history", *site.flags]
    subprocess.run(argv, cwd=tmp_path, capture_output=True, pass_fds=[writer], check=True, timeout=60)
    os.close(writer)
    os.set_blocking(reader, False)
    assert os.read(reader, 1) == b"" and len(open_logins()) == 1
    os.close(reader)
    assert site.provision("disconnect", "-l", "localhost", "--json").json["ended"] == []
    assert site.provision("disconnect", "-l", "alpha", "--json").json["ended"] == [f"{site.user.name}@{sshd.alias}"]


@one_version
def test_reset_connection_ends_it(tmp_path, lab, sshd):
    site = Site(tmp_path, lab, sshd)
    site.describe({"keep_login": "10m"})
    reset = {"meta": "reset_connection"}
    site.run([{"ping": None}, reset, {"ping": None}])
    assert logins(sshd, site.user) == 2
    site.run([reset, {"ping": None}])  # before this command has used it
    assert logins(sshd, site.user) == 3


@only_ssh
class TestWhichLoginsAreKept:
    def test_not_one_that_asked_for_nothing(self, client, sshd, account):
        client.answer_with("unused")
        session = client.log_in(sshd, account)
        server = sshd_above(int(shell(session, "echo $PPID")))
        assert not kept_logins()
        session.close()
        wait_until(lambda: not is_running(server))

    @one_version
    def test_not_with_keep_login_0(self, client, lab, two_factor_sshd):
        account = lab.account(password=CODE)
        client.answer_with(CODE)
        for seconds, asked in ((0, 1), (None, 2), (None, 2), (0, 3)):
            assert client.outcome(client.endpoint(two_factor_sshd, account, keep_login=seconds)) == account.name
            assert len(client.asked) == asked

    @one_version
    def test_only_for_its_time(self, client, sshd, account):
        session = client.log_in(sshd, account, keep_login=1)
        assert len(open_logins()) == 1
        session.close()
        wait_until(lambda: not kept_logins())

    @one_version
    def test_never_for_another_account(self, client, lab, two_factor_sshd):
        ann, bo = lab.account(password=CODE), lab.account(password=CODE)
        client.answer_with(CODE)
        endpoints = [client.endpoint(two_factor_sshd, account) for account in (ann, bo, ann, bo)]
        assert client.all_at_once(endpoints) == [ann.name, bo.name] * 2
        assert len(client.asked) == 2

    def test_one_with_a_passphrase(self, client, lab, sshd, account):
        key = client.folder / "key"
        key.write_bytes(Path(lab.key).read_bytes())
        key.chmod(0o600)
        subprocess.run(["ssh-keygen", "-q", "-p", "-N", "open sesame", "-f", key], check=True, capture_output=True)
        client.configure("", identity=key)
        for _ in range(2):
            client.answer_with("open sesame")
            assert client.outcome(client.endpoint(sshd, account)) == account.name
        assert len(client.asked) == 1

    @one_version
    @pytest.mark.parametrize("kind", ["auto", "yes"])
    def test_not_beside_the_users_own_master(self, client, lab, two_factor_sshd, kind):
        account, master = lab.account(password=CODE), lab.folder() / "master"
        client.configure(f"ControlMaster {kind}\nControlPath {master}\nControlPersist 20")
        client.answer_with(CODE)
        endpoint = client.endpoint(two_factor_sshd, account, keep_login=600)
        assert client.outcome(endpoint) == client.outcome(endpoint) == account.name
        assert len(client.asked) == 1 and not kept_logins()
        client.connector.disconnect(endpoint)
        provision("disconnect", cwd="/")
        subprocess.run(two_factor_sshd.ssh(account, "-S", str(master), "-O", "exit"), check=True)


@only_ssh
class TestAFreshLoginIsMade:
    @one_version
    def test_once_the_account_has_a_new_group(self, client, lab, sshd, account):
        client.log_in(sshd, account, keep_login=600).close()
        lab.add_to_group(account.name, f"{account.name}-team")
        assert f"{account.name}-team" in shell(client.log_in(sshd, account, keep_login=600), "id -Gn").split()
        assert "lacks a group" in client.notices[0]
        client.log_in(sshd, account, keep_login=600)
        assert logins(sshd, account) == 2

    def test_once_the_kept_one_is_silent(self, client, sshd, account, monkeypatch):
        session = client.log_in(sshd, account, keep_login=600)
        server = sshd_above(int(shell(session, "echo $PPID")))
        session.close()
        monkeypatch.setattr(ssh, "KEPT_SECONDS", 0.3)
        os.kill(server, signal.SIGSTOP)
        try:
            assert client.outcome(client.endpoint(sshd, account, keep_login=600)) == account.name
        finally:
            os.kill(server, signal.SIGCONT)
        assert "is silent" in client.notices[0] and logins(sshd, account) == 2 and len(open_logins()) == 1

    @one_version
    def test_over_a_socket_that_was_left_behind(self, client, sshd, account):
        endpoint = client.endpoint(sshd, account, keep_login=600)
        client.outcome(endpoint)
        [login] = kept_logins()
        client.connector.disconnect(endpoint)
        with socket.socket(socket.AF_UNIX) as left:
            left.bind(login.path)
        assert client.outcome(endpoint) == account.name and login.is_open()


@only_ssh
@one_version
def test_a_login_that_never_has_all_groups_is_kept(client, lab):
    contained = lab.sshd('ForceCommand unshare -U --map-current-user /bin/sh -c "$SSH_ORIGINAL_COMMAND"')
    account = lab.account(groups=["contained"])
    for _ in range(2):
        client.log_in(contained, account, keep_login=600).close()
    assert logins(contained, account) == 1 and kept_logins()[0].lacked_groups() == {str(lab.group("contained"))}


@only_ssh
@one_version
def test_a_failed_start_leaves_the_login_and_its_jump_host_open(client, sshd, account):
    way = {"jump": f"{account.name}@{sshd.alias}", "keep_login": 600}
    assert "no Python" in client.outcome(client.endpoint(sshd, account, python="/nonexistent", **way)).message
    assert client.outcome(client.endpoint(sshd, account, **way)) == account.name
    assert logins(sshd, account) == 2


@only_ssh
def test_a_jump_host_s_refusal_is_heard_by_a_login_that_may_be_kept(client, lab, sshd, account):
    locked = lab.account()
    (locked.home / ".ssh/authorized_keys").unlink()
    outcome = client.outcome(client.endpoint(sshd, account, jump=f"{locked.name}@{sshd.alias}", keep_login=600))
    assert isinstance(outcome, LoginRefused) and locked.name in outcome.message
    assert sshd.log().count(f"Connection closed by authenticating user {locked.name} ") <= 1


@pytest.mark.parametrize("fault", ["open to others", "a link", "in an open folder", "somebody else's"])
def test_sockets_go_only_into_a_private_folder(fault, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as runtime:
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        folder = Path(login_folder(make=True))
        assert folder.parent == Path(runtime)
        if fault == "a link":
            folder.symlink_to(folder.rename(folder.with_name("real")))
        elif fault == "somebody else's":
            need_root()
            os.chown(folder, 1, 1)
        else:
            (folder if fault == "open to others" else folder.parent).chmod(0o770)
        assert login_folder(make=True) is None


@pytest.mark.parametrize(
    "written, seconds", [("10m", 600), ("1h30m", 5400), ("8 hours", 28800), ("45s", 45), (0, 0), (False, 0), ("0m", 0)]
)
def test_times(written, seconds):
    assert KEEP_LOGIN.parse(written) == seconds


@pytest.mark.parametrize("written", [10, "10", "-1m", "1.5h", "10 months", True, "", "8d", ["10m"]])
def test_what_is_no_time(written):
    with pytest.raises(BadArgument):
        KEEP_LOGIN.parse(written)


def test_a_wrong_time_is_named_with_its_line(tmp_path):
    (tmp_path / "site.yml").write_text("clusters:\n  a:\n    login: a\n    keep_login: 10\nusers: {}\n")
    error = provision("inventory", "-i", "site.yml", cwd=tmp_path, expect=1).err
    assert "site.yml:4" in error and "such as 10m" in error
