"""Reads a playbook into plays."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from provision.agent.fields import BOOL, INT, Choice
from provision.errors import InputError, Place, UndefinedVariable
from provision.playbook import keywords
from provision.playbook.catalog import short_name
from provision.playbook.files import load_variables, shipped
from provision.playbook.loader import MAX_INCLUDE_DEPTH, Loader
from provision.playbook.model import Block, Context, Exports, Node, Play, Question, Task, Variables, tasks_in
from provision.playbook.tasks import read_task
from provision.source.files import shown
from provision.source.patterns import LOCAL_NAMES
from provision.source.project import current_project
from provision.source.values import Map, Text, place_of
from provision.source.yaml_reader import load_yaml
from provision.templating.plugins import load_plugins_beside
from provision.templating.scope import Scope

_KNOWN_AT_START = ("serial", "order", "strategy", "force_handlers", "max_fail_percentage")
_ORDERS = Choice("inventory", "reverse_inventory", "sorted", "reverse_sorted", "shuffle")
_STRATEGIES = Choice("linear", "free", "host_pinned", "mitogen_linear", "mitogen_free")


class Playbook(NamedTuple):
    path: Path
    plays: list[tuple[Play, Loader]]

    @property
    def is_local(self) -> bool:
        """Whether it needs no inventory."""
        return all(name in LOCAL_NAMES for play, _ in self.plays for name in keywords.as_list(play.hosts))


def load_playbook(path: Path, extra_vars: Variables) -> Playbook:
    return Playbook(path, _plays(path, Context(path.parent), extra_vars, 0))


def _plays(path: Path, outer: Context, extra_vars: Variables, depth: int) -> list[tuple[Play, Loader]]:
    start = Place(shown(path), 1)
    document = keywords.require_list(load_yaml(path), "a playbook", start)
    if not document:
        raise InputError("this playbook is empty; start a play with `- hosts: all`", start)
    load_plugins_beside(path.parent)
    context, plays = replace(outer, playbook_dir=path.parent, playbook_dirs=(path.parent, *outer.playbook_dirs)), []
    for written in (keywords.require_mapping(item, "a play", start) for item in document):
        imports = [key for key in written if short_name(str(key)) in ("import_playbook", "include")]
        if not imports:
            plays.append(_play(written, context, extra_vars))
            continue
        keywords.refuse_unknown(written, {imports[0], "name", "vars", "tags", "when"}, "playbook import")
        inner = keywords.inherit(context, written)
        name = str(
            Scope([extra_vars, *inner.variables, {"playbook_dir": str(path.parent)}]).render(written[imports[0]])
        )
        found = next((file for file in (path.parent / name, shipped("playbooks") / name) if file.is_file()), None)
        if found is None:
            raise InputError(f"there is no playbook {shown(path.parent / name)}", written.place)
        if depth >= MAX_INCLUDE_DEPTH:
            raise InputError(
                f"imports nest deeper than the limit of {MAX_INCLUDE_DEPTH}; is there a cycle?", written.place
            )
        plays += _plays(found, inner, extra_vars, depth + 1)
    return plays


def _play(written: Map, outer: Context, extra_vars: Variables) -> tuple[Play, Loader]:
    place = written.place
    if written.keys() & {"hosts", "tasks", "roles"}:
        keywords.refuse_unknown(written, keywords.PLAY, "play")
    if not written.get("hosts"):
        raise InputError("a play needs `hosts:`, such as `hosts: all`; tasks go under its `tasks:`", place)
    # A play's variables rank below its roles', so they are kept apart from those of blocks and tasks.
    variables = dict(keywords.variables_of(written))
    for layer in reversed(outer.variables):
        variables.update(layer)
    context = keywords.inherit(replace(outer, variables=()), written, keywords.INHERITED - {"vars"})
    vars_files = keywords.as_list(written.get("vars_files"))
    known: list[Variables] = [variables]
    loader, exports = Loader(extra_vars, known), Exports()
    for entry in vars_files:
        try:
            known.insert(0, load_variables(find_vars_file(entry, loader.static_scope(context), place)))
        except UndefinedVariable:
            continue  # its name depends on the target

    def section(key: str) -> Block:
        return Block(loader.nodes(written.get(key), context, exports, key, written.place_of_key(key)))

    flush = _implicit_task(Map(place), "meta", "flush_handlers", context)
    body: list[Node] = [*_gathering(written, context, loader.static_scope(context)), section("pre_tasks"), flush]
    for entry in keywords.require_list(written.get("roles"), "roles", place):
        body.append(loader.listed_role(entry, context, exports, place))
    body += [section("tasks"), flush, section("post_tasks"), flush]
    exports.handlers += tasks_in(section("handlers").body)
    scope = loader.static_scope(context)
    hosts = ",".join(map(str, keywords.as_list(scope.render(written.as_typed("hosts")))))
    rendered = Map(place)
    rendered.update((key, scope.render(written[key])) for key in written if key in _KNOWN_AT_START)
    return Play(
        place=place,
        name=_name(written, scope) or hosts,
        hosts=Text(hosts, written.place_of_key("hosts")),
        context=context,
        variables=variables,
        vars_files=vars_files,
        body=tuple(body),
        exports=exports,
        questions=tuple(_question(entry, place) for entry in keywords.as_list(written.get("vars_prompt"))),
        serial=_serial(rendered),
        order=keywords.literal(rendered, "order", _ORDERS, "inventory"),
        strategy=keywords.literal(rendered, "strategy", _STRATEGIES),
        force_handlers=keywords.literal(rendered, "force_handlers", BOOL, False),
        max_fail_percentage=keywords.literal(rendered, "max_fail_percentage", INT),
    ), loader


def _name(written: Map, scope: Scope) -> str:
    try:
        return str(scope.render(written.get("name")) or "")
    except UndefinedVariable:
        return str(written["name"])


def _question(entry: Any, fallback: Place) -> Question:
    written = keywords.require_mapping(entry, "an item of vars_prompt", fallback)
    keywords.refuse_unknown(written, {"unsafe", *Question._fields} - {"place"}, "vars_prompt item")
    if not isinstance(name := written.get("name"), str):
        raise InputError("vars_prompt: each item needs a `name:`", written.place)
    return Question(
        written.place,
        name,
        prompt=written.get("prompt", name),
        default=written.get("default"),
        private=keywords.literal(written, "private", BOOL, True),
        confirm=keywords.literal(written, "confirm", BOOL, False),
        encrypt=written.get("encrypt"),
        salt=written.get("salt"),
        salt_size=written.get("salt_size"),
    )


def _serial(rendered: Map) -> tuple[str, ...]:
    sizes = tuple(str(size).strip() for size in keywords.as_list(rendered.get("serial")))
    if not all(size.removesuffix("%").isdecimal() for size in sizes):
        raise InputError("serial takes a number, a percentage or a list of them", rendered.place_of_key("serial"))
    return sizes


def find_vars_file(entry: Any, scope: Scope, fallback: Place) -> Path:
    """An item of `vars_files`: a name, or a list of names of which the first that exists counts."""
    names = [str(scope.render(name)) for name in keywords.as_list(entry)]
    found = next((path for name in names for path in scope.candidates(name, "vars") if path.is_file()), None)
    if found is None:
        raise InputError(f"vars_files: there is no file {' or '.join(names)}", place_of(entry, fallback))
    return found


def _implicit_task(written: Map, action: str, arguments: Any, context: Context) -> Task:
    written[Text(action, written.place)] = arguments
    return replace(read_task(written, replace(context, tags=context.tags | {"always"})), implied=True)


def _gathering(play: Map, context: Context, scope: Scope) -> list[Task]:
    rendered = Map(play.place)
    rendered["gather_facts"] = scope.render(play.get("gather_facts"))
    if not keywords.literal(rendered, "gather_facts", BOOL, current_project().gathers_facts):
        return []
    written, arguments = Map(play.place), Map(play.place)
    written["name"] = "Gathering Facts"
    arguments.update((key, play[key]) for key in play if key in ("gather_subset", "gather_timeout", "fact_path"))
    return [_implicit_task(written, "setup", arguments, context)]
