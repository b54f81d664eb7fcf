"""The variables that only a login shell sets."""

import os
import pwd
from typing import Dict, Optional

from provision.agent.failure import Failure
from provision.agent.system.heartbeat import Heartbeat, TimedOut
from provision.agent.system.stray_processes import StrayProcesses

LOGIN_SECONDS = 30

_OF_THAT_SHELL = ("_", "SHLVL", "PWD", "OLDPWD", "PROVISION_PYTHON", "PROVISION_CODE")
# The marker is built in pieces, since this code is itself among the variables that it prints.
_DUMP = "import os;m=b'@@'+b'MARK@@';os.write(1,m+b'\\0'.join(k+b'='+v for k,v in os.environb.items())+m)"


def login_shell(environment: Dict[str, str]) -> str:
    try:
        return environment.get("SHELL") or pwd.getpwuid(os.geteuid()).pw_shell or "/bin/sh"
    except KeyError:
        return "/bin/sh"


def other_account_home(environment: Dict[str, str]) -> Optional[str]:
    """The home in which sshd starts the account's shell, if $HOME is another folder."""
    try:
        account = pwd.getpwuid(os.geteuid())
    except KeyError:
        return None
    is_login = "SSH_CONNECTION" in environment and environment.get("USER") == account.pw_name
    is_other = is_login and os.path.realpath(account.pw_dir) != os.path.realpath(environment["HOME"])
    return account.pw_dir if is_other else None


def login_environment(
    environment: Dict[str, str], python: str, heartbeat: Heartbeat, strays: Optional[StrayProcesses] = None
) -> Dict[str, str]:
    """Tasks may need what the login starts, such as an ssh-agent, so ending the `strays` is up to the caller."""
    from provision.agent.system.process import run_process

    shell, mark = login_shell(environment), os.urandom(8).hex()
    # One line that bash, zsh, tcsh and fish all read alike: anything needing quotes goes in variables.
    command = """exec /bin/sh -c 'exec "$PROVISION_PYTHON" -I -S -c "$PROVISION_CODE"'"""
    ours = {**environment, "PROVISION_PYTHON": python, "PROVISION_CODE": _DUMP.replace("MARK", mark)}
    # csh takes -l only as its sole flag, and so reads the command from stdin. So does the new shell of a profile
    # that runs `exec zsh` or `newgrp`. The empty lines answer a profile that reads.
    argv = [shell, "-l"] if shell.endswith("csh") else [shell, "-l", "-c", command]
    stdin, latest = b"\n\n\n" + command.encode() + b"\n", [""]
    heartbeat.allow(LOGIN_SECONDS)
    try:
        with (strays or StrayProcesses()).tagging():
            ran = run_process(argv, environment.get("HOME", "/"), ours, stdin, heartbeat, latest.append)
    except (Failure, TimedOut):
        raise _failure(shell, f"took over {LOGIN_SECONDS} s", latest[-1]) from None
    finally:
        heartbeat.allow(0)
    parts = ran.stdout.split(f"@@{mark}@@".encode())
    if len(parts) != 3:
        raise _failure(shell, "ended without running our command", os.fsdecode(ran.stdout + ran.stderr))
    pairs = (os.fsdecode(pair).partition("=") for pair in parts[1].split(b"\0"))
    return {name: value for name, _, value in pairs if name not in _OF_THAT_SHELL}


def _failure(shell: str, what: str, printed: str) -> Failure:
    shown = " ".join(printed.split())[-300:] or "nothing"
    return Failure(f"login_env: `{shell} -l` {what}; fix its start-up files (it printed: {shown})")
