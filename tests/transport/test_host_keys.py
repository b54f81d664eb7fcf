"""OpenSSH is the judge: every case runs on it and on the fabric transport, with the same expectation."""

import subprocess

import pytest

from provision.errors import LoginRefused, Unreachable
from tests.support.login_client import public


@pytest.fixture
def known(client):
    return client.folder / "known hosts"


def use(client, known, policy="yes", more=""):
    client.configure(f'UserKnownHostsFile "{known}"\nStrictHostKeyChecking {policy}\n{more}')


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("# note\n@cert-authority other {wrong}\n@revoked other {right}\nbroken ssh-rsa A\n{host}  {right}", None),
        ("[127.0.0.?]:* {right}", None),
        ("127.0.0.1 {right}", None),
        ("{host} {wrong}\n{host} {right}", None),
        ("{host} {wrong}", "has changed"),
        ("127.0.0.1 {wrong}", "not known"),
        ("[*]:*,!{host} {right}", "not known"),
        ("", "not known"),
        ("{host} {right}\n@revoked * {right}", "revoked"),
    ],
)
def test_strict_checking(client, lab, sshd, account, known, lines, complaint):
    right, wrong = public(lab.host_key).strip(), public(lab.key).strip()
    text = lines.format(host=f"[127.0.0.1]:{sshd.port}", right=right, wrong=wrong) + "\n"
    known.write_text(text)
    use(client, known)
    outcome = client.outcome(client.endpoint(sshd, account))
    if complaint:
        assert type(outcome) is Unreachable and complaint in outcome.message
        assert f" {account.name} " not in sshd.log()
    else:
        assert outcome == account.name
    assert known.read_text() == text


def test_one_hashed_key_of_several_under_an_alias(client, lab, account, known):
    ecdsa = lab.make_key(kind="ecdsa")
    sshd = lab.sshd(host_keys=[lab.host_key, ecdsa])
    known.write_text(f"cluster {public(ecdsa)}")
    subprocess.run(["ssh-keygen", "-H", "-f", known], check=True, capture_output=True)
    before = known.read_text()
    use(client, known, more="HostKeyAlias cluster\nUpdateHostKeys yes")
    assert client.outcome(client.endpoint(sshd, account)) == account.name
    assert known.read_text() == before


@pytest.mark.parametrize("policy", ["ask", "accept-new"])
def test_a_new_key_is_appended_once_and_never_silently(client, sshd, lab, known, policy):
    known.write_text("# mine" + "\n" * (client.connection == "ssh"))  # OpenSSH 9.2 itself needs the line end
    use(client, known, policy, "HashKnownHosts yes")
    client.answer_with("yes")
    accounts = [lab.account(), lab.account()]
    assert client.all_at_once([client.endpoint(sshd, account) for account in accounts]) == [a.name for a in accounts]
    mine, added = known.read_text().splitlines()
    assert mine == "# mine" and added.startswith("|1|")
    assert subprocess.run(["ssh-keygen", "-F", f"[127.0.0.1]:{sshd.port}", "-f", known]).returncode == 0
    assert [("SHA256:" in prompt, echo) for prompt, echo in client.asked] == [(True, True)] * (policy == "ask")
    assert len(client.notices) == 1 and "127.0.0.1" in client.notices[0]


@pytest.mark.parametrize("answer", [None, "no"])
def test_a_new_key_is_not_trusted_without_a_yes(client, sshd, account, known, answer):
    use(client, known, "ask")
    client.answer_with(answer)
    assert "not known" in client.outcome(client.endpoint(sshd, account)).message
    assert not known.exists()


def test_without_checking_a_changed_key_still_gets_no_password(client, lab, password_sshd, known):
    known.write_text(f"[127.0.0.1]:{password_sshd.port} {public(lab.key)}")
    use(client, known, "no")
    account = lab.account(password="secret", authorized=False)
    assert isinstance(client.outcome(client.endpoint(password_sshd, account, password="secret")), LoginRefused)
    assert any("has changed" in notice for notice in client.notices)


def test_the_endpoint_s_known_hosts_is_strict_whatever_the_config(client, sshd, account, known):
    client.configure("StrictHostKeyChecking no")
    assert "not known" in client.outcome(client.endpoint(sshd, account, known_hosts=str(known))).message


def test_host_certificates_need_ssh(client, lab, account, known):
    authority, key = lab.make_key(), lab.make_key()
    subprocess.run(
        ["ssh-keygen", "-q", "-h", "-s", authority, "-I", "host", "-n", "127.0.0.1", f"{key}.pub"], check=True
    )
    known.write_text(f"@cert-authority * {public(authority)}")
    use(client, known)
    outcome = client.outcome(client.endpoint(lab.sshd(f"HostCertificate {key}-cert.pub", host_keys=[key]), account))
    assert outcome == account.name if client.connection == "ssh" else "host certificates; use -c ssh" in outcome.message
