"""Where conda is, and where it keeps named envs."""

import glob
import json
import os
from typing import List, Optional, Sequence

from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, FILE
from provision.agent.view import View

TOOLS = ("mamba", "micromamba", "conda")


def is_conda_env(view: View, prefix: str) -> bool:
    return view.kind(os.path.join(prefix, "conda-meta")) == DIRECTORY


def find_tool(view: View, executable: Optional[str] = None) -> Optional[str]:
    """In a shell, conda is often only a function, and a variable names the program."""
    named = [view.environment.get(name, "") for name in ("MAMBA_EXE", "CONDA_EXE")]
    return next(filter(None, map(view.which, [executable] if executable else [*TOOLS, *filter(None, named)])), None)


def config_argv(view: View, tool: str, setting: str) -> List[str]:
    """The command that prints a setting. mamba 1 is a Python script with conda's commands, and mamba 2 is not."""
    is_script = next(view.content(tool).chunks(), b"").startswith(b"#!")
    is_conda = os.path.basename(tool) == "conda" or (is_script and os.path.basename(tool) != "micromamba")
    return [os.path.join(view.folder, tool), "config", "--show" if is_conda else "list", setting, "--json"]


def config_values(printed: bytes, setting: str) -> List[str]:
    """Empty if the tool could not say. A site's wrapper may print other lines first."""
    text = os.fsdecode(printed)
    try:
        return [str(item) for item in json.JSONDecoder().raw_decode(text[text.index("{") :])[0][setting]]
    except (ValueError, KeyError, TypeError):
        return []


def prefix_named(view: View, name: str, executable: Optional[str] = None, envs_dirs: Sequence[str] = ()) -> str:
    """The env of that name, or else where a new one goes. `envs_dirs` is the tool's own answer, if there is a tool.

    The settings files count too, since an env may have been made by another of the tools.
    """
    root = _root(view, find_tool(view, executable))
    if name == "base":
        return root
    listed = ":".join(view.environment.get(key, "") for key in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"))
    folders = [*envs_dirs, *filter(None, listed.split(":")), *_configured(view, root), f"{root}/envs", "~/.conda/envs"]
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
    from provision.agent.tools.conda.yaml_reader import read_yaml

    places = (
        "$CONDA_PREFIX",
        "~/.conda",
        "~/.config/conda",
        "$XDG_CONFIG_HOME/conda",
        root,
        "/var/lib/conda",
        "/etc/conda",
    )
    patterns = [
        f"{glob.escape(view.expand(place, strict=False))}/{name}"
        for place in places
        for name in ("condarc.d/*.y*ml", "condarc", ".condarc")
    ]
    usual = [view.environment.get("CONDARC"), f"{view.home}/.condarc", f"{view.home}/.mambarc"]
    folders: List[str] = []
    for path in [*filter(None, usual), *(path for pattern in patterns for path in view.glob(pattern))]:
        text = os.fsdecode(view.content(path).read()) if view.kind(path) == FILE and view.may(path, os.R_OK) else ""
        if "envs_dirs" in text:
            try:
                stated = read_yaml(path, text.lstrip("\ufeff")).get("envs_dirs") or []
            except Failure as failure:
                raise Failure(f"can't tell where named envs are, so give the env's path ({failure.message})") from None
            folders += [item for item in (stated if isinstance(stated, list) else [stated]) if isinstance(item, str)]
    return folders


def _may_make(view: View, path: str) -> bool:
    while view.entry(path) is None:
        path = os.path.dirname(path)
    return view.may(path, os.W_OK)
