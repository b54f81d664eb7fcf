import contextlib
import functools
import os
import socket
import subprocess
import tempfile

import pytest

from provision.transport.kept import kept_logins
from tests.lab import Sshd
from tests.support.login_client import MENU, LoginClient
from tests.support.needs import need_current_openssh
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def no_outside_helpers(monkeypatch):
    for name in ("SSH_AUTH_SOCK", "SSH_ASKPASS", "SSH_ASKPASS_REQUIRE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def own_login_folder(monkeypatch):
    """For a test that counts or ends kept logins."""
    with tempfile.TemporaryDirectory(dir="/tmp") as runtime:
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        yield
        for login in kept_logins():
            login.end("ssh")


def pytest_generate_tests(metafunc):
    if "lab" in metafunc.fixturenames or "own_lab" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("openssh")
        metafunc.parametrize("openssh", only.args if only else ["system", "current"], indirect=True)


@pytest.fixture(autouse=True)
def openssh(request, monkeypatch):
    """Which client and server a test gets."""
    which = getattr(request, "param", "system")
    if which == "current":
        programs = need_current_openssh()
        monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setattr(Sshd, "program", f"{programs}/sshd")
    return which


@pytest.fixture(scope="session")
def shared_sshd(lab):
    """One test's refusals must not count against the next."""
    return functools.cache(lambda openssh: lab.sshd("PerSourcePenalties no" if openssh == "current" else ""))


@pytest.fixture
def sshd(shared_sshd, openssh):
    return shared_sshd(openssh)


@pytest.fixture(params=["ssh", "fabric"])
def connection(request):
    return request.param


@pytest.fixture
def client(lab, tmp_path, connection):
    made = LoginClient(lab, tmp_path, connection)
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


@pytest.fixture(scope="session")
def menu_sshd(lab):
    """The same, with a banner that says what to type."""
    (lab.root / "menu").write_text(MENU)
    methods = "AuthenticationMethods publickey,keyboard-interactive"
    return lab.sshd(f"Banner {lab.root}/menu\nKbdInteractiveAuthentication yes\n{methods}")


@pytest.fixture
def add_to_agent(lab, monkeypatch):
    path = lab.folder() / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as agent:
        wait_until(path.exists)
        monkeypatch.setenv("SSH_AUTH_SOCK", str(path))
        yield lambda *keys: subprocess.run(["ssh-add", "-q", *keys], check=True)
        agent.terminate()
