"""Reads lists of tasks, with their blocks, imports and roles."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place, UndefinedVariable
from provision.playbook import keywords
from provision.playbook.actions.import_role import ImportRole
from provision.playbook.arguments import parse_arguments
from provision.playbook.files import load_variables, shipped, with_any_suffix
from provision.playbook.model import Block, Context, Exports, Node, Role, Task, Variables, tasks_in
from provision.playbook.tasks import read_task
from provision.source.files import shown
from provision.source.project import current_project
from provision.source.values import Map, place_of
from provision.source.yaml_reader import load_yaml
from provision.templating.markers import is_template
from provision.templating.plugins import load_plugins_beside
from provision.templating.scope import Scope

MAX_INCLUDE_DEPTH = 50


class Loader:
    """Serves one play: when it is read, and again for each include at run time. Thread-safe."""

    def __init__(self, extra_vars: Variables, play_vars: Sequence[Variables]) -> None:
        self._extra_vars, self.play_vars = extra_vars, play_vars
        self._documents: dict[Path, Any] = {}
        self._reading = threading.Lock()

    def _document(self, path: Path) -> Any:
        with self._reading:
            if path not in self._documents:
                self._documents[path] = load_yaml(path)
            return self._documents[path]

    def static_scope(self, context: Context) -> Scope:
        """The variables that are known before any target is."""
        of_roles = [layer for role in context.roles for layer in role.variables]
        defaults = [layer for role in context.roles for layer in role.defaults]
        places = {"playbook_dir": str(context.playbook_dir)}
        places.update({"role_path": str(context.roles[0].path)} if context.roles else {})
        layers = [places, self._extra_vars, *context.parameters, *context.variables, *of_roles, *self.play_vars]
        return Scope([*layers, *defaults], context.search_path)

    def nodes(self, written: Any, context: Context, exports: Exports, what: str, place: Place) -> tuple[Node, ...]:
        items = keywords.require_list(written, what, place)
        return tuple(
            self._node(keywords.require_mapping(item, "a task", place_of(written, place)), context, exports)
            for item in items
            if item is not None
        )

    def _node(self, written: Map, outer: Context, exports: Exports) -> Node:
        if "block" in written:
            keywords.refuse_unknown(written, keywords.BLOCK, "block")
            context = keywords.inherit(outer, written)
            body, rescue, always = (
                self.nodes(written.get(key), context, exports, key, written.place)
                for key in ("block", "rescue", "always")
            )
            return Block(body, rescue, always)
        for key in written.keys() & {"rescue", "always"}:
            raise InputError(f"'{key}' needs a `block:` beside it", written.place_of_key(key))
        if "hosts" in written:
            raise InputError("this is a play, where tasks were expected; use import_playbook for plays", written.place)
        task = read_task(written, outer)
        if any(map(is_template, task.context.tags)):
            tags = [tag for text in task.context.tags for tag in keywords.as_list(self._tag(text, task.context))]
            task = replace(task, context=replace(task.context, tags=keywords.tags_in(tags)))
        if task.action not in ("import_tasks", "import_role"):
            return task
        include = task.action.replace("import", "include")
        if task.loop:
            raise InputError(f"{task.action} can't loop; use {include}", task.place)
        try:
            arguments = parse_arguments(task, self.static_scope(task.context))
        except UndefinedVariable as error:
            raise InputError(f"{error.message} when the playbook is read; use {include}", error.place) from None
        return self.expand(task, arguments, task.context, exports)

    def _tag(self, text: str, context: Context) -> Any:
        try:
            return self.static_scope(context).render(text)
        except UndefinedVariable as error:
            hint = "a tag can use only variables of the play, its roles and includes, and -e"
            raise InputError(f"{error.message}; {hint}", error.place) from None

    def expand(self, task: Task, arguments: Mapping[str, Any], context: Context, exports: Exports) -> Block:
        """The tasks that an import or include expands to."""
        if arguments.get("apply"):
            applied = keywords.require_mapping(arguments["apply"], "apply", task.place)
            keywords.refuse_unknown(applied, keywords.INHERITED, "block")
            context = keywords.inherit(context, applied)
        if "file" not in arguments:
            return self.role(ImportRole(dict(arguments)), context, exports, task.place)
        name = arguments["file"]
        folders = [*(file.parent for file in context.files), *(role.path / "tasks" for role in context.roles)]
        folders += [*(role.path for role in context.roles), context.playbook_dir, context.playbook_dir / "tasks"]
        path = next((folder / name for folder in folders if (folder / name).is_file()), None)
        if path is None:
            hint = did_you_mean(name, [file.name for file in folders[0].glob("*.y*ml")])
            raise InputError(f"there is no task file '{name}' in {shown(folders[0]) or '.'}{hint}", task.place)
        return Block(self._file(path, context, exports, task.place))

    def _file(self, path: Path, context: Context, exports: Exports, place: Place) -> tuple[Node, ...]:
        if len(context.files) >= MAX_INCLUDE_DEPTH:
            raise InputError(f"includes nest deeper than the limit of {MAX_INCLUDE_DEPTH}; is there a cycle?", place)
        inner = replace(context, files=(path, *context.files))
        return self.nodes(self._document(path), inner, exports, "a file of tasks", Place(shown(path), 1))

    def listed_role(self, written: Any, outer: Context, exports: Exports, fallback: Place) -> Block:
        """An item of a play's `roles` or a role's `dependencies`."""
        place = place_of(written, fallback)
        entry = written if isinstance(written, Map) else Map(place)
        name = entry.get("role", entry.get("name")) if entry is written else written
        if not isinstance(name, str):
            raise InputError("a role is given by its name, or as a mapping with `role: NAME`", place)
        parameters = {key: value for key, value in entry.items() if key not in {*keywords.INHERITED, "role", "name"}}
        context = keywords.inherit(outer, entry)
        context = replace(context, parameters=(parameters, *context.parameters))
        arguments = {"name": self.static_scope(context).render(name), "allow_duplicates": False}
        identity = repr([parameters, *(entry.get(key) for key in ("vars", "when", "tags"))])
        return self.role(ImportRole(ImportRole.parse(arguments)), context, exports, place, identity)

    def role(self, wanted: ImportRole, outer: Context, exports: Exports, place: Place, identity: str = "") -> Block:
        path = _find_role(wanted.name, outer, place)
        if len(outer.roles) >= MAX_INCLUDE_DEPTH:
            raise InputError(f"roles nest deeper than the limit of {MAX_INCLUDE_DEPTH}; is there a cycle?", place)
        load_plugins_beside(path)
        defaults, variables = (
            _role_variables(path, folder, stem, place)
            for folder, stem in (("defaults", wanted.defaults_from), ("vars", wanted.vars_from))
        )
        role = Role(path.name, path, (defaults,), (variables,))
        meta_file = _role_file(path, "meta", "main", place)
        meta = load_variables(meta_file) if meta_file else {}
        below = Exports([], exports.handlers)
        dependencies = tuple(
            self.listed_role(entry, replace(outer, roles=(role, *outer.roles)), below, place)
            for entry in keywords.require_list(meta.get("dependencies"), "dependencies", place)
        )
        role = replace(
            role,
            defaults=(defaults, *(layer for needed in reversed(below.roles) for layer in needed.defaults)),
            variables=(variables, *(layer for needed in reversed(below.roles) for layer in needed.variables)),
        )
        if wanted.public:
            exports.roles.append(role)
        context = replace(outer, roles=(role, *outer.roles))
        if handlers := _role_file(path, "handlers", wanted.handlers_from, place):
            known = {handler.place for handler in exports.handlers}
            loaded = tasks_in(self._file(handlers, replace(context, when=()), exports, place))
            exports.handlers += [handler for handler in loaded if handler.place not in known]
        tasks = _role_file(path, "tasks", wanted.tasks_from, place)
        repeats = wanted.allow_duplicates or meta.get("allow_duplicates")
        body = self._file(tasks, context, exports, place) if tasks else ()
        return Block((*dependencies, Block(body, role=role, once=None if repeats else f"{path} {identity}")))


def _find_role(name: str, context: Context, place: Place) -> Path:
    folders = [
        context.playbook_dir / "roles",
        *current_project().roles_path,
        *(role.path.parent for role in context.roles),
        context.playbook_dir,
    ]
    folders += [
        current_project().root.absolute() / "roles",
        Path.home() / ".ansible/roles",
        shipped("playbooks") / "roles",
    ]
    for path in (folder / Path(name).expanduser() for folder in folders):
        if any((path / part).is_dir() for part in ("tasks", "meta", "defaults", "vars", "handlers")):
            return path
    hint = did_you_mean(name, [path.name for folder in folders for path in folder.glob("*/")])
    raise InputError(f"there is no role '{name}' in {shown(folders[0])}{hint}", place_of(name, place))


def _role_file(role: Path, folder: str, stem: str, place: Place) -> Path | None:
    found = with_any_suffix([role / folder / stem])
    if found is None and stem != "main":
        raise InputError(f"the role {role.name} has no {folder}/{stem}", place)
    return found


def _role_variables(role: Path, folder: str, stem: str, place: Place) -> Variables:
    if (role / folder / stem).is_dir():
        files = sorted(file for file in (role / folder / stem).rglob("*") if file.suffix in (".yml", ".yaml", ".json"))
        return {name: value for file in files for name, value in load_variables(file).items()}
    file = _role_file(role, folder, stem, place)
    return load_variables(file) if file else {}
