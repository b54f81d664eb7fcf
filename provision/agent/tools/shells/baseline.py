"""What logins had before a change, in a form that a playbook can pass on, and what they lack afterwards."""

import binascii
import hashlib
import json
import os
import re
import zlib
from typing import Container, Dict, List, NamedTuple, Optional

from provision.agent.failure import Failure
from provision.agent.tools.shells.state import ShellState

# These describe one process or one terminal, or are set by us or for the trial.
_VOLATILE = re.compile(r"(_|SHLVL|OLDPWD|SSH_TTY|GPG_TTY|GROUP|HISTCONTROL|HISTFILE|_*(PROVISION|provision)_\w*)\Z")
_NEW_USER_MENU = "zsh-newuser-install"  # zsh has this function until there is a start-up file
_KINDS = ("variable", "function", "alias", "tool", "setting")


class Definition(NamedTuple):
    kind: str
    name: str


class LoginDigest(NamedTuple):
    """One kind of login. Values may be secrets, so only short digests of their parts leave the target."""

    fault: Optional[str]
    shell: str
    digests: Dict[str, Dict[str, List[str]]]

    @classmethod
    def of(cls, state: ShellState, ours: Container[str]) -> "LoginDigest":
        digests = {
            kind: {
                name: _digests(kind, value)
                for name, value in state.all(kind).items()
                if name not in ours and name != _NEW_USER_MENU and not _VOLATILE.match(name)
            }
            for kind in _KINDS
        }
        return cls(state.fault, state.shell, digests)

    def missing(self, now: ShellState) -> List[Definition]:
        return [item for item in self._definitions() if item.name not in now.all(item.kind) and item.kind != "setting"]

    def changed(self, now: ShellState) -> List[Definition]:
        """A list such as PATH may grow, and so may a prompt, as by an env's name."""
        return [item for item in self._definitions() if item.name in now.all(item.kind) and not self.kept(item, now)]

    def kept(self, item: Definition, now: ShellState) -> bool:
        before = self.digests[item.kind].get(item.name)
        return before is not None and set(before) <= set(_digests(item.kind, now.all(item.kind)[item.name]))

    def _definitions(self) -> List[Definition]:
        return [Definition(kind, name) for kind in _KINDS for name in sorted(self.digests[kind])]


class Baseline(NamedTuple):
    logins: Dict[str, LoginDigest]
    is_upgrade: bool  # set up by a version whose terminals skipped the login files, so differences are expected

    def packed(self) -> str:
        return binascii.b2a_base64(zlib.compress(json.dumps(self).encode())).decode().strip()

    @classmethod
    def unpacked(cls, text: str) -> "Baseline":
        try:
            logins, is_upgrade = json.loads(zlib.decompress(binascii.a2b_base64(text)).decode())
            return cls({kind: LoginDigest(*fields) for kind, fields in logins.items()}, is_upgrade)
        except (ValueError, TypeError, AttributeError, zlib.error):
            raise Failure("before: this is not the `fresh_login.baseline` that login_facts gave") from None


def _digests(kind: str, value: str) -> List[str]:
    parts = value.split(":") if kind == "variable" else value.split() if kind == "setting" else [value]
    return [hashlib.sha256(os.fsencode(part)).hexdigest()[:4] for part in parts if part]
