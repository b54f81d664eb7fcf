"""The settings for every file that one command reads: vault passwords, and where roles and plug-ins are.

It lives in a context variable, since readers at every depth need it. Worker threads run in a copy of the
command's context.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from provision.source.run_settings import RunSettings

if TYPE_CHECKING:
    from provision.agent.team.manifest import Manifest


# Ansible's settings that name folders of plug-ins, with where it looks by default below its home and its shared folder.
_USUAL_FOLDERS = {
    "collections_path": "collections",
    "library": "plugins/modules",
    "module_utils": "plugins/module_utils",
    **{f"{kind}_plugins": f"plugins/{kind}" for kind in ("action", "filter", "lookup", "test")},
}


def usual_paths(home: Path | None = None) -> dict[str, list[Path]]:
    homes = (home or os.path.expanduser(os.environ.get("ANSIBLE_HOME") or "~/.ansible"), "/usr/share/ansible")
    return {setting: [Path(home, folder) for home in homes] for setting, folder in _USUAL_FOLDERS.items()}


@dataclass(eq=False, repr=False)
class Project:
    """One for each command."""

    root: Path = Path()  # the current folder, or in a member's account the team's release
    release: Manifest | None = None  # in a member's account, where the inventory comes from
    own_target: str = ""  # with a release
    vault_passwords: list[Callable[[], bytes]] = field(default_factory=list)  # each is asked only when needed
    vault_refusal: str = ""  # if set, the error for any vault
    roles_path: list[Path] = field(default_factory=list)
    gathers_facts: bool = True  # for plays that don't say
    ansible_managed: str = "Ansible managed"
    settings: dict[str, Any] = field(default_factory=dict)  # those in effect, under Ansible's names
    run_settings: RunSettings = field(default_factory=RunSettings)
    password_files: list[Path] = field(default_factory=list)  # all that flags and settings name
    passwords: dict[str, Callable[[], str]] = field(default_factory=dict)  # for "login" and "sudo", from settings
    plugins: dict[str, dict[str, Callable[..., Any]]] = field(default_factory=lambda: {"filter": {}, "test": {}})
    replaced_templates: dict[Path, Path] = field(default_factory=dict)  # the project's own, by the shipped one
    shared_templates: list[Path] = field(default_factory=list)  # the folders that are searched last
    plugin_folders: set[Path] = field(default_factory=set)  # those already read
    paths: dict[str, list[Path]] = field(default_factory=usual_paths)
    plugin_parents: list[Path] = field(default_factory=list)  # the folders of the playbooks and roles read so far
    scans_python_path: bool = True  # for collections

    def plugin_search_path(self, setting: str) -> list[Path]:
        """For `library`, `module_utils` or `KIND_plugins`: beside the playbooks and in roles, then the setting's."""
        return [*(parent / setting for parent in self.plugin_parents), *self.paths[setting]]


_CURRENT: ContextVar[Project] = ContextVar("project")


def current_project() -> Project:
    if _CURRENT.get(None) is None:
        _CURRENT.set(Project())
    return _CURRENT.get()


def enter_project(project: Project) -> None:
    _CURRENT.set(project)
