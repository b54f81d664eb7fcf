import contextlib
import os
import re
from typing import Iterator, List, Tuple

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.envs.findings import first_few
from provision.agent.envs.layout import Env, kind_of, names_in, read_text
from provision.agent.failure import Failure
from provision.agent.fields import PATH, ListOf, default, required
from provision.agent.filesystem import is_within
from provision.agent.module import Module
from provision.agent.steps import Notice, Steps
from provision.agent.upkeep.amounts import AtLeast
from provision.agent.upkeep.messages import find_root
from provision.agent.view import View

_QUOTED_PATH = re.compile(r"""'(/[^'\n]*)'|"(/[^"\n]*)\"""")
_BARE_PATH = re.compile(r"""(?<![\w}/.])/[^\s'":;]+""")


class EnvImports(Module):
    """Warn of shared conda envs and venvs that depend on someone's private folders, and would break without them.

    It reads editable installs, .pth files, links, activation hooks, and where the env's Python comes from. It changes
    nothing. A path also counts if it only passes through a link in a private folder. If anything is found, the run
    exits with 3.

    The result's `envs` lists every env that was read. `imports` lists the findings, each with `env`, `file` and `path`.

    Example:
        - env_imports: {path: $TEAM_WORK, private: ["~", $WORK]}
    """

    path = required(ListOf(PATH), "An env or a folder with envs, or a list of them. Links inside are not followed.")
    private = required(ListOf(PATH), "The folders that shared envs should not depend on.")
    depth = default(AtLeast(0), 4, "How many levels below `path` to look for envs.")

    def run(self, view: View) -> Steps:
        roots = [find_root(view, path, to_write=False).path for path in self.path]
        private = [view.resolve(path) for path in self.private]
        # Envs in a private folder are skipped, unless that folder contains a whole shared area.
        private = [folder for folder in private if not any(view.contains(folder, root) for root in roots)]
        envs, imports = [], []
        for prefix in (yield from _FindEnvs(roots, self.depth, private)):
            try:
                references = sorted(set(_references(Env(prefix))))
            except (Failure, OSError):
                continue  # it went away meanwhile
            envs.append(prefix)
            found = [(file, path) for file, path in references if _needs(view, path, private)]
            imports += [{"env": prefix, "file": file, "path": path} for file, path in found]
            if found:
                named = first_few([f"{path} (through {file})" for file, path in found])
                yield Notice(f"the shared env {prefix} needs {named}; install that from a team folder", True)
        return {"envs": envs, "imports": imports}


class _FindEnvs(Read[List[str]]):
    def __init__(self, roots: List[str], depth: int, left_out: List[str]) -> None:
        self.roots, self.depth, self.left_out = roots, depth, left_out

    def read(self, context: ReadContext) -> List[str]:
        found, pending = set(), [(root, self.depth) for root in self.roots]
        while pending:
            folder, levels = pending.pop()
            context.heartbeat.checkpoint(folder)
            if folder in self.left_out or os.path.basename(folder) == ".git":
                continue
            if kind_of(folder):
                found.add(folder)
                pending += [(f"{folder}/envs", 1)]  # as in a conda installation
            elif levels:
                with contextlib.suppress(OSError):
                    below = [entry.path for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)]
                    pending += [(path, levels - 1) for path in below]
        return sorted(found)


def _references(env: Env) -> Iterator[Tuple[str, str]]:
    """Each file of the env that points somewhere, with the full path that it points to."""
    yield "pyvenv.cfg", env.config.get("home", env.prefix)
    yield from (("conda-meta/state", path) for path in _paths_in(read_text(env.path("conda-meta/state"))))
    for folder in ("bin", "etc/conda/activate.d", *env.sites):
        for file in (f"{folder}/{name}" for name in names_in(env.path(folder))):
            full, paths = env.path(file), []
            if os.path.islink(full):
                paths = [os.readlink(full)]
            elif file.endswith((".pth", ".egg-link")):
                for line in read_text(full).splitlines():
                    is_code = line.startswith(("import ", "import\t"))
                    paths += _paths_in(line) if is_code else [line.rstrip()] if line.strip()[:1] not in "#" else []
            elif re.search(r"/(_+editable_[^/]*|sitecustomize)\.py$|/activate\.d/", file):
                paths = _paths_in(re.sub(r"(?m)^\s*#.*", "", read_text(full)))
            yield from ((file, os.path.join(env.path(folder), path)) for path in paths)


def _paths_in(code: str) -> List[str]:
    quoted = [path for match in _QUOTED_PATH.findall(code) for path in "".join(match).split(":") if path[:1] == "/"]
    return quoted + _BARE_PATH.findall(_QUOTED_PATH.sub("", code))


def _needs(view: View, path: str, private: List[str]) -> bool:
    try:
        return any(view.leads_through(path, folder) for folder in private)
    except (OSError, ValueError):  # a circle of links, or a folder that we can't read
        return any(is_within(path, folder) for folder in private)
