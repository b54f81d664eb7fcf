import json
import os
from typing import Any, ClassVar, Dict, Mapping, Optional, Sequence

from provision.agent import steps
from provision.agent.apply.new_folder import NewFolder, is_unfinished, lock_new_folder, require_empty
from provision.agent.apply.programs import missing
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import PATH, TEXT, Choice, ListOf, default, optional
from provision.agent.filesystem import DIRECTORY, FILE
from provision.agent.module import Module
from provision.agent.modules._shared.exact_versions import CONDA_BUILDS, PIP_VERSIONS
from provision.agent.steps import StepGenerator, Steps
from provision.agent.tools.conda.env_files import EnvSpec, read_description
from provision.agent.tools.conda.install import CondaClient, ask_setting
from provision.agent.tools.conda.locations import find_tool, is_conda_env, prefix_named
from provision.agent.tools.conda.specs import name_in
from provision.agent.tools.pip.install import PipClient
from provision.agent.tools.pip.requirements import words_of
from provision.agent.view import View


class CondaEnv(Module):
    """Install packages in a conda env, with conda, mamba or micromamba.

    If the packages are installed already, no solver runs.

    Example:
        - conda_env: {prefix: $WORK/conda/train, packages: [python=3.11, numpy>=1.26], channels: [conda-forge]}
        - conda_env: {name: course, file: ~/course/environment.yml}
    """

    exclusive: ClassVar[Sequence[Sequence[str]]] = [("prefix", "name"), ("packages", "file")]
    one_of: ClassVar[Sequence[Sequence[str]]] = [("prefix", "name", "file")]

    prefix = optional(PATH, "The env's folder.")
    name = optional(TEXT, "The env's name, in place of `prefix`. The default is the name in `file`.")
    packages = optional(ListOf(TEXT), "Specs such as python=3.11 or pytorch::pytorch>=2. Other packages stay.")
    channels = default(ListOf(TEXT, commas=True), [], "The only channels to use, ahead of those in `file`.")
    file = optional(PATH, "On the target: an environment.yml, a list of specs, or an @EXPLICIT list of URLs.")
    state = default(
        Choice("present", "latest", "absent"),
        "present",
        "`latest` always asks the solver. `absent` removes `packages`, or without that argument the whole env.",
    )
    prefer = default(
        CONDA_BUILDS,
        [],
        "Preferred builds, as NAME=VERSION=BUILD. Each is used if its package is needed and it causes no conflict.",
    )
    prefer_pip = default(
        PIP_VERSIONS,
        [],
        "Preferred versions of the pip packages in `file`, as NAME==VERSION. They work as in `prefer`.",
    )
    executable = optional(PATH, "The program. The default is the first of mamba, micromamba and conda on PATH.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        name, packages = arguments.get("name"), arguments.get("packages")
        if isinstance(name, str) and not _is_name(name):
            raise BadArgument(f"name: expected a name, got {name!r}; a path goes in `prefix`", "name")
        for package in packages if isinstance(packages, list) else []:
            if not package.strip() or package.startswith(("-", "{'")):
                raise BadArgument(f"packages: expected a spec such as numpy=1.26, got {package!r}", "packages")

    def run(self, view: View) -> Steps:
        wanted = yield from self._description(view)
        name = self.name or wanted.name
        if not self.prefix and not _is_name(name):
            raise Failure(f"{self.file} gives the env no name; add `name` or `prefix`")
        folders = [] if self.prefix else (yield from ask_setting(view, find_tool(view, self.executable), "envs_dirs"))
        path = self.prefix or prefix_named(view, name or "", self.executable, folders)
        conda = CondaClient(view, path, self.executable)
        if self.state == "absent" and self.packages is None:
            return (yield from self._remove(view, path))
        before, changed = conda.installed(), False
        if self.state == "absent":
            yield from conda.remove(wanted.specs)
        else:
            changed = yield from self._provide(view, path, conda, wanted)
        after = conda.installed()
        return {
            "changed": changed or before != after,
            "prefix": conda.prefix,
            "installed": ["=".join(package) for package in after.values() if package not in before.values()],
            "removed": ["=".join(package) for package in before.values() if package not in after.values()],
        }

    def _description(self, view: View) -> StepGenerator[EnvSpec]:
        if self.file is None:
            return EnvSpec(self.packages or [], self.channels, [], [], {})
        if view.kind(self.file) != FILE:
            raise (yield from missing(f"there is no file {self.file} on the target", "conda", "--file", self.file))
        found = read_description(self.file, view.content(self.file).read())
        needs_pip = found.pip and "pip" not in map(name_in, found.specs)
        return found._replace(channels=self.channels + found.channels, specs=found.specs + ["pip"] * bool(needs_pip))

    def _provide(self, view: View, path: str, conda: CondaClient, wanted: EnvSpec) -> StepGenerator[bool]:
        def exists() -> bool:
            return is_conda_env(view, path) and not is_unfinished(view, path)

        if not exists():
            require_empty(view, path, "a conda env")
            yield from conda.require_tool()
            yield from lock_new_folder(view, path)
        if not exists():
            with (yield from NewFolder(path)):
                yield from self._install(conda, wanted)
                yield from self._finish(view, path, wanted)
            return True
        if not _is_met(conda, wanted) or self.state == "latest":
            yield steps.Exclusive(os.path.join(path, "packages"))
            if not _is_met(conda, wanted):
                yield from self._install(conda, wanted)
            if self.state == "latest" and not wanted.urls:
                yield from conda.update(wanted.specs, wanted.channels)
        return (yield from self._finish(view, path, wanted))

    def _install(self, conda: CondaClient, wanted: EnvSpec) -> StepGenerator[None]:
        if wanted.urls:
            yield from conda.install_explicit(self.file or "")
        else:
            yield from conda.install(wanted.specs, wanted.channels, self.prefer)

    def _finish(self, view: View, prefix: str, wanted: EnvSpec) -> StepGenerator[bool]:
        """The parts of an environment.yml that aren't conda packages."""
        changed = False
        if wanted.pip:
            alone = {"PYTHONPATH": "", "PYTHONNOUSERSITE": "1"}  # or a copy elsewhere would count as installed
            python = os.path.join(view.resolve(prefix, to_write=True), "bin/python")
            pip = PipClient(view, python, os.path.dirname(view.resolve(self.file or "")), alone)
            options = ["--upgrade"] if self.state == "latest" else []
            words = [word for line in wanted.pip for word in words_of(line)]
            changed = (yield from pip.install(words, options, prefer=self.prefer_pip)).changed
        if wanted.variables:
            state = os.path.join(prefix, "conda-meta/state")
            changed |= (yield from steps.Edit(state, lambda old: _with_variables(old, wanted.variables))).changed
        return changed

    def _remove(self, view: View, path: str) -> Steps:
        link = view.entry(path, follow=False)
        if link and link.target:
            raise Failure(f"{path} is a link to {link.target}; name that env, or remove the link with `file`")
        if link and not is_conda_env(view, path):
            raise Failure(f"{path} is not a conda env, so it was not removed")
        envs = os.path.join(path, "envs")
        if view.kind(envs) == DIRECTORY and any(is_conda_env(view, f"{envs}/{name}") for name in view.names(envs)):
            raise Failure(f"{path} holds other envs, so it was not removed; remove those first")
        yield steps.Absent(path)
        return {"prefix": view.resolve(path)}


def _is_name(name: Any) -> bool:
    return isinstance(name, str) and name not in ("", ".", "..") and "/" not in name


def _is_met(conda: CondaClient, wanted: EnvSpec) -> bool:
    return conda.meets(wanted.specs) and conda.holds(wanted.urls)


def _with_variables(old: Optional[bytes], variables: Dict[str, str]) -> Optional[bytes]:
    try:
        state = json.loads((old or b"{}").decode("utf-8"))
        merged = {**state, "env_vars": {**state.get("env_vars", {}), **variables}}
    except (ValueError, TypeError):
        raise Failure("the env's conda-meta/state is not valid JSON; remove it") from None
    return old if merged == state else json.dumps(merged).encode("ascii")
