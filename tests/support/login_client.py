"""An operator's desk: a connector, an ssh config of its own, and a record of what was asked and noticed."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from provision.agent.modules.shell import Shell
from provision.agent.protocol import Operation, Settings
from provision.errors import ProvisionError
from provision.transport.connector import Connector
from provision.transport.endpoint import Endpoint
from provision.transport.session import OfferedFiles, Session
from tests.support.waiting import wait_until

MENU = "Choose a second factor:\n\n 1. Push to a phone\n 2. Sign in at https://sso.example.org/?code=4%20X\n"


class LoginClient:
    def __init__(self, lab, folder, connection):
        self.lab, self.folder, self.connection = lab, folder, connection
        self.config = folder / "config"
        self.asked, self.notices = [], []
        self.closing = contextlib.ExitStack()
        self.configure("")
        self.answer_with(None)

    def configure(self, text, identity=None):
        """Lines that win over the lab's. With `identity`, that key replaces the lab's."""
        self._text, self._identity = text, identity

    def answer_with(self, answer):
        """Start afresh with a function of the prompt, a fixed answer, or None for no terminal."""

        def ask(prompt, echo):
            self.asked.append((prompt, echo))
            return answer(prompt) if callable(answer) else answer

        self.connector = Connector(None if answer is None else ask, self.notices.append)
        self.closing.callback(self.connector.close)

    def endpoint(self, hosts, account, **fields):
        theirs = self.lab.ssh_config.read_text()
        theirs = theirs.replace(f"IdentityFile {self.lab.key}\n", f"IdentityFile {self._identity or self.lab.key}\n")
        self.config.write_text(f"{self._text}\nHost *\n{theirs}")
        names = tuple(getattr(host, "alias", host) for host in (hosts if isinstance(hosts, list) else [hosts]))
        usual = {"user": account.name, "cluster": "alpha", "connection": self.connection}
        return Endpoint(f"{account.name}@alpha", names, **{**usual, "ssh_config": str(self.config), **fields})

    def log_in(self, hosts, account, settings=None, **fields):
        return self.session(self.connector.open(self.endpoint(hosts, account, **fields)), settings)

    def session(self, pipe, settings=None, **limits):
        session = Session(pipe, settings or Settings(), **limits)
        self.closing.callback(session.close)
        session.greeting()
        return session

    def outcome(self, endpoint):
        """The user that the agent runs as, or the error."""
        try:
            with contextlib.closing(Session(self.connector.open(endpoint), Settings())) as session:
                return session.greeting().user
        except ProvisionError as error:
            assert "\n" not in error.message
            return error

    def all_at_once(self, endpoints):
        with ThreadPoolExecutor(len(endpoints)) as pool:
            return list(pool.map(self.outcome, endpoints))


def shell_operation(command, **fields):
    defaults = {name: field.default for name, field in Shell.fields.items() if field.default is not None}
    return Operation("provision.agent.modules.shell:Shell", {**defaults, "cmd": command}, **fields)


def shell(session, command):
    [reply] = session.run([shell_operation(command)], OfferedFiles(), lambda text: None)
    assert not reply.result["failed"], reply.result
    return reply.result["stdout"]


def pid_in(path):
    return int(wait_until(lambda: path.exists() and path.read_text().strip()))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


def sshd_above(pid):
    """The sshd process that serves the session which `pid` runs in."""
    while not os.path.basename(os.readlink(f"/proc/{pid}/exe")).startswith("sshd"):
        pid = parent_of(pid)
    return pid


def public(key):
    return Path(f"{key}.pub").read_text()
