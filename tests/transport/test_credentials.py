import shutil
import subprocess
import threading
import time

import pytest

from provision.errors import Interrupted, LoginRefused
from provision.transport import attempt
from tests.support.login_client import public
from tests.support.waiting import wait_until


def trusting(lab, key):
    account = lab.account(authorized=False)
    account.write(".ssh/authorized_keys", public(key), 0o600)
    return account


def rsa_key(folder, *flags):
    subprocess.run(["ssh-keygen", "-q", "-t", "rsa", "-b", "1024", "-N", "", *flags, "-f", folder / "rsa"], check=True)
    return folder / "rsa"


@pytest.mark.parametrize("kind", ["ecdsa", "rsa", "pkcs8"])
def test_key_files_of_each_kind(client, lab, sshd, kind):
    key = lab.make_key(kind=kind) if kind == "ecdsa" else rsa_key(client.folder, *["-m", "PKCS8"] * (kind == "pkcs8"))
    account = trusting(lab, key)
    odd = shutil.copy(key, client.folder / 'my "100%h" key')
    assert client.outcome(client.endpoint(sshd, account, identity=str(odd))) == account.name


def test_a_passphrase_may_be_mistyped_and_then_serves_many_logins(client, lab, sshd):
    key = lab.make_key(passphrase="open sesame")
    accounts = [trusting(lab, key) for _ in range(3)]
    client.configure("", identity=key)
    answers = iter(["a slip", "open sesame"])
    client.answer_with(lambda prompt: next(answers))
    assert client.all_at_once([client.endpoint(sshd, account) for account in accounts]) == [a.name for a in accounts]
    assert client.asked == [(f"Enter passphrase for key '{key}': ", False)] * 2


@pytest.mark.parametrize(("answer", "remedy"), [(None, "ssh-agent"), ("wrong", "can't be used")])
def test_a_key_that_stays_locked(client, lab, sshd, answer, remedy):
    key = lab.make_key(passphrase="open sesame")
    client.configure("", identity=key)
    client.answer_with(answer)
    error = client.outcome(client.endpoint(sshd, trusting(lab, key)))
    assert isinstance(error, LoginRefused) and remedy in error.message and "passphrase" in error.message


def test_identities_only_finds_the_right_key_in_a_full_agent(client, lab, sshd, add_to_agent):
    keys = [lab.make_key() for _ in range(8)]
    add_to_agent(*keys)
    keys[-1].unlink()
    account, agent = trusting(lab, keys[-1]), "IdentityAgent SSH_AUTH_SOCK\n"
    client.configure(agent + "IdentitiesOnly no", identity="/nonexistent")
    assert "IdentitiesOnly yes" in client.outcome(client.endpoint(sshd, account)).message
    client.configure(agent, identity=f"{keys[-1]}.pub")
    assert client.outcome(client.endpoint(sshd, account)) == account.name


@pytest.mark.parametrize("held_in", ["file", "agent"])
def test_certificates(client, lab, sshd, add_to_agent, held_in):
    authority, key, account = lab.make_key(), rsa_key(client.folder), lab.account(authorized=False)
    account.write(".ssh/authorized_keys", f"cert-authority {public(authority)}", 0o600)
    subprocess.run(["ssh-keygen", "-q", "-s", authority, "-I", "test", "-n", account.name, f"{key}.pub"], check=True)
    client.configure("", identity=key)
    if held_in == "agent":
        add_to_agent(key)
        client.configure("IdentityAgent SSH_AUTH_SOCK\nIdentitiesOnly no", identity="/nonexistent")
    assert client.outcome(client.endpoint(sshd, account)) == account.name


def test_two_keys_in_a_row(client, lab, account):
    sshd, second = lab.sshd("AuthenticationMethods publickey,publickey"), lab.make_key()
    account.write(".ssh/authorized_keys", public(lab.key) + public(second), 0o600)
    assert isinstance(client.outcome(client.endpoint(sshd, account)), LoginRefused)
    assert client.outcome(client.endpoint(sshd, account, identity=str(second))) == account.name


@pytest.mark.parametrize("method", ["password", "keyboard-interactive"])
def test_the_inventory_s_password(client, lab, password_sshd, method):
    account = lab.account(password="pä$$ 'word", authorized=False)
    client.configure(f"PreferredAuthentications {method}")
    assert client.outcome(client.endpoint(password_sshd, account, password=account.password)) == account.name


