import os
import re
import shlex
from typing import Any, ClassVar, List, Mapping, Optional, Sequence

from provision.agent.apply.programs import WORDS, missing, require_program
from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, PATH, TEXT, Choice, Kind, UmaskKind, default, optional
from provision.agent.filesystem import DIRECTORY
from provision.agent.module import UNKNOWN
from provision.agent.modules._shared.exact_versions import PIP_VERSIONS
from provision.agent.modules._shared.unused_arguments import LenientModule
from provision.agent.protocol import Result
from provision.agent.steps import Notice, StepGenerator, Steps, Umask
from provision.agent.system.redact import redact_url
from provision.agent.tools.pip.install import PipClient
from provision.agent.tools.pip.venvs import has_python, make_venv
from provision.agent.view import View

_OPTIONS = {"present": [], "absent": [], "latest": ["-U"], "forcereinstall": ["-U", "--force-reinstall"]}


class _PackageNames(Kind[List[str]]):
    name = "list of text"

    def parse(self, value: Any) -> List[str]:
        # A comma separates two packages, unless it is inside [extras] or before another version bound.
        items = value if isinstance(value, list) else re.split(r",(?!\s*[<>=!~])(?![^\[]*\])", str(value))
        if any(isinstance(item, (dict, list)) for item in items):
            raise BadArgument(f"expected packages such as numpy>=2, got {value!r}")
        return [str(item).strip() for item in items if str(item).strip()]


class Pip(LenientModule):
    """Install or remove Python packages. If there is nothing to change, pip isn't started.

    Example:
        - pip: {name: ["numpy>=2", tqdm], virtualenv: ~/venvs/train}
        - pip: {name: "~/code/transformers[dev]", editable: true}
          activate: {env: $WORK/conda/train}
    """

    may_be_empty: ClassVar[Sequence[str]] = ("virtualenv", "virtualenv_python", "executable", "umask")
    exclusive: ClassVar[Sequence[Sequence[str]]] = [("name", "requirements"), ("executable", "virtualenv")]
    one_of: ClassVar[Sequence[Sequence[str]]] = [("name", "requirements")]

    name = optional(_PackageNames(), "Requirements, URLs, or paths of projects and wheels, each with any [extras].")
    version = optional(TEXT, "The version, if `name` is one package.")
    requirements = optional(PATH, "A requirements file on the target.")
    state = default(Choice(*_OPTIONS), "present", "With `latest` and `forcereinstall`, pip always runs.")
    editable = default(BOOL, False, "Install each of `name` as editable.")
    extra_args = default(WORDS, "", "More arguments for pip.")
    prefer = default(
        PIP_VERSIONS,
        [],
        "Preferred versions, as NAME==VERSION. Each is used if its package is needed and it causes no conflict.",
    )
    chdir = optional(PATH, "The folder to run in. The default is the home.")
    executable = optional(PATH, "The pip to run. The default is `-m pip` with the active env's Python, or python3.")
    virtualenv = optional(PATH, "A venv or conda env to install into. A missing one is made.")
    virtualenv_command = optional(
        WORDS, "The command that makes a missing venv, such as virtualenv. The default is `python3 -m venv`."
    )
    virtualenv_python = optional(PATH, "The Python to make the venv from.")
    virtualenv_site_packages = default(
        BOOL, False, "Let a new venv also use the packages of the Python that it is made from."
    )
    break_system_packages = default(BOOL, False, "Install into a Python that is marked as externally managed.")
    umask = optional(UmaskKind(), "The umask of this task.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        names = arguments.get("name")
        if arguments.get("version", UNKNOWN) in (UNKNOWN, ""):
            return
        if arguments["state"] == "latest":
            raise BadArgument("version is incompatible with state=latest", "version")
        if isinstance(names, list) and (len(names) > 1 or re.search("[<>=]", "".join(names))):
            raise BadArgument("version: this needs one name without a version; write NAME==VERSION instead", "version")

    def run(self, view: View) -> Steps:
        virtualenv = self.virtualenv and os.path.join(view.folder, self.chdir or "", self.virtualenv)
        result: Result = {"name": self.name and [redact_url(name) for name in self.name], "version": self.version}
        result.update(state=self.state, requirements=self.requirements, virtualenv=virtualenv)
        if self.name == []:
            yield Notice("No valid name or requirements file found.")
            return result
        if self.umask is not None:
            yield Umask(self.umask)
        if self.chdir and view.kind(self.chdir) != DIRECTORY:
            raise (yield from missing(f"chdir: there is no folder {self.chdir}", "pip", "install", *self._words(view)))
        is_new = False
        if virtualenv and not has_python(view, virtualenv):
            if self.state == "absent":
                return result
            is_new = yield from make_venv(view, virtualenv, self._venv_command(view), result)
        pip = yield from self._installer(view, virtualenv)
        words, options = self._words(view), [*_OPTIONS[self.state], *shlex.split(self.extra_args)]
        if self.state == "absent":
            done = yield from pip.uninstall(words, options, result)
        else:
            done = yield from pip.install(words, options, result, self.prefer)
        return {**result, **done.result, "changed": done.changed or is_new}

    def _words(self, view: View) -> List[str]:
        if self.requirements:
            return ["-r", self.requirements]
        names = [view.expand(name) if name.startswith(("~", "$", "/")) else name for name in self.name or []]
        if self.version:
            names = [names[0] + "==" * self.version[0].isalnum() + self.version]
        flag = ["-e"] if self.editable and self.state != "absent" else []
        return [word for name in names for word in (shlex.split(name) if name[0] == "-" else [*flag, name])]

    def _venv_command(self, view: View) -> List[str]:
        command = [view.expand(word) for word in shlex.split(self.virtualenv_command or "")]
        if not command:
            command = [self.virtualenv_python or "python3", "-m", "venv"]
        elif self.virtualenv_python and command[-2:] == ["-m", "venv"]:
            command[0] = self.virtualenv_python
        elif self.virtualenv_python:
            command.append(f"-p{self.virtualenv_python}")
        return command + ["--system-site-packages"] * self.virtualenv_site_packages

    def _installer(self, view: View, virtualenv: Optional[str]) -> StepGenerator[PipClient]:
        environment = {"PIP_BREAK_SYSTEM_PACKAGES": "1"} if self.break_system_packages else {}
        arguments = ["uninstall" if self.state == "absent" else "install", *self._words(view)]
        if self.executable:
            program = yield from require_program(view, self.executable, *arguments)
            return PipClient(view, _python_of(view, program), self.chdir or "", environment, program)
        # Never the first `pip` on PATH, which may be a stray one in ~/.local that serves another Python.
        env = virtualenv or view.environment.get("VIRTUAL_ENV") or view.environment.get("CONDA_PREFIX")
        python = yield from require_program(view, f"{env}/bin/python" if env else "python3", "-m", "pip", *arguments)
        return PipClient(view, python, self.chdir or "", environment)


def _python_of(view: View, script: str) -> Optional[str]:
    first = next(view.content(script).chunks(), b"").partition(b"\n")[0]
    match = re.fullmatch(r"#!\s*(?:/usr/bin/env\s+)?(\S*python[\d.]*)\s*", os.fsdecode(first))
    return view.which(match.group(1)) if match else None
