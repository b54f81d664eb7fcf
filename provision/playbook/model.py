"""A playbook as the engine sees it. Values stay as written; each target renders them for itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from provision.agent.module import Spec
from provision.errors import InputError, Place

Variables = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Role:
    name: str
    path: Path
    defaults: tuple[Variables, ...]  # its own, then its dependencies'
    variables: tuple[Variables, ...]
    dependencies: tuple[str, ...] = ()  # their names, and those of theirs


@dataclass(frozen=True)
class Context:
    """What a task takes from its own keywords and from the blocks, imports, roles and play around it.

    Tuples of variables and roles have the innermost first; the other tuples have the outermost first.
    """

    playbook_dir: Path
    playbook_dirs: tuple[Path, ...] = ()  # that one, and those of the playbooks that imported it
    is_included: bool = False  # read at run time, so that the tasks before it never saw its roles' variables
    files: tuple[Path, ...] = ()  # the task files that led here, innermost first
    roles: tuple[Role, ...] = ()
    variables: tuple[Variables, ...] = ()
    parameters: tuple[Variables, ...] = ()  # of includes and roles, which outrank set_fact
    when: tuple[Any, ...] = ()
    tags: frozenset[str] = frozenset()
    environment: tuple[Any, ...] = ()
    activations: tuple[tuple[Any, Place, int], ...] = ()  # each with how many of `environment` come before it
    module_defaults: tuple[Variables, ...] = ()
    settings: Variables = field(default_factory=dict)  # the keywords of which the innermost wins
    collections: tuple[str, ...] = ()  # where short names are looked for, innermost first
    errors: Mapping[str, InputError] = field(default_factory=dict)  # by keyword; they fail a task that is reached

    @cached_property
    def search_path(self) -> tuple[Path, ...]:
        folders = [*(role.path for role in self.roles), *(file.parent for file in self.files[:1]), self.playbook_dir]
        return tuple(dict.fromkeys(folders))


class Loop(NamedTuple):
    values: Any
    lookup: str | None  # the NAME of with_NAME
    control: Variables


class Retry(NamedTuple):
    until: tuple[Any, ...]
    retries: Any
    delay: Any


@dataclass(frozen=True, eq=False)
class Task:
    """A task or a handler, with all that it inherits in `context`."""

    place: Place
    name: str | None
    action: str  # the module's short name
    spec: type[Spec] | None  # None if we have no such module
    arguments: tuple[Any, ...]  # mappings, or templates that give one; later ones win
    context: Context
    written: Variables  # the task as it stands in its file
    module: str = ""  # its name as written, which may be a template
    error: InputError | None = None  # fails the task if it is reached
    loop: Loop | None = None
    register: str | None = None
    changed_when: tuple[Any, ...] = ()
    failed_when: tuple[Any, ...] = ()
    retry: Retry | None = None
    listen: tuple[str, ...] = ()
    handler_group: Place | None = None  # decides between handlers of one name
    included: Context | None = None  # for include_tasks and include_role: what the included tasks start from
    implied: bool = False  # fact gathering and handler flushes, which nobody wrote
    is_silent: bool = False  # a role's check of its variables, which is shown and counted only if it fails

    def titled(self, name: str | None) -> str:
        prefix = f"{self.context.roles[0].name} : " if self.context.roles else ""
        return prefix + (name or self.action)

    @property
    def title(self) -> str:
        return self.titled(self.name)

    @property
    def meta_action(self) -> str | None:
        parts = self.arguments if self.action == "meta" else ()
        actions = (part.get("action") if isinstance(part, dict) else part for part in reversed(parts))
        return next((action for action in actions if isinstance(action, str)), None)

    @property
    def is_listed(self) -> bool:
        return not (self.implied or self.is_silent)

    @property
    def start_names(self) -> list[str]:
        """What `--start-at-task` may call it. A renamed task keeps its old name in a variable."""
        former = self.context.variables[0].get("provision_former_name") if self.context.variables else None
        return [self.title, self.name or "", *([self.titled(str(former)), str(former)] if former else [])]


class Block(NamedTuple):
    body: tuple[Node, ...]
    rescue: tuple[Node, ...] = ()
    always: tuple[Node, ...] = ()
    role: Role | None = None  # if these are the tasks of one
    once: str | None = None  # identifies a role with its parameters, which runs once in a play
    repeats: bool = False  # this use of the role runs even if it has run before
    is_written: bool = False  # as `block:`, and not made by an import or a role


Node = Task | Block


@dataclass
class Exports:
    """What the roles of a play add to it."""

    roles: list[Role] = field(default_factory=list)
    handlers: list[Task] = field(default_factory=list)
    earlier: tuple[Role, ...] = ()  # for a role's dependencies, the roles that came before it
    errors: list[InputError] = field(default_factory=list)  # of what could not be read, and was left out


class Question(NamedTuple):
    """An item of `vars_prompt`."""

    place: Place
    name: str
    prompt: Any
    default: Any
    private: bool
    confirm: bool
    encrypt: str | None
    salt: str | None
    salt_size: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Play:
    """One item of a playbook, with its roles and imports read."""

    place: Place
    name: str
    hosts: str
    context: Context
    variables: Variables
    vars_files: tuple[Any, ...]
    body: tuple[Node, ...]  # fact gathering, pre_tasks, roles, tasks and post_tasks, with the handler flushes
    exports: Exports
    questions: tuple[Question, ...] = ()
    serial: tuple[str, ...] = ()
    order: str = "inventory"
    strategy: str | None = None
    force_handlers: bool = False
    max_fail_percentage: float | None = None
    late_hosts: Any = None  # `hosts` as written, if it reads what earlier plays may change
    missing_vars_files: tuple[InputError, ...] = ()


def tasks_in(nodes: tuple[Node, ...]) -> list[Task]:
    return [
        task
        for node in nodes
        for task in ([node] if isinstance(node, Task) else tasks_in(node.body + node.rescue + node.always))
    ]
