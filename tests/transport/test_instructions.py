"""What a server says during a login, such as a second factor's menu or where to sign in."""

import contextlib
import threading

import paramiko
import pytest

from provision.errors import LoginRefused
from provision.transport import attempt
from tests.support.login_client import MENU, public
from tests.support.waiting import wait_until

QUOTED = [f"gateway: {line}".rstrip() for line in MENU.splitlines()]


class Gateway(paramiko.ServerInterface):
    """sshd puts PAM's messages into the prompt. Gateways send them as the instruction. This one lets nobody in."""

    def __init__(self, prompts, wait):
        self._prompts, self._wait = prompts, wait

    def get_allowed_auths(self, username):
        return "keyboard-interactive"

    def check_auth_interactive(self, username, submethods):
        return paramiko.InteractiveQuery("", MENU, *self._prompts)

    def check_auth_interactive_response(self, responses):
        self._wait()
        return paramiko.AUTH_FAILED


@pytest.fixture
def gateway(client, lab, account, idle_port):
    def start(prompts, wait=lambda: None):
        listener = idle_port(True)

        def serve():
            transport = client.closing.enter_context(paramiko.Transport(listener.accept()[0]))
            transport.add_server_key(paramiko.Ed25519Key(filename=str(lab.host_key)))
            with contextlib.suppress(paramiko.SSHException, EOFError):
                transport.start_server(server=Gateway(prompts, wait))

        threading.Thread(target=serve, daemon=True).start()
        (client.folder / "known").write_text(f"* {public(lab.host_key)}")
        client.configure(f"Host gateway\n  HostName 127.0.0.1\n  Port {listener.getsockname()[1]}")
        client.answer_with("1")
        return client.endpoint("gateway", account, known_hosts=str(client.folder / "known"))

    return start


def test_an_instruction_comes_before_its_prompt(client, gateway):
    assert isinstance(client.outcome(gateway([("Passcode: ", False)])), LoginRefused)
    [(prompt, _)] = client.asked
    assert prompt.startswith(MENU) and prompt.endswith("Passcode: ") and prompt.count("\n") == MENU.count("\n")


def test_an_instruction_without_a_prompt_is_shown_while_the_server_waits(client, gateway, monkeypatch):
    monkeypatch.setattr(attempt, "QUIET_SECONDS", 0.1)
    seen = []
    client.outcome(gateway([], lambda: seen.append(wait_until(lambda: client.notices[: len(QUOTED)] == QUOTED))))
    assert seen and not client.asked


@pytest.mark.parametrize("is_jump_host", [False, True])
def test_a_banner_comes_before_the_prompt(client, lab, menu_sshd, sshd, is_jump_host):
    account = lab.account(password="123456")
    client.answer_with("123456")
    jump = f"{account.name}@{menu_sshd.alias}" if is_jump_host else None
    assert client.outcome(client.endpoint(sshd if jump else menu_sshd, account, jump=jump)) == account.name
    [(prompt, _)] = client.asked
    assert prompt.startswith(MENU) and prompt.count("\n") == MENU.count("\n")


def test_a_banner_is_shown_once_and_harmless_if_logins_fail_and_not_if_they_work(client, lab, account, monkeypatch):
    monkeypatch.setattr(attempt, "QUIET_SECONDS", 600)
    (client.folder / "banner").write_text("Renew your key\x1b[2J at the portal")
    sshd = lab.sshd(f"Banner {client.folder}/banner")
    assert client.outcome(client.endpoint(sshd, account)) == account.name
    assert client.notices == []
    client.all_at_once([client.endpoint(sshd, lab.account(authorized=False)) for _ in range(2)])
    [notice] = client.notices
    assert notice.startswith(f"{sshd.alias}: Renew your key") and notice.endswith("portal") and "\x1b" not in notice
