"""One try at logging in to one host: how far it has got, and the errors that both SSH transports share."""

from __future__ import annotations

import contextlib
import enum
import re
import threading
import time
from collections.abc import Callable, Iterator

from provision.errors import LoginRefused, Unreachable
from provision.transport.endpoint import Endpoint
from provision.transport.prompts import Operator, one_line

CONNECT_SECONDS = 15.0
AUTHENTICATE_SECONDS = 120.0  # long enough to approve a push message or touch a token
QUIET_SECONDS = 2.0  # a login that is silent this long after a banner may be waiting for the user to act on it
_MAX_SERVER_TEXT = 16384

_ASKS_FOR_PASSWORD = re.compile(r"(?<!one-time )(?<!one time )(?<!new )password[^\n]*:\s*$", re.IGNORECASE)


class Phase(enum.IntEnum):
    CONNECTING = enum.auto()
    GREETED = enum.auto()
    AUTHENTICATING = enum.auto()  # from here on nothing is tried again, on this host or another
    AUTHENTICATED = enum.auto()


class NoAnswer(Unreachable):
    """A host failed before it saw any credentials, so it is safe to try again, or to try another."""

    def __init__(self, message: str, tries: int = 1, is_busy: bool = False, may_be_blocked: bool = False) -> None:
        super().__init__(message)
        self.tries, self.is_busy, self.may_be_blocked = tries, is_busy, may_be_blocked


class StaleLogin(Exception):
    """A kept login was of no use and has been ended, so a new attempt will make a fresh one."""


