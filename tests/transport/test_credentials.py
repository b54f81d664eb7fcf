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
def test_key_files_of_each_kind(desk, lab, sshd, kind):
    key = lab.make_key(kind=kind) if kind == "ecdsa" else rsa_key(desk.folder, *["-m", "PKCS8"] * (kind == "pkcs8"))
    account = trusting(lab, key)
    odd = shutil.copy(key, desk.folder / 'my "100%h" key')
    assert desk.outcome(desk.endpoint(sshd, account, identity=str(odd))) == account.name


def test_a_passphrase_may_be_mistyped_and_then_serves_many_logins(desk, lab, sshd):
    key = lab.make_key(passphrase="open sesame")
    accounts = [trusting(lab, key) for _ in range(3)]
    desk.configure("", identity=key)
    answers = iter(["a slip", "open sesame"])
    desk.answer_with(lambda prompt: next(answers))
    assert desk.all_at_once([desk.endpoint(sshd, account) for account in accounts]) == [a.name for a in accounts]
    assert desk.asked == [(f"Enter passphrase for key '{key}': ", False)] * 2


@pytest.mark.parametrize(("answer", "remedy"), [(None, "ssh-agent"), ("wrong", "can't be used")])
def test_a_key_that_stays_locked(desk, lab, sshd, answer, remedy):
    key = lab.make_key(passphrase="open sesame")
    desk.configure("", identity=key)
    desk.answer_with(answer)
    error = desk.outcome(desk.endpoint(sshd, trusting(lab, key)))
    assert isinstance(error, LoginRefused) and remedy in error.message and "passphrase" in error.message


def test_identities_only_finds_the_right_key_in_a_full_agent(desk, lab, sshd, add_to_agent):
    keys = [lab.make_key() for _ in range(8)]
    add_to_agent(*keys)
    keys[-1].unlink()
    account, agent = trusting(lab, keys[-1]), "IdentityAgent SSH_AUTH_SOCK\n"
    desk.configure(agent + "IdentitiesOnly no", identity="/nonexistent")
    assert "IdentitiesOnly yes" in desk.outcome(desk.endpoint(sshd, account)).message
    desk.configure(agent, identity=f"{keys[-1]}.pub")
    assert desk.outcome(desk.endpoint(sshd, account)) == account.name


@pytest.mark.parametrize("held_in", ["file", "agent"])
def test_certificates(desk, lab, sshd, add_to_agent, held_in):
    authority, key, account = lab.make_key(), rsa_key(desk.folder), lab.account(authorized=False)
    account.write(".ssh/authorized_keys", f"cert-authority {public(authority)}", 0o600)
    subprocess.run(["ssh-keygen", "-q", "-s", authority, "-I", "test", "-n", account.name, f"{key}.pub"], check=True)
    desk.configure("", identity=key)
    if held_in == "agent":
        add_to_agent(key)
        desk.configure("IdentityAgent SSH_AUTH_SOCK\nIdentitiesOnly no", identity="/nonexistent")
    assert desk.outcome(desk.endpoint(sshd, account)) == account.name


def test_two_keys_in_a_row(desk, lab, account):
    sshd, second = lab.sshd("AuthenticationMethods publickey,publickey"), lab.make_key()
    account.write(".ssh/authorized_keys", public(lab.key) + public(second), 0o600)
    assert isinstance(desk.outcome(desk.endpoint(sshd, account)), LoginRefused)
    assert desk.outcome(desk.endpoint(sshd, account, identity=str(second))) == account.name


@pytest.mark.parametrize("method", ["password", "keyboard-interactive"])
def test_the_inventory_s_password(desk, lab, password_sshd, method):
    account = lab.account(password="pä$$ 'word", authorized=False)
    desk.configure(f"PreferredAuthentications {method}")
    assert desk.outcome(desk.endpoint(password_sshd, account, password=account.password)) == account.name


@pytest.mark.parametrize("typed", [False, True])
def test_a_wrong_password_is_sent_once_and_never_shown(desk, lab, password_sshd, typed):
    account = lab.account(password="right", authorized=False)
    desk.answer_with("hunter2" if typed else None)
    error = desk.outcome(desk.endpoint(password_sshd, account, password=None if typed else "hunter2"))
    assert isinstance(error, LoginRefused) and "was wrong" in error.message and "hunter2" not in error.message
    wait_until(lambda: f"authenticating user {account.name} " in password_sshd.log())
    log = password_sshd.log()
    assert log.count(f"Failed keyboard-interactive/pam for {account.name} ") == 1
    assert f"Failed password for {account.name} " not in log
    assert len(desk.asked) == typed


