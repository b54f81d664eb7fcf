import contextlib
import socket
import subprocess

import pytest

from tests.transport.desk import Desk, wait_for


@pytest.fixture(autouse=True)
def no_outside_helpers(monkeypatch):
    for name in ("SSH_AUTH_SOCK", "SSH_ASKPASS", "SSH_ASKPASS_REQUIRE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(params=["ssh", "fabric"])
def connection(request):
    return request.param


@pytest.fixture
def desk(lab, tmp_path, connection):
    made = Desk(lab, tmp_path, connection)
    with made.closing:
        yield made


@pytest.fixture
def idle_port():
    """Makes ports of our own: closed ones, or ones that take a connection and then say nothing."""
    with contextlib.ExitStack() as stack:

        def make(is_listening):
            held = stack.enter_context(socket.socket())
            held.bind(("127.0.0.1", 0))
            if is_listening:
                held.listen(64)
            return held

        yield make


@pytest.fixture(scope="session")
def password_sshd(lab):
    return lab.sshd("PasswordAuthentication yes\nKbdInteractiveAuthentication yes")


@pytest.fixture(scope="session")
def two_factor_sshd(lab):
    """PAM's password stands in for the one-time code: on the wire they are the same."""
    return lab.sshd("KbdInteractiveAuthentication yes\nAuthenticationMethods publickey,keyboard-interactive")


@pytest.fixture
def add_to_agent(lab, monkeypatch):
    path = lab.folder() / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as agent:
        wait_for(path.exists)
        monkeypatch.setenv("SSH_AUTH_SOCK", str(path))
        yield lambda *keys: subprocess.run(["ssh-add", "-q", *keys], check=True)
        agent.terminate()
