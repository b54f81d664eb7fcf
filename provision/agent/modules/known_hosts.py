import base64
import fnmatch
import hashlib
import hmac
import os
import re
from typing import Any, List, Mapping, NamedTuple, Optional

from provision.agent import steps
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, PATH, TEXT, Choice, default, optional, required
from provision.agent.module import Module
from provision.agent.modules._shared.files import describe
from provision.agent.steps import Steps
from provision.agent.system.lines import Lines
from provision.agent.view import View

_ENTRY = re.compile(r"\s*(?:(@\S+)\s+)?([^#@\s]\S*)\s+([a-z][\w@.]*-[\w@.-]+)\s+([A-Za-z0-9+/=]+)(?:\s+(.*?))?\s*")


class _Entry(NamedTuple):
    marker: str
    hosts: str
    kind: str
    blob: str
    comment: str

    def names(self, host: str) -> bool:
        """By its name or its hash. A pattern also covers other hosts, so it doesn't count."""
        hashed = re.fullmatch(r"\|1\|([A-Za-z0-9+/]{27}=)\|\S+", self.hosts)
        if hashed:
            return self.hosts == hashed_host(host, base64.b64decode(hashed.group(1)))
        return host == self.hosts.lower() or host in self.hosts.lower().split(",")

    def covers(self, host: str) -> bool:
        patterns = self.hosts.lower().replace("[", "[[]").split(",")
        return self.names(host) or any(fnmatch.fnmatchcase(host, pattern) for pattern in patterns)


def _parse(line: str) -> Optional[_Entry]:
    match = _ENTRY.fullmatch(line)
    return _Entry(*match.groups("")) if match else None


def hashed_host(host: str, salt: bytes) -> str:
    digest = hmac.new(salt, os.fsencode(host), "sha1").digest()
    return "|1|" + "|".join(base64.b64encode(part).decode() for part in (salt, digest))


class KnownHosts(Module):
    """Trust a host's SSH keys, or forget them. A new key replaces the host's old one of the same type.

    Example:
        - known_hosts: {name: git.example.org, key: "{{ lookup('file', 'git.example.org.keys') }}"}
    """

    name = required(TEXT, "The host, or [host]:port.", aliases=("host",))
    key = optional(TEXT, "Lines as ssh-keyscan prints them. With `absent` and no key, all its keys are removed.")
    path = default(PATH, "~/.ssh/known_hosts", "The file. Its folder must exist.")
    hash_host = default(BOOL, False, "Store a hash in place of the host's name.")
    state = default(Choice("absent", "present"), "present", "Whether the keys should be there.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if arguments["state"] == "present" and "key" not in arguments:
            raise BadArgument("No key specified when adding a host")

    def run(self, view: View) -> Steps:
        keys = [self._wanted(line) for line in (self.key or "").splitlines() if line.strip()[:1] not in ("", "#")]
        if self.state == "present" and not keys:
            raise Failure("the key is empty; did ssh-keyscan reach the host?")

        def edit(old: Optional[bytes]) -> Optional[bytes]:
            lines = Lines(old or b"")
            self._edit(lines, keys)
            return None if old is None and not lines else bytes(lines)

        yield steps.Edit(self.path, edit)
        return {**{name: self.values.get(name) for name in self.fields}, **describe(view, self.path, follow=True)}

    def _wanted(self, line: str) -> _Entry:
        entry, host = _parse(line), self.name.lower()
        if entry is None:
            raise Failure("key: expected lines of host, key type and key, as ssh-keyscan prints them")
        if not entry.covers(host):
            raise Failure("Host parameter does not match hashed host field in supplied key")
        if not self.hash_host or entry.hosts.startswith("|"):
            return entry
        # The salt follows from the entry, so that a preview shows the same line that the run writes.
        return entry._replace(hosts=hashed_host(host, hashlib.sha1(os.fsencode(host + entry.blob)).digest()))

    def _edit(self, lines: Lines, keys: List[_Entry]) -> None:
        host = self.name.lower()
        missing = list(dict.fromkeys(keys)) if self.state == "present" else []
        for index in reversed(range(len(lines))):
            found = _parse(os.fsdecode(lines.texts[index]))
            if found is None or not (found.names(host) or any(key.hosts == found.hosts for key in keys)):
                continue
            same_type = [key for key in keys if (key.marker, key.kind) == (found.marker, found.kind)]
            same = [key for key in same_type if key.blob == found.blob]
            if self.state == "absent":
                remove = bool(same) if keys else not found.marker
            else:
                met = [key for key in same if key.hosts == found.hosts or found.hosts.startswith("|")]
                missing = [key for key in missing if key not in met]
                # A host may have several authorities, and a revoked key must stay revoked.
                remove = not met and bool(same if found.marker else same_type)
            if remove:
                lines.replace(index, index + 1, [])
        lines.insert(len(lines), [os.fsencode(" ".join(filter(None, key))) for key in missing])
