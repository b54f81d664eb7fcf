"""The flags that lsattr shows and chattr sets."""

import os
from typing import Optional, Tuple

from provision.agent.protocol import Result
from provision.agent.steps import Run, StepGenerator
from provision.agent.view import View

_SET_BY_THE_FILESYSTEM = set("eEhINV")


def read_flags(view: View, path: str) -> StepGenerator[Tuple[Optional[str], str]]:
    """The version and the letters. There are none without lsattr, or on a filesystem that has no flags."""
    program = view.which("lsattr")
    ran = (yield from Run([program, "-vd", view.resolve(path)], "/", reads=True)) if program else None
    words = os.fsdecode(ran.stdout).split() if ran and not ran.rc else []
    return (words[0], words[1].replace("-", "")) if len(words) > 2 else (None, "")


def set_flags(view: View, path: str, wanted: str, preview: Result) -> StepGenerator[None]:
    _, present = yield from read_flags(view, path)
    sign, letters = wanted[0], set(wanted[1:])
    to_add = set() if sign == "-" else letters - set(present) - _SET_BY_THE_FILESYSTEM
    to_remove = {"+": set(), "-": letters & set(present), "=": set(present) - letters - _SET_BY_THE_FILESYSTEM}[sign]
    changes = [sign + "".join(sorted(some)) for sign, some in (("+", to_add), ("-", to_remove)) if some]
    if changes:
        from provision.agent.apply.programs import require_program, run_tool

        program = yield from require_program(view, "chattr", *changes, path)
        yield from run_tool("chattr", [program, *changes, view.resolve(path, to_write=True)], "/", preview=preview)
