"""What a fresh login has: queried from the account's real shell, at a terminal and as `ssh HOST COMMAND` starts it."""

import binascii
import os
import re
from typing import Callable, Dict, NamedTuple, Optional, Sequence

from provision.agent.system.login import login_shell, other_account_home
from provision.agent.tools.shells.probes import COMMAND, LOGIN, Questions, Verdict, try_shell

TRIAL_SECONDS = 60.0
KINDS = (LOGIN, COMMAND)

# Answers travel in base64 on labelled lines, since a terminal changes bytes and start-up files print what they like.
_ENCODE = '| command -p base64 | command -p sed "s/.*/@@""{label}:&@@/"'
_OUTSIDE = (
    "{ umask; command -p id -g; command -p cat /proc/$PPID/comm || command -p ps -o comm= -p $PPID || echo; "
    "command -p env -0; } 2>/dev/null " + _ENCODE.format(label="outside")
)
# Records of three fields: kind, name and value. The backslashes keep the person's aliases out of it.
_INSIDE = r"""{
if [ -n "${ZSH_VERSION-}" ]; then
    \eval 'for _name in "${(@k)functions}"; do \builtin printf "function\0%s\0\0" "$_name"; done
        for _name in "${(@k)aliases}"; do \builtin printf "alias\0%s\0%s\0" "$_name" "${aliases[$_name]}"; done'
    \builtin printf 'setting\0zsh_folder\0%s\0' "${ZDOTDIR:-$HOME}"
else
    \builtin compgen -A function | while \builtin read -r _name; do \builtin printf 'function\0%s\0\0' "$_name"; done
    \builtin compgen -a | while \builtin read -r _name; do
        \builtin printf 'alias\0%s\0%s\0' "$_name" "${BASH_ALIASES[$_name]-}"
    done
fi
\builtin printf 'setting\0prompt\0%s\0' "${PS1-}"
TOOLS
} 2>/dev/null """ + _ENCODE.format(label="inside")
# Each of these reads the tool's whole configuration, and changes nothing.
_TOOLS = {"conda": "config --show envs_dirs", "micromamba": "config list envs_dirs", "module": "list"}
_TRY_TOOL = r"""if command -v {0} >/dev/null && (\{0} {1}) </dev/null >/dev/null; then
    \builtin printf 'tool\0{0}\0\0'
fi"""


class ShellState(NamedTuple):
    fault: Optional[str]  # why there are no answers
    shell: str  # the one that the login ends in
    umask: int
    gid: int
    variables: Dict[str, str]
    inside: Dict[str, Dict[str, str]]  # by function, alias, tool and setting; empty unless it is bash or zsh

    def all(self, kind: str) -> Dict[str, str]:
        return self.variables if kind == "variable" else self.inside.get(kind, {})


def fresh_logins(
    environment: Dict[str, str], tick: Callable[[], None], kinds: Sequence[str] = KINDS, tools: bool = False
) -> Dict[str, ShellState]:
    """By kind of login. `tools` also tries whether conda and `module` work, which takes a second or so."""
    trials = "\n".join(_TRY_TOOL.format(*tool) for tool in _TOOLS.items() if tools)
    questions, shell = Questions(_INSIDE.replace("TOOLS", trials), _OUTSIDE), login_shell(environment)
    verdicts = try_shell(shell, environment, dict.fromkeys(kinds, TRIAL_SECONDS), tick, questions)
    return {kind: _state(verdicts[kind], shell if kind == COMMAND else "") for kind in kinds}


def starting_home(environment: Dict[str, str], tick: Callable[[], None]) -> str:
    """Where the shell looks for its start-up files. That is not $HOME if one of them exports another."""
    home, first = environment["HOME"], other_account_home(environment)
    if first is None:
        return home
    states = fresh_logins({**environment, "HOME": first}, tick).values()
    # If logins work and lead elsewhere, whoever started us chose this $HOME, and we leave the real one alone.
    return first if any(state.variables.get("HOME") == home for state in states) else home


def _state(verdict: Verdict, shell: str) -> ShellState:
    outside = _answer(verdict.output, b"outside").split("\n", 3)
    if verdict.fault or len(outside) < 4 or not (outside[0].isdigit() and outside[1].isdigit()):
        printed = f" (it printed: {' '.join(verdict.printed.split())[-300:]})" if verdict.printed else ""
        return ShellState((verdict.fault or "gives no answer that can be read") + printed, "", 0, 0, {}, {})
    umask, gid, parent, pairs = outside
    variables = {name: value for name, _, value in (pair.partition("=") for pair in pairs.split("\0")) if name}
    inside: Dict[str, Dict[str, str]] = {}
    fields = _answer(verdict.output, b"inside").split("\0")
    for kind, name, value in zip(fields[::3], fields[1::3], fields[2::3]):
        inside.setdefault(kind, {})[name] = value
    return ShellState(None, os.path.basename(shell or parent).lstrip("-"), int(umask, 8), int(gid), variables, inside)


def _answer(output: bytes, label: bytes) -> str:
    try:
        return os.fsdecode(binascii.a2b_base64(b"".join(re.findall(b"@@" + label + rb":([\w+/=]*)@@", output))))
    except binascii.Error:
        return ""
