"""Many logins at once, dead login nodes, and refusals."""

import contextlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from provision.errors import Interrupted, LoginRefused, Unreachable
from provision.transport import connector, login_limits
from provision.transport.attempt import Attempt
from provision.transport.endpoint import Endpoint
from provision.transport.prompts import Operator
from provision.transport.ssh_log import SshLog
from tests.support.waiting import wait_until


def host_at(name, held):
    return f"Host {name}\n  HostName 127.0.0.1\n  Port {held.getsockname()[1]}\n"


def calls_to(listener):
    listener.setblocking(False)
    count = 0
    with contextlib.suppress(BlockingIOError):
        while True:
            listener.accept()[0].close()
            count += 1
    return count


def test_a_dead_login_node_is_waited_for_once(client, lab, sshd, idle_port, monkeypatch):
    monkeypatch.setattr("provision.transport.attempt.CONNECT_SECONDS", 0.5)  # which the config overrides
    silent, limits = idle_port(True), "  ConnectTimeout 1\nHost *\n  ConnectTimeout 60"
    client.configure(host_at("closed", idle_port(False)) + host_at("silent", silent) + limits)
    accounts = [lab.account() for _ in range(4)]
    outcomes = client.all_at_once([client.endpoint(["closed", "silent", sshd], account) for account in accounts])
    assert outcomes == [account.name for account in accounts]
    assert calls_to(silent) == 1
    assert client.notices == [
        f"using {sshd.alias}, since closed refused the connection",
        f"using {sshd.alias}, since silent didn't answer in 1 s",
    ]


def test_when_no_login_node_answers_each_reason_is_given(client, account, idle_port):
    client.configure(host_at("closed", idle_port(False)) + host_at("silent", idle_port(True)))
    error = client.outcome(client.endpoint(["silent", "closed"], account, connect_timeout=0.3))
    assert type(error) is Unreachable
    assert error.message.startswith("silent didn't answer in 0.3 s; closed refused the connection; check the port")


def test_a_silent_machine_does_not_hold_up_its_cluster(client, sshd, account, idle_port, monkeypatch):
    monkeypatch.setattr(login_limits, "SLOW_SECONDS", 0.1)
    silent = idle_port(True)
    client.configure(host_at("silent", silent))
    stuck, fine = (client.endpoint(host, account, connect_timeout=600) for host in ("silent", sshd))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.connector.open, stuck)
        with silent.accept()[0]:
            assert client.outcome(fine) == account.name
            assert not waiting.done()
            client.connector.cancel()
            assert isinstance(waiting.exception(), Interrupted)


def test_a_server_that_drops_handshakes_is_tried_again(client, lab, account, monkeypatch):
    monkeypatch.setattr(connector, "BACKOFF_SECONDS", 0.1)
    sshd = lab.sshd("MaxStartups 1")
    with socket.create_connection(("127.0.0.1", sshd.port)) as hog, ThreadPoolExecutor() as pool:
        hog.recv(100)
        outcome = pool.submit(client.outcome, client.endpoint(sshd, account))
        wait_until(lambda: "drop connection" in sshd.log())
        hog.close()
        assert outcome.result() == account.name


@pytest.mark.parametrize("has_jump", [False, True])
@pytest.mark.one_in(3)
def test_many_names_for_one_strict_server(client, lab, account, has_jump):
    sshd, jump = lab.sshd("MaxStartups 2"), "none"
    if has_jump:
        (client.folder / "banner").write_text("Authorised users only\n")
        jump = f"{account.name}@{lab.sshd(f'Banner {client.folder}/banner').alias}"
    client.configure(f"Host node*\n  HostName 127.0.0.1\n  Port {sshd.port}\n  ProxyJump {jump}")
    assert (
        client.all_at_once([client.endpoint(f"node{number}", account) for number in range(12)]) == [account.name] * 12
    )
    assert "drop connection" in sshd.log()


def test_retries_end(client, account, idle_port, monkeypatch):
    monkeypatch.setattr(connector, "BACKOFF_SECONDS", 0.001)
    listener, calls = idle_port(True), []

    def hang_up():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as link:
                    calls.append(link)

    threading.Thread(target=hang_up, daemon=True).start()
    client.configure(host_at("rude", listener))
    for _ in range(2):
        assert (
            "closed the connection before the login began" in client.outcome(client.endpoint("rude", account)).message
        )
    assert len(calls) == 8
    listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.openssh("current")
