"""Reads OpenSSH's log. Its exit status is 255 for everything, so only the log tells how far a login got."""

from __future__ import annotations

import re

from provision.errors import Unreachable
from provision.transport.attempt import Attempt, Phase
from provision.transport.penalties import BLOCK_NOTICE
from provision.transport.prompts import one_line
from provision.transport.ssh_config import bad_config

_CHATTER = re.compile(
    rb"(debug\d: |^Authenticated (to|using|with) |^Transferred: |^Bytes per second: |^OpenSSH_"
    # From OpenSSH 10.1, on each login to a server without post-quantum key exchange. It is never why one fails.
    rb"|^\*\* (WARNING: connection is not using|This session may be vulnerable|The server may need to be)).*",
    re.S,
)
_ADDED = "Warning: Permanently added"
# A passphrase, or a touch of a hardware key.
_PERSON_NEEDED = re.compile(r"debug1: (read_passphrase|Server accepts key: .* \S+-SK(-CERT)? SHA256:)")
_SOCKET_TAKEN = re.compile(rb"ControlSocket .* already exists")
# Messages of ssh that we replace with our own.
_OWN_WORDS = re.compile(
    rf"{_ADDED}|(.*: )?Permission denied[ ,]|Load key |Received disconnect |Disconnected from |Connection closed by "
)


