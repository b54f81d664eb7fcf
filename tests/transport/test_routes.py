"""The user's ssh config, jump hosts, masters, and the names that go into ssh's arguments."""

import contextlib
import re
import select
import shutil
import socket
import subprocess
import sys
import threading

import pytest

from provision.errors import LoginRefused, Unreachable
from provision.transport.channel import ChannelPipe
from tests.support.login_client import public, shell
from tests.support.waiting import wait_until


def test_include_comments_tokens_and_settings_meant_for_people(client, lab, sshd, account, idle_port):
    shutil.copy(lab.key, client.folder / f"{account.name}-{sshd.port}")
    (client.folder / "more").write_text(
        f"Host work\n  HostName 127.0.0.1\n  Port {sshd.port} # moved\n  User {account.name}"
    )
    client.configure(
        f"Include {client.folder}/more\nRequestTTY force\n"
        "RemoteCommand tmux attach\nLogLevel QUIET\nConnectTimeout 1m\n"
        f"LocalForward 127.0.0.1:{idle_port(True).getsockname()[1]} 127.0.0.1:{sshd.port}\nExitOnForwardFailure yes\n"
        "PermitLocalCommand yes\nLocalCommand exit 1\nSessionType none\nStdinNull yes\nForkAfterAuthentication yes\n"
        "IgnoreUnknown UseKeychain\nUseKeychain yes",
        identity=f"{client.folder}/%r-%p",
    )
    assert client.outcome(client.endpoint("work", account, user=None)) == account.name


def test_a_broken_config_is_named_with_its_line(client, sshd, account):
    client.configure("Prot 22")
    assert re.search(
        r"config: line 1: .*prot.*fix your ssh config", client.outcome(client.endpoint(sshd, account)).message
    )


def test_two_jump_hosts_in_order(client, lab, sshd, account):
    second = lab.sshd(f"PermitOpen 127.0.0.1:{sshd.port}")
    first = lab.sshd(f"PermitOpen 127.0.0.1:{second.port}")
    hops = [f"{account.name}@{hop.alias}" for hop in (first, second)]
    client.configure(f"Host {sshd.alias}\n  ProxyJump {','.join(hops)}")
    assert client.outcome(client.endpoint(sshd, account)) == account.name
    error = client.outcome(client.endpoint(sshd, account, jump=",".join(reversed(hops))))
    assert type(error) is Unreachable and "prohibited" in error.message


def test_a_jump_host_is_asked_for_its_own_code_and_never_given_the_target_s_password(
    client, lab, two_factor_sshd, password_sshd
):
    guest, account = lab.account(password="123456"), lab.account(password="inner", authorized=False)
    endpoint = client.endpoint(password_sshd, account, jump=f"{guest.name}@{two_factor_sshd.alias}", password="inner")
    assert "terminal" in client.outcome(endpoint).message
    assert f"Authentication failure for {guest.name} " not in two_factor_sshd.log()
    client.answer_with("123456")
    assert client.outcome(endpoint) == account.name
    assert len(client.asked) == 1


def test_a_jump_host_s_refusal_is_a_refusal(client, lab, sshd, account):
    stranger = lab.account(authorized=False)
    error = client.outcome(client.endpoint(sshd, account, jump=f"{stranger.name}@{sshd.alias}"))
    assert isinstance(error, LoginRefused) and stranger.name in error.message


def test_proxy_command(client, lab, sshd, account):
    proxy = f"ssh -F {lab.ssh_config} -l %r -W %h:%p {sshd.alias}"
    assert client.outcome(client.endpoint(sshd, account, ssh_args=("-o", f"ProxyCommand={proxy}"))) == account.name
    client.configure("ProxyCommand sh -c 'echo the tunnel is down >&2'")
    assert "the tunnel is down" in client.outcome(client.endpoint(sshd, account, cluster="beta")).message
    client.configure("ProxyCommand sh -c 'echo sign in first >&2; sleep 600'")
    assert "meanwhile: sign in first" in client.outcome(client.endpoint("other", account, connect_timeout=1)).message


def test_an_open_master_is_used_and_left_open(client, lab, sshd, account):
    path = lab.folder() / "master"
    with subprocess.Popen(sshd.ssh(account, "-M", "-N", "-S", str(path))) as master:
        try:
            wait_until(path.exists)
            (account.home / ".ssh/authorized_keys").unlink()
            client.configure(f"ControlMaster auto\nControlPath {path}")
            outcome = client.outcome(client.endpoint(sshd, account))
            if client.connection == "ssh":
                assert outcome == account.name
            else:
                assert isinstance(outcome, LoginRefused) and "can't use your open ControlMaster" in client.notices[0]
            assert subprocess.run(sshd.ssh(account, "-S", str(path), "-O", "check")).returncode == 0
        finally:
            master.terminate()


