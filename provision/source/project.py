"""The settings for every file that one command reads: vault passwords, and where roles and plug-ins are.

It lives in a context variable, since readers at every depth need it. Worker threads run in a copy of the
command's context.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from provision.agent.team.manifest import Manifest


@dataclass
class Project:
    root: Path = Path()  # the current folder, or in a member's account the team's release
    release: Manifest | None = None  # in a member's account, where the inventory comes from
    own_target: str = ""  # with a release
    vault_passwords: list[Callable[[], bytes]] = field(default_factory=list)  # each is asked only when needed
    vault_refusal: str = ""  # if set, the error for any vault
    roles_path: list[Path] = field(default_factory=list)
    gathers_facts: bool = True  # for plays that don't say
    ansible_managed: str = "Ansible managed"
    settings: dict[str, Any] = field(default_factory=dict)  # those in effect, under Ansible's names
    plugins: dict[str, dict[str, Callable[..., Any]]] = field(default_factory=lambda: {"filter": {}, "test": {}})
    replaced_templates: dict[Path, Path] = field(default_factory=dict)  # the project's own, by the shipped one
    shared_templates: list[Path] = field(default_factory=list)  # the folders that are searched last
    plugin_folders: set[Path] = field(default_factory=set)  # those already read


_CURRENT: ContextVar[Project] = ContextVar("project")


def current_project() -> Project:
    if _CURRENT.get(None) is None:
        _CURRENT.set(Project())
    return _CURRENT.get()


def enter_project(project: Project) -> None:
    _CURRENT.set(project)
