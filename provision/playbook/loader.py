"""Reads lists of tasks, with their blocks, imports and roles."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place, UndefinedVariable
from provision.playbook import keywords
from provision.playbook.actions.import_role import ImportRole
from provision.playbook.argument_specs import EntryPoint
from provision.playbook.arguments import parse_arguments
from provision.playbook.catalog import find_module
from provision.playbook.files import with_any_suffix
from provision.playbook.handlers import handlers_in
from provision.playbook.model import Block, Context, Exports, Node, Role, Task, Variables
from provision.playbook.problems import collected
from provision.playbook.project_files import is_shipped
from provision.playbook.roles import (
    find_role,
    full_name,
    offer_templates,
    read_meta,
    role_file,
    role_name_in,
    role_variables,
    used_roles,
)
from provision.playbook.tasks import IMPORTS, read_task
from provision.source.files import shown
from provision.source.values import Map, place_of
from provision.source.yaml_reader import load_yaml
from provision.templating.markers import is_template
from provision.templating.plugins import load_plugins_beside
from provision.templating.scope import Scope

T = TypeVar("T")

MAX_INCLUDE_DEPTH = 50


class _NestsTooDeeply(InputError):
    pass


def check_depth(depth: int, what: str, place: Place) -> None:
    if depth >= MAX_INCLUDE_DEPTH:
        raise _NestsTooDeeply(f"{what} nest deeper than the limit of {MAX_INCLUDE_DEPTH}; is there a cycle?", place)


@contextlib.contextmanager
def left_out_if_wrong(errors: list[InputError], is_nested: bool) -> Iterator[None]:
    """Notes the error of one task, role or play, so that the rest are still read."""
    try:
        yield
    except InputError as error:
        if isinstance(error, _NestsTooDeeply) and is_nested:
            raise  # a cycle with two branches would never end
        errors.append(error)


class Loader:
    """Serves one play: when it is read, and again for each include at run time. Thread-safe."""

    def __init__(self, extra_vars: Variables, play_vars: Sequence[Variables], magic: Sequence[Variables] = ()) -> None:
        self._magic = magic
        self._extra_vars, self.play_vars = extra_vars, play_vars
        self._read: dict[tuple[Any, ...], Any] = {}
        self._reading = threading.Lock()

    def _once(self, read: Callable[..., T], *what: Any) -> T:
        """Each file is read once, however often a role is named or a file included."""
        with self._reading:
            if (read, *what) not in self._read:
                self._read[(read, *what)] = read(*what)
            found: T = self._read[(read, *what)]
            return found

    def _variables(self, role: Path, folder: str, stem: str, place: Place) -> Variables:
        try:
            return self._once(role_variables, role, folder, stem)
        except InputError as error:
            error.place = error.place or place
            raise

    def static_scope(self, context: Context) -> Scope:
        """The variables that are known before any target is."""
        return Scope(self.static_layers(context), context.search_path)

    def static_layers(self, context: Context) -> list[Variables]:
        defaults = [layer for role in context.roles for layer in role.defaults]
        return [*self.outranking_tasks(context), *self.outranking_inventory(context), *defaults]

    def outranking_tasks(self, context: Context) -> list[Variables]:
        """The layers that `set_fact` and `register` can't change."""
        places = {"playbook_dir": str(context.playbook_dir)}
        for role in context.roles[:1]:
            places.update(role_path=str(role.path), role_name=role.path.name, ansible_role_name=role.name)
        return [places, *self._magic, self._extra_vars, *context.parameters]

    def outranking_inventory(self, context: Context) -> list[Variables]:
        return [*context.variables, *(layer for role in context.roles for layer in role.variables), *self.play_vars]

    def nodes(self, written: Any, context: Context, exports: Exports, what: str, place: Place) -> tuple[Node, ...]:
        """What can't be read is left out, and its error is added to `exports`."""
        nodes, is_nested = list[Node](), bool(context.files)
        with left_out_if_wrong(exports.errors, is_nested):
            for item in keywords.require_list(written, what, place):
                if item is None:
                    continue
                with left_out_if_wrong(exports.errors, is_nested):
                    mapping = keywords.require_mapping(item, "a task", place_of(written, place))
                    nodes.append(self._node(mapping, context, exports))
        return tuple(nodes)

    def _node(self, written: Map, outer: Context, exports: Exports) -> Node:
        if "block" in written:
            with collected(exports.errors):
                keywords.refuse_unknown(written, keywords.BLOCK, "block")
            context = keywords.inherit(outer, written)
            body, rescue, always = (
                self.nodes(written.get(key), context, exports, key, written.place)
                for key in ("block", "rescue", "always")
            )
            return Block(body, rescue, always, is_written=True)
        for key in written.keys() & {"rescue", "always"}:
            raise InputError(f"'{key}' needs a `block:` beside it", written.place_of_key(key))
        if "hosts" in written:
            raise InputError("this is a play, where tasks were expected; use import_playbook for plays", written.place)
        task = read_task(written, outer)
        if any(map(is_template, task.context.tags)):
            tags = [tag for text in task.context.tags for tag in keywords.as_list(self._tag(text, task.context))]
            task = replace(task, context=replace(task.context, tags=keywords.tags_in(tags)))
        if task.action not in IMPORTS:
            return task
        include = task.action.replace("import", "include")
        if task.loop:
            raise InputError(f"{task.action} can't loop; use {include}", task.place)
        try:
            arguments = parse_arguments(task, self.static_scope(task.context))
        except UndefinedVariable as error:
            message = f"{error.message} when the playbook is read; use {include}"
            raise UndefinedVariable(message, error.place) from None
        return self.expand(task, arguments, task.context, exports)

    def _tag(self, text: str, context: Context) -> Any:
        try:
            return self.static_scope(context).render(text)
        except UndefinedVariable as error:
            hint = "a tag can use only variables of the play, its roles and includes, and -e"
            raise UndefinedVariable(f"{error.message}; {hint}", error.place) from None

    def expand(self, task: Task, arguments: Mapping[str, Any], context: Context, exports: Exports) -> Block:
        """The tasks that an import or include expands to."""
        if arguments.get("apply"):
            applied = keywords.require_mapping(arguments["apply"], "apply", task.place)
            keywords.refuse_unknown(applied, keywords.INHERITED | {"name"}, "block")
            context = keywords.inherit(context, applied)
        if "file" not in arguments:
            files = [arguments.get(f"{folder}_from") for folder in ("tasks", "vars", "defaults", "handlers")]
            identity = repr([files, task.written.get("vars"), task.loop and context.parameters[0]])
            return self.role(ImportRole(dict(arguments)), context, exports, task.place, identity)
        name = arguments["file"]
        folders = [*(file.parent for file in context.files), *(role.path / "tasks" for role in context.roles)]
        folders += [*(role.path for role in context.roles), context.playbook_dir, context.playbook_dir / "tasks"]
        path = next((folder / name for folder in folders if (folder / name).is_file()), None)
        if path is None:
            beside = {file.stem: file.name for file in folders[0].glob("*.y*ml")}  # a suffix makes any two look alike
            is_close = Path(name).stem in beside or did_you_mean(Path(name).stem, beside)
            hint = did_you_mean(name, list(beside.values())) if is_close else ""
            raise InputError(f"there is no task file '{name}' in {shown(folders[0]) or '.'}{hint}", task.place)
        return Block(self._file(path, context, exports, task.place))

    def _file(self, path: Path, context: Context, exports: Exports, place: Place) -> tuple[Node, ...]:
        check_depth(len(context.files), "includes", place)
        inner = replace(context, files=(path, *context.files))
        return self.nodes(self._once(load_yaml, path), inner, exports, "a file of tasks", Place(shown(path), 1))

    def offer_plugins(self, written: Any, context: Context) -> None:
        """Those of an item of `roles`, which also serve the tasks that come before it."""
        with contextlib.suppress(InputError):  # it is reported when the role is read
            if isinstance(name := role_name_in(written), str):
                load_plugins_beside(find_role(self.static_scope(context).render(name), context, None).path)

    def listed_role(self, written: Any, outer: Context, exports: Exports, fallback: Place, apart: str = "") -> Block:
        """An item of a play's `roles` or a role's `dependencies`. Those that differ in `apart` are no duplicates."""
        place = place_of(written, fallback)
        entry = written if isinstance(written, Map) else Map(place)
        name = role_name_in(written)
        if not isinstance(name, str):
            raise InputError("a role is given by its name, or as a mapping with `role: NAME`", place)
        parameters = {key: value for key, value in entry.items() if key not in {*keywords.INHERITED, "role", "name"}}
        context = keywords.inherit(outer, entry)
        context = replace(context, parameters=(parameters, *context.parameters))
        arguments = {"name": self.static_scope(context).render(name), "allow_duplicates": False}
        identity = repr([parameters, *(entry.get(key) for key in ("vars", "when", "tags"))])
        return self.role(ImportRole(ImportRole.parse(arguments)), context, exports, place, identity + apart, parameters)

    def role(
        self,
        wanted: ImportRole,
        outer: Context,
        exports: Exports,
        place: Place,
        identity: str = "",
        parameters: Variables | None = None,
    ) -> Block:
        path, replaced = find_role(wanted.name, outer, place)
        if replaced and wanted.tasks_from != "main" and not with_any_suffix([path / "tasks" / wanted.tasks_from]):
            path, replaced = replaced, None  # a project's own `links` need not know how offboarding removes them
        check_depth(len(outer.roles), "roles", place)
        load_plugins_beside(path)
        meta = self._once(read_meta, path)
        entry = meta.entry_points.get(wanted.tasks_from)
        if is_shipped(path) or any(declared.is_native for declared in meta.entry_points.values()):
            offer_templates(path, outer)
        defaults: tuple[Variables, ...] = (self._variables(path, "defaults", wanted.defaults_from, place),)
        # The other shipped roles and playbooks still read the variables of a role that has been replaced.
        read = [*([replaced] if replaced else []), *used_roles(entry.uses if entry else (), outer, place)]
        defaults += (self._borrowed(read, place),) if read else ()
        variables = self._variables(path, "vars", wanted.vars_from, place)
        role = Role(full_name(path), path, defaults, (variables,))
        below = Exports([], exports.handlers, (*exports.earlier, *exports.roles), exports.errors)
        collections = keywords.collections_in(meta.settings)  # a role never takes the play's
        inner = replace(outer, roles=(role, *outer.roles), collections=collections)
        dependencies = []
        for written in keywords.require_list(meta.settings.get("dependencies"), "dependencies", place):
            with left_out_if_wrong(exports.errors, is_nested=True):
                dependencies.append(self.listed_role(written, inner, below, place))
        # One run of a needed role serves all the roles whose variables it can see.
        private = [layer for layer in (*outer.parameters, *outer.variables) if layer]
        apart = f"{role.name} {private}" if private or outer.is_included or not wanted.public else ""
        for written in entry.needs if entry else ():
            if role_name_in(written) not in {other.name for other in (*below.earlier, *below.roles)}:
                dependencies.append(self.listed_role(written, inner, below, place, apart))
        role = replace(
            role,
            defaults=(*defaults, *(layer for needed in reversed(below.roles) for layer in needed.defaults)),
            variables=(variables, *(layer for needed in reversed(below.roles) for layer in needed.variables)),
            dependencies=tuple(name for needed in below.roles for name in (*needed.dependencies, needed.name)),
        )
        if wanted.public:
            exports.roles.append(role)
        context = replace(inner, roles=(role, *outer.roles))
        if handlers := role_file(path, "handlers", wanted.handlers_from, place):
            known = {handler.place for handler in exports.handlers}
            loaded = handlers_in(self._file(handlers, replace(context, when=()), exports, place))
            exports.handlers += [handler for handler in loaded if handler.place not in known]
        tasks = role_file(path, "tasks", wanted.tasks_from, place)
        repeats = wanted.allow_duplicates or meta.settings.get("allow_duplicates")
        body = self._file(tasks, context, exports, place) if tasks else ()
        if entry and wanted.rolespec_validate and (entry.options or not entry.is_native):
            body = (_validation(entry, context, parameters or {}, place), *body)
        return Block((*dependencies, Block(body, role=role, once=f"{path} {identity}", repeats=bool(repeats))))

    def _borrowed(self, roles: Sequence[Path], place: Place) -> Variables:
        """The defaults and variables of other roles, as one layer. Later ones win."""
        layers = (self._variables(role, folder, "main", place) for role in roles for folder in ("defaults", "vars"))
        return {name: value for layer in layers for name, value in layer.items()}


def _validation(entry: EntryPoint, context: Context, parameters: Variables, place: Place) -> Task:
    """The task that Ansible puts at the start of a role."""
    role = context.roles[0]
    about = {"type": "role", "name": role.name, "argument_spec_name": entry.name, "path": str(role.path)}
    arguments = {"argument_spec": entry, "validate_args_context": about}
    summary = entry.short_description and f" - {entry.short_description}"
    name = f"Validating arguments against arg spec '{entry.name}'{summary}"
    return Task(
        place=place,
        name="Check the variables" if entry.is_native else name,
        action="validate_argument_spec",
        spec=find_module("validate_argument_spec"),
        arguments=(arguments if entry.is_native else {**arguments, "provided_arguments": parameters},),
        context=context if entry.is_native else replace(context, tags=context.tags | {"always"}),
        written={},
        is_silent=entry.is_native,
    )
