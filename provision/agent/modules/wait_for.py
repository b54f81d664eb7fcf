import contextlib
import os
import re
import socket
import struct
import time
from typing import Any, ClassVar, List, Mapping, Optional, Sequence, Set

from provision.agent.apply.actions import StopPreview
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import INT, PATH, TEXT, Choice, ListOf, default, optional
from provision.agent.module import Module
from provision.agent.modules._shared.files import describe
from provision.agent.modules._shared.patterns import REGEX
from provision.agent.protocol import Result
from provision.agent.steps import Sleep, Steps
from provision.agent.view import View

# In the kernel's order, from 1.
_TCP_STATES = ("ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT")
_NO_GROUPS: Result = {"match_groups": [], "match_groupdict": {}}
_MAX_GREETING_BYTES = 1024 * 1024
_MAX_BLOCKED_SECONDS = 60  # beyond this, the controller would assume that the agent is stuck


class WaitFor(Module):
    """Wait for a file, some text in it, or a port.

    Without `path` or `port`, the task only waits. A preview skips the task.

    Example:
        - wait_for: {path: ~/logs/server.log, search_regex: listening, timeout: 600}
        - wait_for: {port: 8888}
    """

    exclusive: ClassVar[Sequence[Sequence[str]]] = [("path", "port")]

    path = optional(PATH, "The file or folder.")
    port = optional(INT, "The TCP port.")
    host = default(TEXT, "127.0.0.1", "The port's machine, as the target reaches it.")
    state = default(
        Choice("absent", "drained", "present", "started", "stopped"),
        "started",
        "Wait until the file or port is there (`started`, `present`), until it is gone (`stopped`, `absent`), or "
        "until the port has no connections (`drained`).",
    )
    search_regex = optional(REGEX, "Also wait until the file, or the data from the port, contains a match.")
    timeout = default(INT, 300, "The seconds after which to fail, `delay` included.")
    delay = default(INT, 0, "The seconds before the first check.")
    sleep = default(INT, 1, "The seconds between checks.")
    connect_timeout = default(INT, 5, "The seconds that one connection may take.")
    exclude_hosts = default(ListOf(TEXT, commas=True), [], "With `drained`, machines whose connections don't count.")
    active_connection_states = default(
        ListOf(Choice(*_TCP_STATES), commas=True), sorted(_TCP_STATES), "With `drained`, the TCP states that count."
    )
    msg = optional(TEXT, "The message if time runs out.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if arguments["state"] in ("stopped", "drained") and "path" in arguments:
            raise BadArgument(f"state={arguments['state']} needs a port; for a file, use absent", "state")
        if isinstance(arguments.get("port"), int) and not 0 < arguments["port"] < 65536:
            raise BadArgument("port: expected 1 to 65535", "port")

    def run(self, view: View) -> Steps:
        started, subject = time.monotonic(), self.path or f"{self.host}:{self.port}"
        self._deadline = started + self.timeout
        yield StopPreview(skip="remote module (wait_for) does not support check mode")
        yield Sleep(self.delay + (0 if self.path or self.port else self.timeout), subject)
        groups = self._poll(view)
        while groups is None:
            left = self._deadline - time.monotonic()
            if left <= 0:
                what = f"search string {os.fsdecode(self.search_regex.pattern)} in " if self.search_regex else ""
                ending = {"absent": " to be absent.", "stopped": " to stop.", "drained": " to drain"}.get(self.state)
                what = what or "file " * bool(self.path)
                message = f"Timeout when waiting for {subject + ending if ending else what + subject}"
                raise Failure(self.msg or message, elapsed=int(time.monotonic() - started))
            yield Sleep(min(max(self.sleep, 0.05), left), subject)
            groups = self._poll(view)
        result = {"state": self.state, "port": self.port, "path": self.path, **groups}
        result.update(search_regex=self.search_regex and os.fsdecode(self.search_regex.pattern))
        return {
            **result,
            "elapsed": int(time.monotonic() - started),
            **(describe(view, self.path) if self.path else {}),
        }

    def _poll(self, view: View) -> Optional[Result]:
        """The match's groups, or None if the wait goes on."""
        wants_gone = self.state in ("absent", "stopped")
        if self.state == "drained" and self.port:
            return None if self._is_in_use(view) else _NO_GROUPS
        if self.path:
            if (view.entry(self.path) is None) != wants_gone:
                return None
            return _NO_GROUPS if wants_gone or not self.search_regex else self._match(view.read(self.path) or b"")
        if not self.port:
            return _NO_GROUPS
        try:
            with socket.create_connection((self.host, self.port), self._capped(self.connect_timeout)) as connection:
                return None if wants_gone else self._read_greeting(connection)
        except (OSError, UnicodeError):
            return _NO_GROUPS if wants_gone else None

    def _capped(self, seconds: float) -> float:
        return max(0.5, min(seconds, self._deadline - time.monotonic(), _MAX_BLOCKED_SECONDS))

    def _read_greeting(self, connection: socket.socket) -> Optional[Result]:
        received, end = b"", time.monotonic() + self._capped(_MAX_BLOCKED_SECONDS)
        while self._match(received) is None and len(received) < _MAX_GREETING_BYTES and time.monotonic() < end:
            connection.settimeout(max(0.01, end - time.monotonic()))
            data = connection.recv(65536)
            if not data:
                break
            received += data
        return self._match(received)

    def _match(self, data: bytes) -> Optional[Result]:
        match = re.search(self.search_regex.pattern if self.search_regex else b"", data, re.MULTILINE)
        if match is None:
            return None
        named = {name: _text(group) for name, group in match.groupdict().items()}
        return {"match_groups": [_text(group) for group in match.groups()], "match_groupdict": named}

    def _is_in_use(self, view: View) -> bool:
        if not view.entry("/proc/net/tcp"):
            raise Failure("state=drained reads /proc/net/tcp, which this system lacks")
        ours, excluded = _addresses([self.host]), _addresses(self.exclude_hosts)
        is_any = any(not address.strip("0") for address in ours)
        states = [_TCP_STATES.index(name) + 1 for name in self.active_connection_states]
        for table in ("tcp", "tcp6"):
            for row in (view.read(f"/proc/net/{table}") or b"").decode().splitlines()[1:]:
                local, port, peer, _, state = row.replace(":", " ").split()[1:6]
                is_ours = int(port, 16) == self.port and (is_any or local in ours)
                if is_ours and int(state, 16) in states and peer not in excluded:
                    return True
        return False


def _text(group: Optional[bytes]) -> Optional[str]:
    return None if group is None else os.fsdecode(group)


def _addresses(hosts: List[str]) -> Set[str]:
    """In the format of /proc/net. An IPv4 address may also show up within an IPv6 one."""
    packed = []
    for host in hosts:
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise Failure(f"can't look up {host}: {error}") from None
        for family, *_, address in found:
            with contextlib.suppress(OSError):
                packed.append(socket.inet_pton(family, str(address[0])))
    packed += [bytes(10) + b"\xff\xff" + address for address in packed if len(address) == 4]
    return {"".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", address)) for address in packed}
