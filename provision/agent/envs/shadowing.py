"""What Python and the shell would find before the env's own packages and pip, worked out without starting them."""

import os
import re
import shlex
from typing import Dict, Iterator, List, NamedTuple

from provision.agent.envs.dists import canonical, read_dists
from provision.agent.envs.findings import EnvFinding, first_few
from provision.agent.envs.layout import minor_of, names_in, read_text
from provision.agent.envs.model import EDITABLE
from provision.agent.envs.packages import InstalledPackages
from provision.agent.view import View

_IGNORED_MODULES = ("test", "tests", "setup", "conftest", "docs", "examples", "scripts", "sitecustomize")
_MAX_LISTED = 5
_QUOTED = re.compile(r"""["'](/[^"'\\]+)\\?["']""")


class SysPathEntry(NamedTuple):
    """A folder that comes before the env's on sys.path."""

    folder: str
    setting: str
    fix: str


def importable(folder: str) -> Dict[str, str]:
    """The paths of a folder's modules and regular packages, by name."""
    found = {}
    for name in names_in(folder):
        path = os.path.join(folder, name)
        module = re.fullmatch(r"(\w+)(\.py|(\.[\w-]+)?\.so)", name)
        if module or (name.isidentifier() and os.path.isfile(f"{path}/__init__.py")):
            found[name.partition(".")[0]] = path
    return found


