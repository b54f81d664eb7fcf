"""The variables of an activated conda env or venv, for the `activate` keyword and for an env's check."""

import glob
import json
import os
import shlex
from typing import Dict, List, Sequence

from provision.agent.failure import Failure
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.process import run_process
from provision.agent.system.program_errors import last_lines
from provision.agent.system.wire_text import from_wire
from provision.agent.tools.conda.locations import is_conda_env
from provision.agent.view import View

Variables = Dict[str, str]

_SET_BY_ANY_SHELL = ("_", "SHLVL", "PWD", "OLDPWD")
_UNSET = ("PYTHONHOME", "VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT")
_MODULE_SCRIPTS = (
    *("/etc/profile.d/lmod.sh", "/etc/profile.d/z00_lmod.sh", "/etc/profile.d/modules.sh"),
    *("/usr/share/lmod/lmod/init/bash", "/usr/share/Modules/init/bash", "/usr/share/modules/init/bash"),
)
# `module` is a shell function, which only login shells have for certain.
_FIND_MODULE = f"""
for provision_script in "${{MODULESHOME:-/nonexistent}}/init/bash" {" ".join(_MODULE_SCRIPTS)}; do
    type module >/dev/null 2>&1 && break
    [ -r "$provision_script" ] && . "$provision_script"
done
"""
_NO_MODULE = "there is no `module` command; add the site's script for it to `source`"


def variables_before_hooks(view: View, prefix: str) -> Variables:
    variables = {name: value for name, value in view.environment.items() if name not in _UNSET}
    variables["PATH"] = f"{prefix}/bin:{variables.get('PATH', os.defpath)}"
    return {**variables, **(_conda_variables(view, prefix) if is_conda_env(view, prefix) else {"VIRTUAL_ENV": prefix})}


def hook_lines(view: View, prefix: str) -> List[str]:
    """As in conda, a hook's exit status doesn't count."""
    is_conda = is_conda_env(view, prefix)
    hooks = view.glob(glob.escape(prefix) + ("/etc/conda/activate.d/*.sh" if is_conda else "/bin/activate"))
    lines = [f". {shlex.quote(hook)}; set +eu" for hook in hooks if os.path.exists(hook)]
    return lines if is_conda or not lines else [*lines, f"export VIRTUAL_ENV={shlex.quote(prefix)}"]


def run_hooks(view: View, prefix: str, variables: Variables, heartbeat: Heartbeat) -> Variables:
    return variables_after(hook_lines(view, prefix), view, variables, heartbeat)


def checked_line(command: str, message: str) -> str:
    """A line for `variables_after` that fails with `message` if the command does."""
    return f"{command} || {{ printf '\\nprovision: %s\\n' {shlex.quote(message)}; exit 1; }}; set +eu"


def module_lines(loaded: Sequence[str], unloaded: Sequence[str] = ()) -> List[str]:
    """Lines for `variables_after`."""
    lines = [f"module unload {shlex.quote(name)}" for name in unloaded]
    lines += [checked_line(f"module load {shlex.quote(name)}", f"the module {name} can't be loaded") for name in loaded]
    return [_FIND_MODULE, checked_line("type module >/dev/null 2>&1", _NO_MODULE), *lines] if lines else []


def variables_after(lines: List[str], view: View, variables: Variables, heartbeat: Heartbeat) -> Variables:
    """What bash has exported after it has run these lines."""
    if not lines:
        return variables
    bash, mark = view.which("bash") or "/bin/bash", os.urandom(8).hex()
    script = ["exec 197>&1 1>&2", *lines, f"printf {mark} >&197; /usr/bin/env -0 >&197; printf {mark} >&197"]
    argv = [bash, "--noprofile", "--norc", "-c", "\n".join(script)]
    ran = run_process(argv, view.folder, variables, None, heartbeat)
    parts = ran.stdout.split(mark.encode())
    if len(parts) != 3:
        output, is_ours, message = ran.stderr.rpartition(b"\nprovision: ")
        reason = os.fsdecode(message).strip() if is_ours else f"a script ended the shell (status {ran.rc})"
        raise Failure(":\n".join(filter(None, [reason, last_lines(output if is_ours else ran.stderr)])))
    pairs = (os.fsdecode(pair).partition("=") for pair in parts[1].split(b"\0") if pair)
    return {"HOME": variables["HOME"], **{name: value for name, _, value in pairs if name not in _SET_BY_ANY_SHELL}}


def _conda_variables(view: View, prefix: str) -> Variables:
    """What `conda activate --stack` sets. The env may have been made by a conda that isn't on this PATH."""
    level = view.environment.get("CONDA_SHLVL", "")
    depth = int(level) if level.isdigit() else 0
    variables = {"CONDA_PREFIX": prefix, "CONDA_DEFAULT_ENV": os.path.basename(prefix), "CONDA_SHLVL": str(depth + 1)}
    if depth and view.environment.get("CONDA_PREFIX"):
        variables[f"CONDA_PREFIX_{depth}"] = view.environment["CONDA_PREFIX"]
    state = os.path.join(prefix, "conda-meta/state")
    for path in [*view.glob(glob.escape(prefix) + "/etc/conda/env_vars.d/*"), state]:
        try:
            found = json.loads((view.read(path) or b"{}").decode("utf-8"))
            for name, value in (found.get("env_vars", {}) if path == state else found).items():
                if value != "***unset***":
                    variables[name] = from_wire(str(value))
        except (ValueError, AttributeError):
            raise Failure(f"{path} is not a JSON mapping; fix or remove it") from None
    return variables