def test_a_block_from_an_earlier_run_is_waited_out(client, lab, account, monkeypatch):
    monkeypatch.setattr(connector, "BACKOFF_SECONDS", 0.001)
    sshd = lab.sshd("PerSourcePenalties authfail:3 min:1")
    sshd.run(lab.account(authorized=False), "true")
    wait_until(lambda: "active penalty" in sshd.log())
    assert client.outcome(client.endpoint(sshd, account)) == account.name
    assert "drop connection" in sshd.log()


@pytest.mark.openssh("current")
def test_a_long_block_is_not_waited_out(client, lab, account, monkeypatch):
    monkeypatch.setattr(connector, "BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr(connector, "BLOCK_PATIENCE_SECONDS", 1)
    sshd = lab.sshd("PerSourcePenalties authfail:600")
    sshd.run(lab.account(authorized=False), "true")
    wait_until(lambda: "active penalty" in sshd.log())
    assert "banned this address" in client.outcome(client.endpoint(sshd, account)).message


@pytest.mark.openssh("current")
@pytest.mark.parametrize("connection", ["fabric"])
def test_fabric_also_counts_refusals_against_the_address(client, lab):
    sshd, accounts = lab.sshd(), [lab.account(authorized=bool(index % 2)) for index in range(8)]
    outcomes = [client.outcome(client.endpoint(sshd, account)) for account in accounts]
    assert outcomes[1::2] == [account.name for account in accounts[1::2]]
    assert "deferred penalty" in sshd.log() and "drop connection" not in sshd.log()


@pytest.mark.parametrize("lead_goes_first", [False, True])
def test_a_cluster_stops_after_two_refusals(client, lab, lead_goes_first):
    first, second, lead = lab.sshd(), lab.sshd(), lab.account()
    if lead_goes_first:
        assert client.outcome(client.endpoint([first, second], lead)) == lead.name
    colleagues = [lab.account(authorized=False) for _ in range(20)]
    errors = client.all_at_once([client.endpoint([first, second], one, refusal_hint="use --me") for one in colleagues])
    assert all(isinstance(error, LoginRefused) and error.message.endswith("; use --me") for error in errors)
    assert sum("not tried" in error.message for error in errors) == 18
    assert first.log().count("Connection from") == 2 + lead_goes_first
    assert "Connection from" not in second.log()
    # The operator's own account still gets its turn, and other clusters go on.
    client.configure(f"User {lead.name}")
    assert client.outcome(client.endpoint(first, lead, user=lead.name if lead_goes_first else None)) == lead.name
    assert client.outcome(client.endpoint(second, lead, cluster="beta")) == lead.name


def test_a_success_between_refusals_starts_the_count_again(client, lab, sshd):
    accounts = [lab.account(authorized=bool(index % 2)) for index in range(4)]
    outcomes = [client.outcome(client.endpoint(sshd, account)) for account in accounts]
    assert outcomes[1::2] == [account.name for account in accounts[1::2]]
    assert all("refused the login (it accepts publickey)" in error.message for error in outcomes[::2])


@pytest.mark.parametrize("connection", ["fabric"])
def test_an_unknown_name_on_fabric(client, account, mocker):
    mocker.patch("socket.getaddrinfo", side_effect=socket.gaierror)
    assert "can't resolve the name alpah" in client.outcome(client.endpoint("alpah", account)).message


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("ssh: Could not resolve hostname alpah: Name or service not known", "can't resolve the name alpah"),
        ("ssh: connect to host alpha port 22: No route to host", "No route to host); check the network"),
        ("ssh: connect to host alpha port 22: Connection timed out", "didn't answer"),
        ("Unable to negotiate with ::1 port 22: no matching host key type found. Their offer: ssh-rsa", "allow one"),
        ("\x1b]0;title\x07", "(?]0;title?)"),
    ],
)
def test_failures_that_loopback_can_not_stage(printed, expected):
    log = SshLog(Attempt(Endpoint("alpha"), "alpha", Operator(None, print)))
    assert expected in log.failure(printed, is_batch=False).message
