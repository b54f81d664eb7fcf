"""What Python and the shell would find before the env's own packages and pip, worked out without starting them."""

import itertools
import os
import re
import shlex
from typing import Dict, Iterator, List, NamedTuple

from provision.agent.envs.dists import canonical, read_dists
from provision.agent.envs.findings import EnvFinding, first_few, module_hint
from provision.agent.envs.layout import read_text
from provision.agent.envs.model import EDITABLE, OWN_SITE, PYTHONPATH, STANDARD_LIBRARY, USER_SITE, PathFolder
from provision.agent.envs.outside.packages import importable
from provision.agent.envs.packages import InstalledPackages
from provision.agent.view import View

_IGNORED_MODULES = ("test", "tests", "setup", "conftest", "docs", "examples", "scripts", "sitecustomize")
_MAX_LISTED = 5


class SysPathEntry(NamedTuple):
    """A folder that comes before the env's on sys.path."""

    folder: str
    setting: str
    fix: str


class ImportPaths:
    def __init__(self, packages: InstalledPackages, folders: List[PathFolder], view: View) -> None:
        self._packages, self._env, self._folders, self._view = packages, packages.env, folders, view
        self._sites = [self._env.path(site) for site in self._env.sites]

    def _before_the_env(self) -> Iterator[SysPathEntry]:
        for folder in itertools.takewhile(lambda folder: folder.source != OWN_SITE, self._folders):
            path = folder.path
            if folder.source == USER_SITE:
                yield SysPathEntry(path, "the user site", "export PYTHONNOUSERSITE=1, or remove that copy")
            elif folder.set_by:
                setting = f"PYTHONPATH, which {folder.set_by} sets" if folder.source == PYTHONPATH else folder.set_by
                yield SysPathEntry(path, setting, f"take {path} out of {folder.set_by}")
            elif folder.source != STANDARD_LIBRARY:
                hint = module_hint(self._view.environment)
                yield SysPathEntry(path, folder.source, f"take {path} out of {folder.source}{hint}")

    def shadows(self) -> Iterator[EnvFinding]:
        editables = [dist for dist in self._packages.pip if dist.package.origin == EDITABLE]
        sources = [folder for dist in editables for folder in self._packages.source_folders(dist)]
        edited = {name: path for folder in sources for name, path in importable(folder).items()}
        edited.update({d.package.name.replace("-", "_"): d.package.url for d in editables if not edited})
        installed = {name: path for site in self._sites for name, path in importable(site).items()}
        own = {**edited, **installed}
        seen = {os.path.realpath(folder) for folder in [*self._sites, *sources, *(d.package.url for d in editables)]}
        for entry in self._before_the_env():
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
            yield EnvFinding("shadowed", cause, entry.fix, (canonical(name),))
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
