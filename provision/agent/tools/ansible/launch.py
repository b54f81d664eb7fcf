"""The command that starts a module. Its arguments go on stdin or in a private file, never on the command line."""

import json
import os
import shlex
import sys
from typing import Any, Dict, List, NamedTuple, Optional

from provision.agent.failure import Failure
from provision.agent.tools.ansible import program as styles
from provision.agent.tools.ansible.program import Program
from provision.agent.view import View

# The two globals let a module start itself again under another Python, as apt does to find its bindings.
# Any Python, however old, must be able to read this.
_LAUNCHER = """\
import json, os, runpy, sys
name, least, too_old = sys.argv[1:]
del sys.argv[1:]
if list(sys.version_info[:2]) < json.loads(least):
    sys.stdout.write(json.dumps({"failed": True, "msg": too_old.replace("VERSION", sys.version.split()[0])}))
    sys.exit(1)
root = os.path.dirname(os.path.abspath(__file__))
sys.path.insert(0, root)
runpy.run_module(name, {"_module_fqn": name, "_modlib_path": root}, "__main__", True)
"""
_NEWEST_MINOR = 20


class Launch(NamedTuple):
    argv: List[str]
    stdin: Optional[bytes] = None


def launch(program: Program, arguments: Dict[str, Any], root: str, folder: str, view: View) -> Launch:
    """`root` has the module's files, and `folder` lasts only for this call."""
    interpreter = [view.expand(word) for word in program.interpreter[:1]] + program.interpreter[1:]
    if interpreter and not view.which(interpreter[0]):
        raise Failure(
            f"{program.name} needs {interpreter[0]}, which is not on this machine; see its first line", rc=127
        )
    if program.style == styles.PYTHON:
        return _through_module_utils(program, interpreter, arguments, root, view)
    path = os.path.join(root, program.entry)
    if program.style == styles.JSON_INSIDE:
        with open(path, "rb") as file:
            text = file.read().replace(styles.JSON_MARKER, json.dumps(arguments).encode())
        return Launch([*(interpreter or [sys.executable]), _write(folder, os.path.basename(path), text)])
    if program.style == styles.JSON_FILE:
        data = json.dumps(arguments).encode()
    else:
        data = os.fsencode("".join(f"{name}={shlex.quote(str(value))} " for name, value in arguments.items()))
    with open(path, "rb") as file:
        is_script = file.read(2) == b"#!"
    os.chmod(path, 0o700)
    return Launch([*(interpreter or [sys.executable] * is_script), path, _write(folder, "args", data)])


def _through_module_utils(
    program: Program, interpreter: List[str], arguments: Dict[str, Any], root: str, view: View
) -> Launch:
    least = [int(number) for number in program.least_python.split(".")]
    too_old = (
        f"{program.name} needs Python {program.least_python} or newer with ansible-core {program.ansible_version}, "
        "and the target has VERSION; install one there and set ansible_python_interpreter, "
        "or install ansible-core 2.16 here, whose modules run on Python 3.6"
    )
    launcher = _write(root, "launcher.py", _LAUNCHER.encode())
    python = interpreter or (program.in_place_of or {}).get(sys.executable) or [_python(least, view)]
    argv = [*python, launcher, program.entry, json.dumps(least), too_old]
    return Launch(argv, json.dumps({"ANSIBLE_MODULE_ARGS": arguments}).encode())


def _python(least: List[int], view: View) -> str:
    """The agent's, or a newer one beside it, as RHEL 8 has python3.11 beside its 3.6."""
    if list(sys.version_info[:2]) >= least:
        return sys.executable
    newer = (view.which(f"python3.{minor}") for minor in range(_NEWEST_MINOR, least[1] - 1, -1))
    return next(filter(None, newer), sys.executable)


def _write(folder: str, name: str, data: bytes) -> str:
    path = os.path.join(folder, name)
    with open(path, "wb") as file:
        file.write(data)
    return path