class ImportPaths:
    def __init__(self, packages: InstalledPackages, view: View) -> None:
        self._packages, self._env, self._view = packages, packages.env, view
        self._sites = [self._env.path(site) for site in self._env.sites]
        self._minor = minor_of(packages.interpreter().version)
        self._sees_base = self._env.config.get("include-system-site-packages", "true").lower() == "true"
        pointers = [f"{site}/{name}" for site in self._sites for name in names_in(site) if name.endswith(".pth")]
        self._pth_lines = [(path, line.strip()) for path in pointers for line in read_text(path).splitlines()]

    def _python_path(self) -> Iterator[SysPathEntry]:
        for folder in filter(os.path.isabs, self._view.environment.get("PYTHONPATH", "").split(":")):
            modules = self._view.environment.get("LOADEDMODULES")
            hint = f" (a loaded module may set it: {first_few(modules.split(':'))})" if modules else ""
            yield SysPathEntry(folder, "PYTHONPATH", f"take {folder} out of PYTHONPATH{hint}")
        hooks = self._env.path("etc/conda/activate.d")
        for hook in (f"{hooks}/{name}" for name in names_in(hooks) if name.endswith(".sh")):
            for value in re.findall(r"^\s*(?:export\s+)?PYTHONPATH=(\S+)", read_text(hook), re.MULTILINE):
                for folder in filter(os.path.isabs, re.sub("[\"']", "", value).split(":")):
                    yield SysPathEntry(folder, f"PYTHONPATH, which {hook} sets", f"take {folder} out of {hook}")

    def _user_site(self) -> List[SysPathEntry]:
        environment = self._view.environment
        if environment.get("PYTHONNOUSERSITE") or not self._sees_base or not self._minor:
            return []
        base = environment.get("PYTHONUSERBASE") or f"{self._view.home}/.local"
        fix = "export PYTHONNOUSERSITE=1, or remove that copy"
        return [SysPathEntry(f"{base}/lib/python{self._minor}/site-packages", "the user site", fix)]

    def _is_demoted(self, folder: str) -> bool:
        """By a .pth file that reorders sys.path, as the venv module writes."""
        code = (line for _, line in self._pth_lines if line.startswith("import") and "sys.path" in line)
        return any(
            os.path.realpath(path) == os.path.realpath(folder) for line in code for path in _QUOTED.findall(line)
        )

    def other_folders(self) -> List[str]:
        """Where else this env's Python finds packages."""
        folders = [entry.folder for entry in [*self._python_path(), *self._user_site()]]
        for path, line in self._pth_lines:
            if line.startswith("import"):
                folders += _QUOTED.findall(line)
            elif line and not line.startswith("#"):
                folders.append(os.path.join(os.path.dirname(path), line))
        if self._env.config and self._sees_base:
            base = os.path.dirname(self._env.config.get("home", ""))
            for pattern in (f"lib*/python{self._minor}/*-packages", "lib/python3/dist-packages"):
                folders += [*self._view.glob(f"{base}/{pattern}"), *self._view.glob(f"{base}/local/{pattern}")]
        return folders

    def shadows(self) -> Iterator[EnvFinding]:
        editables = [dist for dist in self._packages.pip if dist.package.origin == EDITABLE]
        sources = [folder for dist in editables for folder in self._packages.source_folders(dist)]
        edited = {name: path for folder in sources for name, path in importable(folder).items()}
        edited.update({d.package.name.replace("-", "_"): d.package.url for d in editables if not edited})
        installed = {name: path for site in self._sites for name, path in importable(site).items()}
        entries = [entry for entry in self._python_path() if not self._is_demoted(entry.folder)]
        entries += [] if self._env.config else self._user_site()  # a venv's packages come before the user's
        own = {**edited, **installed}
        seen = {os.path.realpath(folder) for folder in [*self._sites, *sources, *(d.package.url for d in editables)]}
        for entry in entries:
            if os.path.realpath(entry.folder) not in seen:
                seen.add(os.path.realpath(entry.folder))
                yield from self._shadowing(entry, own)
        for site in self._sites:
            yield from self._shadowing(SysPathEntry(site, "site-packages", "remove that copy"), edited)
        if self._view.environment.get("PYTHONHOME", self._env.prefix) not in ("", self._env.prefix, self._env.name):
            cause = f"PYTHONHOME makes Python take its library from {self._view.environment['PYTHONHOME']}"
            yield EnvFinding("shadowed", cause, "unset PYTHONHOME")

    def _shadowing(self, entry: SysPathEntry, own: Dict[str, str]) -> Iterator[EnvFinding]:
        """Takes the names that it reports out of `own`, since only the first copy wins."""
        winners = {n: path for n, path in importable(entry.folder).items() if n in own and n not in _IGNORED_MODULES}
        versions = {dist.package.name: f" {dist.package.version}" for dist in read_dists(entry.folder, "")}
        names = sorted(winners, key=lambda name: (name.startswith("_"), name))
        for name in names[:_MAX_LISTED]:
            copy = f"{name}{versions.get(canonical(name), '')} at {winners[name]}"
            cause = f"{copy} is imported in place of {own[name]}, through {entry.setting}"
            yield EnvFinding("shadowed", cause, entry.fix)
        if names[_MAX_LISTED:]:
            yield EnvFinding("shadowed", f"{entry.folder} also hides {first_few(names[_MAX_LISTED:])}", entry.fix)
        for name in names:
            del own[name]

    def wrong_pip(self) -> Iterator[EnvFinding]:
        own_bin, home_bin = self._env.path("bin"), os.path.realpath(f"{self._view.home}/.local/bin")
        folders = [os.path.realpath(folder) for folder in self._view.environment.get("PATH", "").split(":")]
        first = self._view.which("pip")
        has_own = os.path.exists(f"{own_bin}/pip")
        python = shlex.quote(f"{self._env.name}/bin/python")
        folder = os.path.realpath(os.path.dirname(first)) if first else own_bin
        # Activation puts the env first, and an env without pip, as uv makes them, is not at fault for the system's.
        is_wrong = own_bin in folders if has_own else folder == home_bin and own_bin in folders
        if folder != own_bin and is_wrong:
            fix = f"run `{python} -m pip`, and put {own_bin} first on PATH" if has_own else f"remove {first}"
            yield EnvFinding("wrong pip", f"{first} comes first on PATH, and installs outside this env", fix)
        shebang = re.match(r"#!(/\S*python[\d.]*)\s", read_text(f"{own_bin}/pip"))
        if shebang and os.path.realpath(os.path.dirname(shebang.group(1))) != own_bin:
            cause = f"{own_bin}/pip runs {shebang.group(1)}, another env's Python; was this env copied or moved?"
            yield EnvFinding("wrong pip", cause, f"{python} -m pip install --force-reinstall pip")
