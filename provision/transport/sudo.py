"""`become` and `via`: a second agent behind sudo."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Callable, Sequence

from provision.errors import AgentError
from provision.transport import bootstrap
from provision.transport.bootstrap import Bootstrap, NoAgent, NoPython
from provision.transport.endpoint import Endpoint
from provision.transport.pipe import Pipe
from provision.transport.prompts import one_line
from provision.transport.relayed import RelayedPipe
from provision.transport.session import Session

_OUR_FLAGS = ("-n", "--non-interactive", "-S", "--stdin", "-H", "--set-home")
_REASONS = (
    (r"password is required", "sudo wants a password to become {user}; add -K, or ask for a NOPASSWD rule"),
    (
        r"not in the sudoers|not allowed to (execute|run sudo)|may not run sudo|afraid I can't",
        "sudoers doesn't let this account run a shell as {user}; ask an administrator, or drop become",
    ),
    (r"must have a tty", "sudo needs a terminal here; ask an administrator to turn off `requiretty` for this account"),
)


class WrongPassword(AgentError):
    pass


class UnknownUser(AgentError):
    pass


class PasswordTrials:
    """Tries a login's sudo password on one target first: a wrong one on many targets would lock the account."""

    def __init__(self) -> None:
        self._locks: dict[object, threading.Lock] = {}
        self._verdicts: dict[object, WrongPassword | None] = {}

    def open(self, endpoint: Endpoint, password: str | None, start: Callable[[], Pipe]) -> Pipe:
        key = endpoint.cluster or endpoint.hosts, endpoint.user, password
        with self._locks.setdefault(key, threading.Lock()):
            if password is not None and key not in self._verdicts:
                try:
                    pipe = start()
                except WrongPassword as error:
                    self._verdicts[key] = error
                    raise
                self._verdicts[key] = None
                return pipe
        if wrong := self._verdicts.get(key):
            raise WrongPassword(wrong.message)
        return start()


def open_sudo(
    outer: Session,
    user: str,
    password: str | None,
    python: str | None,
    flags: Sequence[str] = (),
    program: Sequence[str] = ("sudo",),
) -> Pipe:
    """A pipe whose agent runs as `user`. Finish and close it before `outer`, and never use both at once."""
    if password is not None and re.search(r"[\r\n\0]", password):
        raise AgentError("a sudo password can't contain a line break; check where become_password comes from")
    starter, nonce = Bootstrap(python), os.urandom(4).hex()
    prompt, inside = f"[provision-{nonce}]", f"in-{nonce}"
    asking = ["-n"] if password is None else ["-S", "-p", prompt]
    # The real command follows on stdin: `sudo -i` would mangle it, and sudo's log needn't hold it.
    shell = ["/bin/sh", "-c", f"cd || cd /; unset LANGUAGE; echo {inside}; exec /bin/sh"]
    argv = [*program, "-H", *asking, *(flag for flag in flags if flag not in _OUR_FLAGS), "-u", user, "--", *shell]
    pipe = RelayedPipe(outer, argv, {"LANGUAGE": "C"})  # we parse its error messages
    try:
        _get_in(pipe, program[0], user, password, prompt, inside.encode())
        pipe.send(starter.command.encode() + b"\n", bootstrap.START_SECONDS)
        starter.start(pipe)
    except (NoAgent, NoPython, OSError) as error:
        pipe.close()
        raise AgentError(f"as {user}: {error}") from None
    except BaseException:
        pipe.close()
        raise
    return pipe


def _get_in(pipe: RelayedPipe, program: str, user: str, password: str | None, prompt: str, inside: bytes) -> None:
    printed, has_answered, deadline = b"", False, time.monotonic() + bootstrap.START_SECONDS
    while inside not in printed:
        data = pipe.receive(0.02)
        printed = printed[-4096:] + (data or b"")
        prompts = pipe.stderr().count(prompt)
        said = pipe.stderr().replace(prompt, "")
        if prompts > 1 or re.search("Sorry, try again|incorrect password", said):
            raise WrongPassword(
                "sudo rejected the password; it needs the password of the account that logs in"
                if re.search("try again|incorrect password", said)
                else "sudo asks for more than a password; ask for a NOPASSWD rule"
            )
        if data == b"":
            raise _failure(pipe, program, user, said, password)
        if time.monotonic() > deadline:
            raise AgentError(f"sudo hangs on becoming {user}; try `sudo -u {user} true` on the target")
        # Only when asked: otherwise the password would be input for the shell.
        if prompts and not has_answered:
            has_answered = True
            pipe.send(os.fsencode(password or "") + b"\n", bootstrap.START_SECONDS)


def _failure(pipe: RelayedPipe, program: str, user: str, said: str, password: str | None) -> AgentError:
    if pipe.failure:
        return AgentError(
            f"can't run {program} on the target ({one_line(pipe.failure)}); drop become, or log in as {user}"
        )
    if re.search("unknown user|user .* not found", said):
        return UnknownUser(f"sudo knows no user {user}; check become_user or the account's name")
    for pattern, message in _REASONS:
        if re.search(pattern, said):
            return AgentError(message.format(user=user))
    shown = one_line((said.replace(password, "***") if password else said).split("usage:")[0]) or "it printed nothing"
    return AgentError(f"sudo failed to become {user} ({shown}); try `sudo -u {user} true` on the target")
