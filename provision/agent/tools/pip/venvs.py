"""Making a venv, completely or not at all, and checking an env before an installer writes to it."""

import glob
import os
from typing import Optional, Sequence

from provision.agent.apply.new_folder import NewFolder, is_unfinished, lock_new_folder, require_empty
from provision.agent.apply.programs import require_program, run_tool
from provision.agent.filesystem import is_within
from provision.agent.protocol import Result
from provision.agent.steps import StepGenerator
from provision.agent.view import View


def has_python(view: View, path: str) -> bool:
    """Whether this is an env of any kind, working or not."""
    return view.entry(os.path.join(path, "bin/python"), follow=False) is not None and not is_unfinished(view, path)


def make_venv(view: View, path: str, command: Sequence[str], preview: Optional[Result] = None) -> StepGenerator[bool]:
    """Run `command` with the path, unless an env is there. Says whether it did."""
    if has_python(view, path):
        return False
    require_empty(view, path, "a venv")
    program = yield from require_program(view, *command, path)
    yield from lock_new_folder(view, path)
    if has_python(view, path):
        return False
    with (yield from NewFolder(path)):
        yield from run_tool("making the venv", [program, *command[1:], view.resolve(path)], preview=preview)
    return True


def require_own_links(view: View, prefix: str) -> None:
    """Fails if a teammate's link leads to the env, or out of it from one of the folders that an installer fills."""
    real = view.resolve(prefix, to_write=True)
    for pattern in ("bin", "conda-meta", "etc", "include", "share", "lib", "lib/python*", "lib/python*/site-packages"):
        for folder in view.glob(f"{glob.escape(real)}/{pattern}"):
            if not is_within(view.resolve(folder), real):
                view.resolve(folder, to_write=True)