@pytest.mark.parametrize("typed", [False, True])
def test_a_wrong_password_is_sent_once_and_never_shown(client, lab, password_sshd, typed):
    account = lab.account(password="right", authorized=False)
    client.answer_with("hunter2" if typed else None)
    error = client.outcome(client.endpoint(password_sshd, account, password=None if typed else "hunter2"))
    assert isinstance(error, LoginRefused) and "was wrong" in error.message and "hunter2" not in error.message
    wait_until(lambda: f"authenticating user {account.name} " in password_sshd.log())
    log = password_sshd.log()
    assert log.count(f"Failed keyboard-interactive/pam for {account.name} ") == 1
    assert f"Failed password for {account.name} " not in log
    assert len(client.asked) == typed


def test_one_code_per_login_and_one_prompt_at_a_time(client, lab, two_factor_sshd):
    account, asking, overlaps = lab.account(password="123456"), threading.Lock(), []

    def type_slowly(prompt):
        overlaps.append(asking.locked())
        with asking:
            time.sleep(0.15)
        return "123456"

    client.answer_with(type_slowly)
    assert (
        client.all_at_once([client.endpoint(two_factor_sshd, account, cluster=name, keep_login=0) for name in "abc"])
        == [account.name] * 3
    )
    assert overlaps == [False] * 3
    assert all(account.name in prompt and not echo for prompt, echo in client.asked)


def test_logins_that_need_a_code_do_not_queue_at_the_server(client, lab, two_factor_sshd):
    account, connected = lab.account(password="123456"), []
    before = two_factor_sshd.log().count("Connection from")
    client.answer_with(lambda _: connected.append(two_factor_sshd.log().count("Connection from") - before) or "123456")
    assert client.all_at_once([client.endpoint(two_factor_sshd, account, keep_login=0)] * 3) == [account.name] * 3
    assert connected == [1, 2, 3]


def test_typing_time_is_not_held_against_the_server(client, lab, two_factor_sshd, monkeypatch):
    now, real = [0.0], time.monotonic
    monkeypatch.setattr(attempt, "time", type("Clock", (), {"monotonic": staticmethod(lambda: real() + now[0])}))

    def take_an_hour(prompt):
        now[0] += 3600
        time.sleep(0.15)
        return "123456"

    account = lab.account(password="123456")
    client.answer_with(take_an_hour)
    assert client.outcome(client.endpoint(two_factor_sshd, account)) == account.name


def test_a_wrong_code_is_not_asked_for_again(client, lab, two_factor_sshd):
    client.answer_with("000000")
    error = client.outcome(client.endpoint([two_factor_sshd, two_factor_sshd], lab.account(password="123456")))
    assert isinstance(error, LoginRefused) and len(client.asked) == 1


def test_a_code_without_a_terminal_fails_with_the_remedy(client, lab, two_factor_sshd):
    error = client.outcome(client.endpoint(two_factor_sshd, lab.account(password="123456")))
    assert isinstance(error, LoginRefused) and "second factor" in error.message and "terminal" in error.message


def test_cancelling_at_a_prompt_sends_no_answer(client, lab, two_factor_sshd):
    account, released = lab.account(password="123456"), threading.Event()

    def walk_away(prompt):
        client.connector.cancel()
        released.wait()

    client.answer_with(walk_away)
    for _ in range(2):
        with pytest.raises(Interrupted):
            client.connector.open(client.endpoint(two_factor_sshd, account))
    released.set()
    wait_until(lambda: f"authenticating user {account.name} " in two_factor_sshd.log())
    assert f"Authentication failure for {account.name} " not in two_factor_sshd.log()


@pytest.mark.parametrize("connection", ["ssh"])
def test_the_user_s_own_askpass_is_honoured(client, lab, two_factor_sshd, monkeypatch):
    account, program = lab.account(password="123456"), client.folder / "otp"
    program.write_text("#!/bin/sh\necho 123456\n")
    program.chmod(0o700)
    monkeypatch.setenv("SSH_ASKPASS", str(program))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    assert client.outcome(client.endpoint(two_factor_sshd, account)) == account.name


@pytest.mark.parametrize("connection", ["fabric"])
def test_fabric_says_that_it_has_no_kerberos(client, lab):
    client.configure("GSSAPIAuthentication yes")
    error = client.outcome(client.endpoint(lab.sshd("GSSAPIAuthentication yes"), lab.account(authorized=False)))
    assert "no Kerberos" in error.message and "-c ssh" in error.message


@pytest.mark.openssh("system")  # only an sshd with PAM hangs up
def test_an_expired_account_counts_as_refused(client, own_lab):
    client.lab, account = own_lab, own_lab.account()
    shadow = own_lab.root / "etc/shadow"
    shadow.write_text(shadow.read_text().replace(f"{account.name}:*:19000::::::", f"{account.name}:*:19000:::::1:"))
    sshd = own_lab.sshd()
    error = client.outcome(client.endpoint(sshd, account))
    assert isinstance(error, LoginRefused) and "expired" in error.message
    assert sshd.log().count("Connection from") == 1