class SshLog:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.has_answered = False  # we answered a server's prompt, and don't know the outcome yet
        self.rejected_methods = ""  # the methods still on offer after an answer was wrong
        self.passphrases: dict[str, str] = {}  # given in this login, by prompt
        self.is_authenticated = False  # by this ssh itself, and not by a ControlMaster
        self.is_connecting = False  # by itself, and not through a ControlMaster
        self._has_partial_success = self._is_in_chatter = False

    def take(self, line: bytes) -> bytes:
        """Note what one line says, and return the part of it that a person should see."""
        whole = line.rstrip(b"\r") + b"\n"
        shown = _CHATTER.sub(b"", whole)
        if _SOCKET_TAKEN.match(line):
            self._attempt.found_socket_taken = True
        if self._attempt.phase < Phase.AUTHENTICATED:
            is_chatter, text = shown != whole, shown.decode("utf-8", "replace")
            # Between the greeting and the login, ssh prints only messages about keys.
            if text and not (self._is_in_chatter or self._attempt.phase is Phase.GREETED or _OWN_WORDS.match(text)):
                self._attempt.add_server_text(text, is_instruction=self._attempt.method == "keyboard-interactive")
            # ssh ends each message with CR LF, and some of Kerberos's run over several lines.
            self._is_in_chatter = (is_chatter or self._is_in_chatter) and not line.endswith(b"\r")
            # A banner without a last line end has ssh's next message behind it.
            self._note((whole[len(shown) :] or whole).decode("utf-8", "replace").strip())
        return shown

    def _note(self, line: str) -> None:
        attempt = self._attempt
        if line.startswith(("debug1: Connecting to ", "debug1: Executing proxy ")):
            self.is_connecting = True
        elif line.startswith("debug1: Remote protocol version"):
            attempt.server_version = line.partition("software version ")[2]
            attempt.reach(Phase.GREETED)
        elif line.startswith("debug1: kex_exchange_identification: banner line") and line.endswith(BLOCK_NOTICE):
            attempt.got_block_notice = True
        elif line.startswith("debug1: SSH2_MSG_SERVICE_ACCEPT"):
            attempt.reach(Phase.AUTHENTICATING)
        elif line.startswith("debug1: Next authentication method: "):
            attempt.method = line.split()[-1]
            # With the user's own askpass, or a push message, we see no prompt.
            is_typed = attempt.method in ("password", "keyboard-interactive")
            attempt.needed_person |= is_typed and attempt.endpoint.password is None
        elif _PERSON_NEEDED.match(line):
            attempt.needed_person = True
        elif line.startswith("Authenticated ") and "partial success" in line:
            self._has_partial_success, self.has_answered = True, False
        elif line.startswith("debug1: Authentications that can continue: "):
            attempt.reach(Phase.AUTHENTICATING)
            self.rejected_methods = line.split()[-1] if self.has_answered else self.rejected_methods
        elif line.startswith("Authenticated to ") and attempt.phase is Phase.AUTHENTICATING:
            self.is_authenticated, attempt.method = True, attempt.method or "none"
            attempt.reach(Phase.AUTHENTICATED)
        elif line.startswith("debug1: mux_client_request_session: master session id"):
            attempt.reach(Phase.AUTHENTICATED)
        elif line.startswith(_ADDED):
            attempt.operator.notify_once(line.removeprefix("Warning: "))
        elif "REMOTE HOST IDENTIFICATION HAS CHANGED" in line:
            attempt.operator.notify_once(f"the host key of {attempt.host} has changed")

    def failure(self, printed: str, is_batch: bool) -> Unreachable:
        """Why ssh ended before it logged in. A jump host's ssh writes to the same stream."""
        attempt = self._attempt
        last = next(reversed(printed.strip().splitlines()), "ssh printed nothing")
        if found := re.search(r"^(?:(\S+): )?Permission denied \((.*)\)", printed, re.M):
            return attempt.refused(found[1] or attempt.host, found[2], self._refusal_note(printed, is_batch))
        if "Too many authentication failures" in printed:
            return attempt.too_many_keys()
        if "REVOKED HOST KEY" in printed or "revoked by file" in printed:
            return attempt.revoked_host_key(attempt.host)
        if "Host key verification failed" in printed:
            name = re.search(r"[Hh]ost key (?:is known )?for (\S+) (?:has changed|and you)", printed)
            if found := re.search(r"^Offending \S+ key in (.*)", printed, re.M):
                return attempt.changed_host_key(name[1] if name else attempt.host, found[1])
            return attempt.unknown_host_key(name[1] if name else attempt.host)
        if attempt.phase is Phase.AUTHENTICATING:
            return attempt.cut_off(last)
        if found := re.search(r"Could not resolve hostname (\S+):", printed):
            return attempt.unknown_name(found[1])
        if found := re.search(r"^Unable to negotiate.*", printed, re.M):
            return Unreachable(f"{one_line(found[0])}; allow one of those for this host in your ssh config")
        if re.search(r"line \d+: |Bad owner or permissions|Can't open user config|^usage: ssh|^Bad ", printed, re.M):
            return bad_config(printed)
        if "Connection refused" in printed:
            return attempt.not_listening()
        if "timed out" in printed:
            return attempt.timed_out()
        hang_up = r"^((kex|ssh)_exchange_identification|banner exchange|Connection (closed|reset)|ssh_dispatch_run).*"
        others = re.sub(hang_up, "", printed, flags=re.M).strip()
        # A proxy that fails also looks like a server that hung up, but it says why. So may a jump host's banner.
        blames_proxy = others and "UNKNOWN" in printed and ("open failed" in others or not attempt.follows_success)
        if re.search(hang_up, printed, re.M) and not blames_proxy:
            return attempt.dropped(others)
        return attempt.no_route(others or last)

    def _refusal_note(self, printed: str, is_batch: bool) -> str:
        if found := re.search(r'^Load key "(.*)": (.*)', printed, re.M):
            return f"the key {one_line(found[1])} can't be used: {one_line(found[2])}"
        if self.passphrases and not self._has_partial_success:  # ssh asks only for a key that the server has accepted
            return "your key can't be used without its right passphrase"
        if is_batch and self._has_partial_success:
            return "it wants a second factor, so run from a terminal, or open an ssh ControlMaster first"
        if is_batch:
            return "check the user name and key (a passphrase or password needs a terminal, or ssh-agent)"
        return ""
