"""Where conda is, and where it keeps named envs, found without starting it."""

import os
from typing import List, Optional

from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY
from provision.agent.view import View

TOOLS = ("mamba", "micromamba", "conda")


def is_conda_env(view: View, prefix: str) -> bool:
    return view.kind(os.path.join(prefix, "conda-meta")) == DIRECTORY


def find_tool(view: View, executable: Optional[str] = None) -> Optional[str]:
    """In a shell, conda is often only a function, and a variable names the program."""
    named = [view.environment.get(name, "") for name in ("MAMBA_EXE", "CONDA_EXE")]
    return next(filter(None, map(view.which, [executable] if executable else [*TOOLS, *filter(None, named)])), None)


def prefix_named(view: View, name: str, executable: Optional[str] = None) -> str:
    """The env of that name, or else where a new one goes."""
    root = _root(view, find_tool(view, executable))
    if name == "base":
        return root
    listed = ":".join(view.environment.get(key, "") for key in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"))
    folders = [*filter(None, listed.split(":")), *_configured(view, root), os.path.join(root, "envs"), "~/.conda/envs"]
    prefixes = [os.path.join(view.expand(folder, strict=False), name) for folder in folders]
    existing = [prefix for prefix in prefixes if is_conda_env(view, prefix)]
    return next(iter(existing or [prefix for prefix in prefixes if _may_make(view, prefix)]), prefixes[-1])


def _root(view: View, tool: Optional[str]) -> str:
    installation = os.path.dirname(os.path.dirname(view.resolve(tool))) if tool else ""
    if tool and os.path.basename(tool) != "micromamba" and is_conda_env(view, installation):
        return installation
    old = os.path.join(view.home, "micromamba")
    usual = old if view.entry(old) else os.path.join(view.home, ".local/share/mamba")
    return view.environment.get("MAMBA_ROOT_PREFIX") or usual


def _configured(view: View, root: str) -> List[str]:
    from provision.agent.installers.conda_files import read_yaml

    folders: List[str] = []
    usual = (f"{view.home}/.condarc", f"{view.home}/.mambarc", f"{root}/.condarc")
    for path in filter(None, (view.environment.get("CONDARC"), *usual)):
        text = os.fsdecode(view.read(path) or b"")
        if "envs_dirs" in text:
            try:
                folders += read_yaml(path, text).get("envs_dirs") or []
            except Failure as failure:
                raise Failure(f"can't tell where named envs are, so give the env's path ({failure.message})") from None
    return folders


def _may_make(view: View, path: str) -> bool:
    while view.entry(path) is None:
        path = os.path.dirname(path)
    return view.may(path, os.W_OK)
