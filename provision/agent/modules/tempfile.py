import os
from typing import Any, Mapping

from provision.agent import steps
from provision.agent.content import Content
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import PATH, TEXT, Choice, default, optional
from provision.agent.filesystem import DIRECTORY
from provision.agent.modes import Mode
from provision.agent.module import Module
from provision.agent.modules._shared.files import describe
from provision.agent.steps import Attrs, Steps
from provision.agent.view import View

_LETTERS = "abcdefghijklmnopqrstuvwxyz234567"


class TempFile(Module):
    """Make a private file or folder with a new name, which is the result's `path`. A later task should remove it.

    Example:
        - tempfile: {state: directory, suffix: .build}
          register: build
    """

    state = default(Choice("directory", "file"), "file", "What to make.")
    path = optional(PATH, "The folder to make it in. The default is $TMPDIR, or /tmp.")
    prefix = default(TEXT, "ansible.", "How its name starts.")
    suffix = default(TEXT, "", "How its name ends.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        for name in ("prefix", "suffix"):
            if isinstance(arguments[name], str) and {"/", "\0"} & set(arguments[name]):
                raise BadArgument(f"{name}: expected part of a name, without a slash; give the folder as `path`", name)

    def run(self, view: View) -> Steps:
        usual = [*(view.environment.get(name) for name in ("TMPDIR", "TEMP", "TMP")), "/tmp", "/var/tmp"]
        usable = (folder for folder in usual if folder and view.kind(folder) == DIRECTORY and view.may(folder, os.W_OK))
        folder = os.path.join(view.folder, self.path or next(usable, ""))
        if view.kind(folder) != DIRECTORY:
            raise Failure(f"the folder {folder} does not exist; make it first")
        name = "".join(_LETTERS[byte % len(_LETTERS)] for byte in os.urandom(8))
        path = os.path.join(folder, self.prefix + name + self.suffix)
        if self.state == "directory":
            is_new = yield from steps.Directory(path, Attrs(Mode("u=rwx,go=")))
        else:
            written = yield from steps.File(path, Content.of(b""), Attrs(Mode(0o600)), steps.WriteOptions(follow=False))
            is_new = written.content_changed
        if not is_new:
            raise Failure(f"someone else made {path} just now; run again")
        return {"path": path, **describe(view, path)}
