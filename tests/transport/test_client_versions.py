"""OpenSSH clients that are much older or newer than the server."""

import os
import re
import shutil
import subprocess

import pytest

# What each release doesn't know, by OpenSSH's release notes.
LACKS = {"8.0": "sessiontype stdinnull forkafterauthentication"}
LACKS["7.4"] = f"{LACKS['8.0']} remotecommand"
LACKS["6.6"] = f"{LACKS['7.4']} proxyjump identityagent updatehostkeys -g"
STAND_IN = """#!/bin/sh
for word; do
    name=$(printf %s "${{word%%=*}}" | tr A-Z a-z)
    case " {lacks} " in *" $name "*)
        [ "$name" = -g ] && echo "unknown option -- G" >&2 && exit 255
        echo "command-line: line 0: Bad configuration option: $name" >&2; exit 255
    esac
done
exec env -u SSH_ASKPASS_REQUIRE {real} "$@"
"""


@pytest.fixture
def use_ssh(client, monkeypatch):
    def use(version, answer=None):
        (client.folder / "ssh").write_text(STAND_IN.format(lacks=LACKS[version], real=shutil.which("ssh")))
        (client.folder / "ssh").chmod(0o700)
        monkeypatch.setenv("PATH", f"{client.folder}:{os.environ['PATH']}")
        monkeypatch.delenv("DISPLAY", raising=False)
        client.answer_with(answer)

    return use


@pytest.mark.openssh("system")
@pytest.mark.parametrize("connection", ["ssh"])
@pytest.mark.parametrize("version", LACKS)
def test_an_old_ssh_logs_in_and_asks(client, lab, two_factor_sshd, use_ssh, version):
    use_ssh(version, "123456")
    client.configure("" if "remotecommand" in LACKS[version] else "RemoteCommand tmux attach")
    account = lab.account(password="123456")
    assert client.outcome(client.endpoint(two_factor_sshd, account)) == account.name


@pytest.mark.openssh("system")
def test_what_an_old_ssh_can_not_do_names_the_version(client, sshd, account, use_ssh):
    use_ssh("6.6")
    message = client.outcome(client.endpoint(sshd, account, jump=sshd.alias)).message
    needed = (
        "ProxyJump, which came with OpenSSH 7.3" if client.connection == "ssh" else "-G, which came with OpenSSH 6.8"
    )
    assert needed in message and "your ssh config" not in message


@pytest.mark.openssh("current")
@pytest.mark.parametrize("connection", ["ssh"])
def test_a_new_ssh_s_warning_about_an_old_server_is_not_given_as_a_cause(client, lab, account):
    sshd = lab.sshd("KexAlgorithms curve25519-sha256")
    account.write(".bashrc", "exit\n")
    endpoint = client.endpoint(sshd, account)
    client.config.write_text(re.sub("KexAlgorithms.*", "", client.config.read_text()))
    plain = ["ssh", "-F", client.config, "-l", account.name, sshd.alias, "true"]
    assert b"post-quantum" in subprocess.run(plain, stdin=subprocess.DEVNULL, capture_output=True).stderr
    message = client.outcome(endpoint).message
    assert "the login shell ended" in message and "**" not in message
