"""Checks a host key as OpenSSH would. paramiko's reader fails on markers and wildcards, and its writer loses lines."""

from __future__ import annotations

import base64
import binascii
import hashlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from provision.agent.modules.known_hosts import hashed_host
from provision.errors import Unreachable
from provision.transport.attempt import Attempt
from provision.transport.ssh_config import SshSettings


class KnownHostsEntry(NamedTuple):
    marker: str
    kind: str
    key: bytes
    place: str


def _matches(patterns: str, name: str) -> bool:
    if patterns.startswith("|1|"):
        return hashed_host(name, base64.b64decode(patterns.split("|")[2])) == patterns
    hits = [
        pattern
        for pattern in patterns.lower().split(",")
        if pattern.removeprefix("!") == name
        or (
            ("*" in pattern or "?" in pattern)
            and re.fullmatch(re.escape(pattern.removeprefix("!")).replace(r"\*", ".*").replace(r"\?", "."), name)
        )
    ]
    return bool(hits) and not any(pattern.startswith("!") for pattern in hits)


def entries(path: str, name: str) -> Iterator[KnownHostsEntry]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            lines = file.readlines()
    except OSError:
        return
    for number, line in enumerate(lines, 1):
        words = line.split()
        marker = words.pop(0) if words and words[0].startswith("@") else ""
        try:
            if len(words) >= 3 and not words[0].startswith("#") and _matches(words[0], name):
                yield KnownHostsEntry(marker, words[1], base64.b64decode(words[2]), f"{path}:{number}")
        except binascii.Error:
            continue


class HostKeyVerifier:
    """What the user's files say of one host."""

    def __init__(self, config: SshSettings) -> None:
        self._config = config
        host, port, alias = config.get("hostname").lower(), config.get("port"), config.get("hostkeyalias").lower()
        self._bare_name = alias or host
        self._name = self._bare_name if alias or port == "22" else f"[{host}]:{port}"

    def _entries(self, name: str) -> list[KnownHostsEntry]:
        files = self._config.paths("userknownhostsfile") + self._config.paths("globalknownhostsfile")
        return [entry for path in files for entry in entries(path, name)]

    def kinds(self) -> set[str]:
        """The types of key on file. A server has several, and must be asked for one of these."""
        return {entry.kind for entry in self._entries(self._name) or self._entries(self._bare_name) if not entry.marker}

    def verify(self, attempt: Attempt, kind: str, key: bytes) -> bool:
        """Raises unless the login may go on. False: it may, but no secret may be sent."""
        if self._config.unless_none("revokedhostkeys"):
            raise Unreachable("the fabric transport can't check RevokedHostKeys; use -c ssh")
        if (verdict := self._look_up(attempt, key)) is not None:
            return verdict
        policy = self._config.get("stricthostkeychecking", "ask")
        fingerprint = "SHA256:" + base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=")
        with attempt.clock_stopped(), attempt.operator.exclusive():
            if (verdict := self._look_up(attempt, key)) is not None:  # another login may just have added it
                return verdict
            if policy not in ("false", "no", "off", "accept-new"):
                self._explain_what_only_ssh_checks()
                question = (
                    f"The host {self._name} is not known. Its {kind} key has the fingerprint {fingerprint}.\n"
                    "Trust it and continue connecting (yes/no/[fingerprint])? "
                )
                answer = (attempt.ask(question, True) or "").strip() if policy == "ask" else ""
                if answer.lower() != "yes" and answer != fingerprint:
                    raise attempt.unknown_host_key(self._name)
            attempt.operator.notify_once(f"trusting the new host key of {self._name} ({fingerprint})")
            self._append(attempt, kind, key)
        return True

    def _look_up(self, attempt: Attempt, key: bytes) -> bool | None:
        found = self._entries(self._name)
        if self._name != self._bare_name and all(entry.marker for entry in found):
            # A line without the port can confirm a key, but a different key does not count as changed.
            found += [entry for entry in self._entries(self._bare_name) if entry.key == key]
        if any(entry.marker == "@revoked" and entry.key == key for entry in found):
            raise attempt.revoked_host_key(self._name)
        plain = [entry for entry in found if not entry.marker]
        if not plain:
            return None
        if any(entry.key == key for entry in plain):
            return True
        if self._config.get("stricthostkeychecking") not in ("false", "no", "off"):
            raise attempt.changed_host_key(self._name, plain[-1].place)
        attempt.operator.notify_once(f"the host key of {self._name} has changed")
        return False

    def _explain_what_only_ssh_checks(self) -> None:
        for applies, what in (
            (any(entry.marker == "@cert-authority" for entry in self._entries(self._name)), "host certificates"),
            (self._config.unless_none("knownhostscommand"), "KnownHostsCommand"),
        ):
            if applies:
                raise Unreachable(f"the fabric transport can't check the key of {self._name} by {what}; use -c ssh")

    def _append(self, attempt: Attempt, kind: str, key: bytes) -> None:
        name = hashed_host(self._name, os.urandom(20)) if self._config.is_on("hashknownhosts") else self._name
        for path in self._config.paths("userknownhostsfile")[:1]:
            try:
                os.makedirs(os.path.dirname(path) or ".", 0o700, exist_ok=True)
                with open(path, "ab+") as file:
                    file.seek(max(0, file.tell() - 1))
                    gap = b"" if file.read(1) in (b"", b"\n") else b"\n"
                    file.write(gap + f"{name} {kind} ".encode() + base64.b64encode(key) + b"\n")
            except OSError as error:
                attempt.operator.notify_once(f"can't add the host key to {path}: {error.strerror}")