def test_one_code_per_login_and_one_prompt_at_a_time(desk, lab, two_factor_sshd):
    account, asking, overlaps = lab.account(password="123456"), threading.Lock(), []

    def type_slowly(prompt):
        overlaps.append(asking.locked())
        with asking:
            time.sleep(0.15)
        return "123456"

    desk.answer_with(type_slowly)
    assert (
        desk.all_at_once([desk.endpoint(two_factor_sshd, account, cluster=name) for name in "abc"])
        == [account.name] * 3
    )
    assert overlaps == [False] * 3
    assert all(account.name in prompt and not echo for prompt, echo in desk.asked)


def test_logins_that_need_a_code_do_not_queue_at_the_server(desk, lab, two_factor_sshd):
    account, connected = lab.account(password="123456"), []
    before = two_factor_sshd.log().count("Connection from")
    desk.answer_with(lambda _: connected.append(two_factor_sshd.log().count("Connection from") - before) or "123456")
    assert desk.all_at_once([desk.endpoint(two_factor_sshd, account)] * 3) == [account.name] * 3
    assert connected == [1, 2, 3]


def test_typing_time_is_not_held_against_the_server(desk, lab, two_factor_sshd, monkeypatch):
    now, real = [0.0], time.monotonic
    monkeypatch.setattr(attempt, "time", type("Clock", (), {"monotonic": staticmethod(lambda: real() + now[0])}))

    def take_an_hour(prompt):
        now[0] += 3600
        time.sleep(0.15)
        return "123456"

    account = lab.account(password="123456")
    desk.answer_with(take_an_hour)
    assert desk.outcome(desk.endpoint(two_factor_sshd, account)) == account.name


def test_a_wrong_code_is_not_asked_for_again(desk, lab, two_factor_sshd):
    desk.answer_with("000000")
    error = desk.outcome(desk.endpoint([two_factor_sshd, two_factor_sshd], lab.account(password="123456")))
    assert isinstance(error, LoginRefused) and len(desk.asked) == 1


def test_a_code_without_a_terminal_fails_with_the_remedy(desk, lab, two_factor_sshd):
    error = desk.outcome(desk.endpoint(two_factor_sshd, lab.account(password="123456")))
    assert isinstance(error, LoginRefused) and "second factor" in error.message and "terminal" in error.message


def test_cancelling_at_a_prompt_sends_no_answer(desk, lab, two_factor_sshd):
    account, released = lab.account(password="123456"), threading.Event()

    def walk_away(prompt):
        desk.connector.cancel()
        released.wait()

    desk.answer_with(walk_away)
    for _ in range(2):
        with pytest.raises(Interrupted):
            desk.connector.open(desk.endpoint(two_factor_sshd, account))
    released.set()
    wait_until(lambda: f"authenticating user {account.name} " in two_factor_sshd.log())
    assert f"Authentication failure for {account.name} " not in two_factor_sshd.log()


@pytest.mark.parametrize("connection", ["ssh"])
def test_the_user_s_own_askpass_is_honoured(desk, lab, two_factor_sshd, monkeypatch):
    account, program = lab.account(password="123456"), desk.folder / "otp"
    program.write_text("#!/bin/sh\necho 123456\n")
    program.chmod(0o700)
    monkeypatch.setenv("SSH_ASKPASS", str(program))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    assert desk.outcome(desk.endpoint(two_factor_sshd, account)) == account.name


@pytest.mark.parametrize("connection", ["fabric"])
def test_fabric_says_that_it_has_no_kerberos(desk, lab):
    desk.configure("GSSAPIAuthentication yes")
    error = desk.outcome(desk.endpoint(lab.sshd("GSSAPIAuthentication yes"), lab.account(authorized=False)))
    assert "no Kerberos" in error.message and "-c ssh" in error.message


@pytest.mark.openssh("system")  # only an sshd with PAM hangs up
def test_an_expired_account_counts_as_refused(desk, own_lab):
    desk.lab, account = own_lab, own_lab.account()
    shadow = own_lab.root / "etc/shadow"
    shadow.write_text(shadow.read_text().replace(f"{account.name}:*:19000::::::", f"{account.name}:*:19000:::::1:"))
    sshd = own_lab.sshd()
    error = desk.outcome(desk.endpoint(sshd, account))
    assert isinstance(error, LoginRefused) and "expired" in error.message
    assert sshd.log().count("Connection from") == 1
