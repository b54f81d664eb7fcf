"""Makes a Python with conda, and packs what the engine needs of it.

Members unpack it in their homes. On the team's storage, any teammate could swap it while it starts.
"""

import io
import os
import zipfile
from typing import List, Tuple

from provision.agent import steps
from provision.agent.apply.programs import run_tool
from provision.agent.content import Content
from provision.agent.filesystem import FILE, is_within
from provision.agent.steps import StepGenerator
from provision.agent.team.interpreter import NOT_IMPORTED, examine, linked_libraries
from provision.agent.view import View

_NOT_LINKED = ("_tkinter", "_sqlite3", "_curses", "_test", "readline")


def make_python(view: View, tool: str, prefix: str, oldest_minor: int) -> StepGenerator[Tuple[str, Content]]:
    """The program's path in the archive, and the archive. `prefix` must be private: its libraries remember it."""
    version = f"python=3.{max(oldest_minor, 12)}"
    yield steps.Absent(prefix)
    yield from run_tool("making a Python", [tool, "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", version])
    python = yield from examine(view, os.path.join(prefix, "bin/python3"), oldest_minor)
    for extension in view.glob(os.path.join(python.library, "lib-dynload", "*.so")):
        if os.path.basename(extension).startswith(_NOT_LINKED):
            yield steps.Absent(extension)
    linked = yield from linked_libraries(view, python.path, python.library)
    paths: List[str] = [python.path, *sorted({view.resolve(path, follow=False) for path in linked})]
    wanted = {name for name in view.names(python.library) if name not in NOT_IMPORTED and "config-" not in name}
    for name, entry in view.walk(python.library, only=wanted):
        paths += [os.path.join(python.library, name)] if entry.kind == FILE and "__pycache__" not in name else []
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in (path for path in paths if is_within(path, python.prefix)):
            archive.write(path, os.path.relpath(path, python.prefix))
    yield steps.Absent(prefix)
    return os.path.relpath(python.path, python.prefix), Content.of(packed.getvalue())
