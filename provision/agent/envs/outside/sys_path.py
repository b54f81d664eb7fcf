"""The sys.path that an env's Python would have, worked out as its start-up and its `site` module do."""

import os
import re
from typing import Dict, List, Set

from provision.agent.envs import model
from provision.agent.envs.layout import Env, minor_of, names_in, read_text
from provision.agent.envs.model import Interpreter, PathFolder
from provision.agent.envs.outside.search_settings import SearchSettings

_QUOTED = re.compile(r"""["'](/[^"'\\\0]+)\\?["']""")
_MAX_SITES = 200


def sys_path(env: Env, python: Interpreter, settings: SearchSettings) -> List[PathFolder]:
    """Without the script's folder, relative folders and the standard library's zip."""
    if not python.version:
        return []
    variables, path = settings.variables, _SysPath()
    # A build without the GIL has its own folder, such as python3.13t.
    name = next((site.split("/")[1] for site in env.sites), f"python{minor_of(python.version)}")
    for folder in filter(os.path.isabs, variables.get("PYTHONPATH", "").split(":")):
        path.add(folder, model.PYTHONPATH, settings.set_by.get(folder, ""))
    library = _standard_library(env, python, name)
    for folder in [library, f"{library}/lib-dynload"] if library else []:
        path.add(folder, model.STANDARD_LIBRARY)
    own = [env.path(site) for site in env.sites]
    path.add_sites(own if env.config else [], model.OWN_SITE)
    if env.config.get("include-system-site-packages", "true").lower() == "true":
        if variables.get("PYTHONNOUSERSITE", "") in ("", "0"):
            base = variables.get("PYTHONUSERBASE") or f"{variables['HOME']}/.local"
            path.add_sites([f"{base}/lib/{name}/site-packages"], model.USER_SITE)
        path.add_sites(_base_sites(library) if env.config and library else [], model.BASE_SITE)
    path.add_sites(own, model.OWN_SITE)
    return list(path.folders.values())


def _standard_library(env: Env, python: Interpreter, name: str) -> str:
    programs = [f"{env.config['home']}/python"] if env.config.get("home", "").startswith("/") else []
    for program in filter(None, [*programs, python.path]):
        top = os.path.dirname(os.path.dirname(program))
        for library in (os.path.join(top, lib, name) for lib in ("lib", "lib64")):
            if os.path.isfile(f"{library}/os.py"):
                return library
    return ""


def _base_sites(library: str) -> List[str]:
    """Debian and Red Hat each patch `site`, and the patch shows in its source."""
    (top, lib), name = os.path.split(os.path.dirname(library)), os.path.basename(library)
    source, plain = read_text(f"{library}/site.py"), [f"{one}/{name}/site-packages" for one in (lib, "lib")]
    if "dist-packages" in source:
        plain = [plain[1], *(f"{one}/dist-packages" for one in (f"local/lib/{name}", "lib/python3", f"lib/{name}"))]
    elif "RPM_BUILD_ROOT" in source:
        plain = [*(f"local/{one}" for one in plain), *plain]
    return [os.path.join(top, one) for one in plain]


class _SysPath:
    def __init__(self) -> None:
        self.folders: Dict[str, PathFolder] = {}
        self._read: Set[str] = set()

    def add(self, folder: str, source: str, set_by: str = "") -> None:
        folder = os.path.normpath(folder)
        self.folders.setdefault(folder, PathFolder(folder, source, set_by))

    def add_sites(self, sites: List[str], source: str, set_by: str = "") -> None:
        for site in sites:
            if site not in self._read and len(self._read) < _MAX_SITES and "\0" not in site and os.path.isdir(site):
                self._read.add(site)
                self.add(site, source, set_by)
                for file in (f"{site}/{name}" for name in names_in(site) if name.endswith(".pth") and name[0] != "."):
                    for line in read_text(file).splitlines():
                        self._follow(line.rstrip(), site, file)

    def _follow(self, line: str, site: str, file: str) -> None:
        if not line.startswith(("import ", "import\t")):
            if line and line[0] != "#" and "\0" not in line and os.path.exists(os.path.join(site, line)):
                self.add(os.path.join(site, line), model.PTH, file)
        elif "sys.path" in line or "addsitedir" in line:
            for folder in map(os.path.normpath, _QUOTED.findall(line)):
                self._follow_code(line, folder, file)

    def _follow_code(self, line: str, folder: str, file: str) -> None:
        """Code isn't run. The usual lines name a folder, and put it first or last."""
        if re.search(r"sys\.path(\.insert\(0|\[:?0(:0)?\] *=)", line):
            self.folders.pop(folder, None)
            self.folders = {folder: PathFolder(folder, model.PTH, file), **self.folders}
            return
        if re.search(r"sys\.path(\.remove|\[:\] *=)", line):
            real = os.path.realpath(folder)
            self.folders = {path: one for path, one in self.folders.items() if os.path.realpath(path) != real}
        if os.path.exists(folder):
            self.add(folder, model.PTH, file)
            self.add_sites([folder] if "addsitedir" in line else [], model.PTH, file)