class Attempt:
    def __init__(self, endpoint: Endpoint, host: str, operator: Operator) -> None:
        self.endpoint, self.host, self.operator = endpoint, host, operator
        self.phase = Phase.CONNECTING
        self.since = time.monotonic()
        self.connect_seconds = endpoint.connect_timeout or CONNECT_SECONDS
        self.on_authenticated: Callable[[], None] = lambda: None
        self.method = ""  # of authentication, under way or done. A session on an open master has none
        self.has_asked = False  # for a password or code
        # For those, a passphrase, a touch, or anything else that the next login would need again.
        self.needed_person = False
        self.was_prompted = False  # for anything at all, such as to accept a host key
        self.lacked_groups: set[str] = set()  # of the account's; a login into a container may never have them
        self.found_socket_taken = False  # ssh could not become the master, since there is one
        self.was_instructed = False  # by keyboard-interactive authentication
        self.got_block_notice = False  # with the notice of an sshd that blocks addresses for a while
        self.server_version = ""
        self.follows_success = False  # another login to its cluster has worked, so the network path works
        self._server_text, self._server_text_at, self._text_lock = "", 0.0, threading.Lock()
        self._is_asking = False
        self._has_sent_password = False

    def reach(self, phase: Phase) -> None:
        if phase > self.phase:
            self.phase, self.since = phase, time.monotonic()
            if phase is Phase.AUTHENTICATED:
                self.on_authenticated()

    def is_overdue(self) -> bool:
        allowed = self.connect_seconds if self.phase < Phase.AUTHENTICATING else AUTHENTICATE_SECONDS
        return not self._is_asking and time.monotonic() - self.since > allowed

    @contextlib.contextmanager
    def clock_stopped(self) -> Iterator[None]:
        was_asking, self._is_asking = self._is_asking, True
        try:
            yield
        finally:
            self.since, self._is_asking = time.monotonic(), was_asking

    def ask(self, prompt: str, echo: bool) -> str | None:
        self.was_prompted = True
        with self.clock_stopped():
            return self.operator.ask(prompt, echo)

    def add_server_text(self, text: str, is_instruction: bool = False) -> None:
        """Keep a server's text. A plain banner is shown only if the login then prompts, waits or is refused."""
        with self._text_lock:
            self.was_instructed |= is_instruction and bool(text.strip())
            self._server_text, self._server_text_at = (self._server_text + text)[-_MAX_SERVER_TEXT:], time.monotonic()

    def _take_server_text(self) -> str:
        with self._text_lock:
            heard, self._server_text = self._server_text.strip("\r\n"), ""
        return f"{heard}\n" if heard.strip() else ""

    def show_server_text(self) -> None:
        if heard := self._take_server_text():
            self.operator.quote_once(self.host, heard)

    def show_if_kept_waiting(self) -> None:
        if self._server_text and not self._is_asking and time.monotonic() - self._server_text_at > QUIET_SECONDS:
            self.needed_person = True
            self.show_server_text()

    def answer(self, prompt: str, echo: bool, is_from_target: bool) -> str:
        """Reply to a server. The inventory's password goes only to the target, never to a jump host, and only once."""
        password = self.endpoint.password
        if (
            password is not None
            and is_from_target
            and not self._has_sent_password
            and _ASKS_FOR_PASSWORD.search(prompt)
        ):
            self._has_sent_password = True
            return password
        self.has_asked = self.needed_person = True
        answer = self.ask((self._take_server_text().expandtabs() if self.operator.is_present else "") + prompt, echo)
        if answer is None:
            raise LoginRefused(
                f"the login to {self.host} asks {one_line(prompt)!r} and there is no terminal to answer on; "
                "run from a terminal, or open an ssh ControlMaster first"
            )
        return answer

    def timed_out(self, printed: str = "") -> Unreachable:
        if self.phase >= Phase.AUTHENTICATING:
            return Unreachable(f"{self.host} stopped responding while checking our login; try `ssh {self.host}`")
        return self.no_greeting(printed)

    def no_greeting(self, printed: str = "") -> NoAnswer:
        return NoAnswer(
            f"{self.host} didn't answer in {self.connect_seconds:g} s{_aside(printed)}; "
            "check the VPN or jump host, or raise ConnectTimeout in your ssh config"
        )

    def not_listening(self) -> NoAnswer:
        return NoAnswer(f"{self.host} refused the connection; check the port, and that its sshd is running", tries=3)

    def unknown_name(self, name: str) -> NoAnswer:
        return NoAnswer(f"can't resolve the name {one_line(name)}; check its spelling, your ssh config and the VPN")

    def no_route(self, detail: str) -> NoAnswer:
        return NoAnswer(f"can't reach {self.host} ({one_line(detail)}); check the network, VPN, jump host or proxy")

    def dropped(self, printed: str = "") -> NoAnswer:
        return NoAnswer(
            f"{self.host} closed the connection before the login began{_aside(printed)}; "
            "it may be overloaded, have banned this address, or not be an SSH server",
            tries=8,
            is_busy=True,
            may_be_blocked=self.got_block_notice,
        )

    def cut_off(self, detail: str) -> LoginRefused:
        return LoginRefused(
            f"{self.host} hung up during the login ({one_line(detail)}); is the account expired or locked?"
        )

    def refused(self, who: str, methods: str, note: str = "") -> LoginRefused:
        remedy = note or "check the user name, and the key or password"
        return LoginRefused(f"{one_line(who)} refused the login (it accepts {one_line(methods)}); {remedy}")

    def too_many_keys(self) -> LoginRefused:
        return LoginRefused(
            f"{self.host} refused the login after too many keys; "
            "name the right one with IdentityFile and `IdentitiesOnly yes` in your ssh config"
        )

    def unknown_host_key(self, name: str) -> Unreachable:
        return Unreachable(
            f"the host key of {one_line(name)} is not known; "
            "log in once with ssh and check its fingerprint, or add it to known_hosts"
        )

    def changed_host_key(self, name: str, where: str) -> Unreachable:
        return Unreachable(
            f"the host key of {one_line(name)} has changed from the one at {one_line(where)}; "
            "someone may be intercepting, so ask the site before removing that line"
        )

    def revoked_host_key(self, name: str) -> Unreachable:
        return Unreachable(f"the host key of {one_line(name)} is revoked; ask the site for its new key")


def _aside(printed: str) -> str:
    """What a proxy said, such as where to sign in."""
    return f" (meanwhile: {one_line(printed)})" if printed.strip() else ""