@pytest.mark.parametrize("connection", ["ssh"])
@pytest.mark.parametrize("persist", ["no", "2"])
def test_a_master_that_we_started_outlives_our_first_session(client, lab, sshd, account, persist):
    client.configure(f"ControlMaster auto\nControlPath {lab.folder()}/master\nControlPersist {persist}")
    first, second = client.log_in(sshd, account), client.log_in(sshd, account)
    first.close()
    assert shell(second, "echo still here") == "still here"
    assert sshd.log().count(f"Accepted publickey for {account.name} ") == 1


@pytest.mark.parametrize(
    "fields",
    [
        {"hosts": "-oProxyCommand=touch {mark}"},
        {"hosts": "me@-oX"},
        {"hosts": "$(touch {mark})"},
        {"hosts": "a\nb"},
        {"user": "`touch {mark}`"},
        {"user": "-oX"},
        {"jump": "-oProxyCommand=touch {mark}"},
        {"jump": "a,b;touch {mark}"},
    ],
)
def test_names_that_ssh_would_misread_are_turned_away(client, sshd, account, fields):
    mark = client.folder / "mark"
    client.configure("ProxyCommand true %h %r")
    fields = {"hosts": sshd, **{name: value.format(mark=mark) for name, value in fields.items()}}
    assert "correct it in the inventory" in client.outcome(client.endpoint(account=account, **fields)).message
    assert not mark.exists()


@pytest.mark.parametrize("connection", [None])
def test_without_ssh_fabric_goes_by_the_inventory_and_says_so(client, lab, sshd, account, monkeypatch):
    (client.folder / ".ssh").mkdir()
    shutil.copy(lab.key, client.folder / ".ssh/id_ed25519")
    shutil.copy(lab.known_hosts, client.folder / ".ssh/known_hosts")
    monkeypatch.setenv("HOME", str(client.folder))
    monkeypatch.setenv("PATH", str(client.folder))
    client.answer_with(None)
    for jump in (None, f"{account.name}@127.0.0.1:{sshd.port}"):
        assert client.outcome(client.endpoint("127.0.0.1", account, port=sshd.port, jump=jump)) == account.name
    assert len(client.notices) == 1 and "no ssh on PATH" in client.notices[0]
    assert "-c fabric" in client.outcome(client.endpoint(sshd, account, connection="ssh")).message


@pytest.mark.parametrize("connection", [None])
def test_a_password_picks_fabric(client, sshd, account):
    with contextlib.closing(client.connector.open(client.endpoint(sshd, account, password="unused"))) as pipe:
        assert isinstance(pipe, ChannelPipe)


@pytest.mark.parametrize("connection", ["ssh"])
def test_a_plain_login_imports_nothing_slow(client, sshd, account):
    program = (
        "import sys\nfrom provision.transport.connector import Connector, Endpoint\n"
        f"Connector(None, print).open({client.endpoint(sshd, account)!r}).close()\n"
        "print(sorted({'paramiko', 'fabric', 'tenacity', 'cryptography'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_a_unix_socket_with_a_long_path(client, lab, sshd, account, monkeypatch):
    folder = client.folder / ("it's 100% " + "deep" * 30)
    folder.mkdir()
    monkeypatch.chdir(folder)
    listener = client.closing.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind("socket")
    listener.listen()
    monkeypatch.chdir(client.folder)

    def forward():
        for _ in range(2):
            with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", sshd.port)) as far:
                other = {near: far, far: near}
                with contextlib.suppress(OSError):
                    while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                        other[source].sendall(data)

    threading.Thread(target=forward, daemon=True).start()
    (folder / "known").write_text(f"alpha1 {public(lab.host_key)}")
    client.configure("This config is not to be read")
    fields = {"socket": str(folder / "socket"), "identity": str(lab.key), "known_hosts": str(folder / "known")}
    assert client.outcome(client.endpoint("alpha1", account, port=2222, **fields)) == account.name
    assert "not known" in client.outcome(client.endpoint("alpha2", account, **fields)).message
    fields["socket"] = str(folder / "gone")
    assert "No such file" in client.outcome(client.endpoint("alpha1", account, **fields)).message
