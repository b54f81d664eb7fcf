"""Authenticates a paramiko connection. Its own strategies echo secrets, and stop at a partial success."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator, Sequence

import paramiko

from provision.errors import LoginRefused
from provision.transport.attempt import Attempt, Phase
from provision.transport.keys import KeyRing, SigningKey
from provision.transport.ssh_config import SshSettings, expand

_METHODS = "publickey,keyboard-interactive,password"
_SWITCHES = {
    "publickey": "pubkeyauthentication",
    "keyboard-interactive": "kbdinteractiveauthentication",
    "password": "passwordauthentication",
}


class Credentials:
    """What paramiko calls an auth strategy."""

    def __init__(self, attempt: Attempt, config: SshSettings, ring: KeyRing, is_target: bool) -> None:
        self._attempt, self._config, self._ring, self._is_target = attempt, config, ring, is_target
        self._user = config.get("user")
        self._who = f"{self._user}@{config.get('hostname')}"
        self._files = [expand(path, config) for path in config.all("identityfile")]
        self._offered: Sequence[str] = ()
        self._has_partial_success = False
        self._has_answered = False
        self._raised: BaseException | None = None
        self.may_send_secrets = True
        self.has_begun = False

    def authenticate(self, transport: paramiko.Transport) -> None:
        self.has_begun = True
        if self._is_target:
            self._attempt.reach(Phase.AUTHENTICATING)
        self._try(transport, lambda: transport.auth_none(self._user))
        keys, used = self._keys(), set[str]()
        while not transport.is_authenticated():
            method = next((name for name in self._methods() if name in self._offered and name not in used), None)
            if method is None:
                raise self._refused()
            if method == "publickey" and (key := next(keys, None)) is not None:
                self._try(transport, functools.partial(transport.auth_publickey, self._user, key))
                continue
            used.add(method)
            self._has_answered, is_right = False, True
            if method == "password":
                password = self._answer(f"{self._who}'s password: ", False)
                is_right = self._try(
                    transport, functools.partial(transport.auth_password, self._user, password, None, False)
                )
            elif method == "keyboard-interactive":
                is_right = self._try(transport, lambda: transport.auth_interactive(self._user, self._converse))
            if self._has_answered and not is_right:
                raise self._attempt.refused(self._who, ",".join(self._offered), "the password or code was wrong")

    def _methods(self) -> list[str]:
        has_answers = self._attempt.operator.is_present and not self._config.is_on("batchmode")
        may_answer = self.may_send_secrets and (has_answers or self._has_password())
        return [
            name
            for name in self._config.get("preferredauthentications", _METHODS).split(",")
            if name in _SWITCHES and self._config.is_on(_SWITCHES[name], True) and (may_answer or name == "publickey")
        ]

    def _has_password(self) -> bool:
        return self._is_target and self._attempt.endpoint.password is not None

    def _keys(self) -> Iterator[SigningKey]:
        config, seen = self._config, set[bytes]()
        agent = config.get("identityagent", "SSH_AUTH_SOCK")
        if agent == "SSH_AUTH_SOCK" or agent.startswith("$"):
            agent = os.environ.get(agent.removeprefix("$"), "")
        certificates = [expand(path, config) for path in config.all("certificatefile")]
        agent = "" if agent == "none" else os.path.expanduser(agent)
        for offer in self._ring.offers(self._attempt, self._files, certificates, agent, config.is_on("identitiesonly")):
            if offer is None and self._has_password() and set(self._offered) & {"password", "keyboard-interactive"}:
                return
            if offer is not None and offer.blob not in seen:
                seen.add(offer.blob)
                yield offer

    def _try(self, transport: paramiko.Transport, method: Callable[[], Sequence[str]]) -> bool:
        try:
            self._offered, self._has_partial_success = method(), True
            return True
        except paramiko.BadAuthenticationType as error:
            self._offered = error.allowed_types
        except (paramiko.SSHException, EOFError, OSError):
            if self._raised:
                raise self._raised from None
            if not transport.is_active():
                raise self._hung_up(transport) from None
        return False

    def _hung_up(self, transport: paramiko.Transport) -> LoginRefused:
        reason = getattr(transport, "farewell", "") or "it gave no reason"
        is_too_many = "Too many authentication failures" in reason
        return self._attempt.too_many_keys() if is_too_many else self._attempt.cut_off(reason)

    def _answer(self, prompt: str, echo: bool) -> str:
        self._has_answered = True
        return self._attempt.answer(prompt, echo, self._is_target)

    def _converse(self, title: str, instructions: str, prompts: list[tuple[str, bool]]) -> list[str]:
        self._attempt.add_server_text(
            "".join(f"{text}\n" for text in (title, instructions) if text), is_instruction=True
        )
        try:
            return [self._answer(f"({self._who}) {prompt}", echo) for prompt, echo in prompts]
        except BaseException as error:  # this is paramiko's thread
            self._raised = error
            raise paramiko.SSHException("no answer") from None

    def _refused(self) -> LoginRefused:
        notes = [
            f"the key {path} can't be used: {why}" for path in self._files if (why := self._ring.problems.get(path))
        ]
        if "gssapi-with-mic" in self._offered and self._config.is_on("gssapiauthentication"):
            notes.append("the fabric transport has no Kerberos; if you log in with Kerberos, use -c ssh")
        if not self._attempt.operator.is_present and set(self._offered) & {"password", "keyboard-interactive"}:
            what = "a second factor" if self._has_partial_success else "a password"
            notes.append(f"to give it {what}, run from a terminal")
        return self._attempt.refused(self._who, ",".join(self._offered), "; ".join(notes))
