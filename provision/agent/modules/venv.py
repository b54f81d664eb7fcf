import glob
import os
import re
from typing import List, Optional

from provision.agent import steps
from provision.agent.apply.programs import require_program
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.fields import BOOL, PATH, ListOf, optional, required
from provision.agent.module import Module
from provision.agent.steps import Run, StepGenerator, Steps
from provision.agent.system.program_errors import require_success
from provision.agent.tools.pip.venvs import make_venv
from provision.agent.view import View

# Python reads .pth files in order of name, so editable installs also come before the base.
HOOK = "zz-provision-base.pth"

_DEMOTE = """import os, site, sys
base = [os.fsdecode(path) for path in %r]
real = [os.path.realpath(path) for path in base]
sys.path[:] = [path for path in sys.path if os.path.realpath(path) not in real]
for path in base: site.addsitedir(path, set(sys.path))"""
_IDENTIFY = "import os, sys; print('Python %d.%d' % sys.version_info[:2], 'of', os.path.realpath(sys.base_prefix))"


class Venv(Module):
    """Make a venv whose packages come before those on a site's PYTHONPATH, with or without activation.

    Example:
        - venv: {path: $SCRATCH/venvs/train}
          activate: {modules: [pytorch/2.6]}
    """

    path = required(PATH, "The venv's folder.")
    python = optional(PATH, "The Python to make it from. The default is python3 on PATH.")
    base_paths = optional(
        ListOf(PATH),
        "A site's package folders, which Python searches after the venv's own. The default is the task's PYTHONPATH.",
    )
    system_site_packages = optional(
        BOOL, "Let the venv also use the packages of `python` itself. The default for a new venv is false."
    )

    def run(self, view: View) -> Steps:
        path = view.resolve(self.path, to_write=True)
        is_new = yield from make_venv(view, self.path, [self.python or "python3", "-m", "venv"], {"path": path})
        config = os.path.join(path, "pyvenv.cfg")
        sites = [
            found for found in view.glob(glob.escape(path) + "/lib/*/site-packages") if view.resolve(found) == found
        ]
        if not view.entry(config) or not sites:
            raise Failure(f"{self.path} exists and is not a venv; move it away, or choose another path")
        python = yield from require_program(view, os.path.join(path, "bin/python"))
        if self.python and not is_new:
            found, wanted = (yield from _identity(view, python)), (yield from _identity(view, self.python))
            if found != wanted:
                raise Failure(f"{self.path} was made from {found}, not {wanted}; remove it, or choose another path")
        if self.system_site_packages is not None:
            yield steps.Edit(config, self._configured)
        base = self._base(view, path)
        for site in sites:
            if base:
                code = _DEMOTE % [os.fsencode(folder) for folder in base]
                text = f"# Written by provision: a site's packages, below ours.\nimport sys; exec({code!r}, {{}})\n"
                yield steps.File(os.path.join(site, HOOK), Content.of(text.encode("ascii")))
            elif self.base_paths is not None:
                yield steps.Absent(os.path.join(site, HOOK))
        return {"path": path, "python": python, "base_paths": base}

    def _base(self, view: View, path: str) -> List[str]:
        """Links are not resolved: a site may point its link at a newer mount."""
        if self.base_paths is not None:
            return [os.path.normpath(os.path.join(view.folder, folder)) for folder in self.base_paths]
        folders = [os.path.normpath(folder) for folder in view.environment.get("PYTHONPATH", "").split(":")]
        return [folder for folder in folders if os.path.isabs(folder) and not view.contains(path, view.resolve(folder))]

    def _configured(self, old: Optional[bytes]) -> bytes:
        line = b"include-system-site-packages = " + (b"true" if self.system_site_packages else b"false")
        new, count = re.subn(rb"(?m)^include-system-site-packages\s*=.*", line, old or b"")
        return new if count else line + b"\n" + new


def _identity(view: View, python: str) -> StepGenerator[str]:
    program = yield from require_program(view, python)
    ran = yield from Run([program, "-I", "-B", "-c", _IDENTIFY], reads=True)
    return os.fsdecode(require_success(python, ran).stdout).strip().rpartition("\n")[2]
