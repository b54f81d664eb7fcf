"""Reads a playbook into plays."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from provision.agent.fields import BOOL, Choice
from provision.errors import InputError, Place, UndefinedVariable
from provision.playbook import keywords
from provision.playbook.catalog import short_name
from provision.playbook.files import collection_playbook, load_variables, shipped
from provision.playbook.handlers import handlers_in
from provision.playbook.loader import Loader, check_depth, left_out_if_wrong
from provision.playbook.model import Block, Context, Exports, Node, Play, Question, Task, Variables
from provision.playbook.problems import InputErrors, collected
from provision.playbook.tasks import read_task
from provision.source.files import shown
from provision.source.patterns import LOCAL_NAMES
from provision.source.project import current_project
from provision.source.values import Map, Text, place_of
from provision.source.yaml_reader import load_yaml
from provision.templating.markers import templates_in
from provision.templating.plugins import load_plugins_beside
from provision.templating.scope import Scope

_KNOWN_AT_START = ("serial", "order", "strategy", "force_handlers", "max_fail_percentage")
_ORDERS = Choice("inventory", "reverse_inventory", "sorted", "reverse_sorted", "shuffle")
_STRATEGIES = Choice("linear", "free", "host_pinned", "debug", "mitogen_linear", "mitogen_free", "mitogen_host_pinned")
_ON_IMPORTS = frozenset({"name", "vars", "tags", "when"})
_CHANGES_IN_A_RUN = re.compile(r"\b(groups|hostvars)\b")


class MissingVarsFile(InputError):
    pass


class _Reading(NamedTuple):
    extra_vars: Variables
    magic: Variables
    errors: list[InputError]


class Playbook(NamedTuple):
    path: Path
    plays: list[tuple[Play, Loader]]

    @property
    def is_local(self) -> bool:
        """Whether it needs no inventory."""
        return all(name in LOCAL_NAMES for play, _ in self.plays for name in keywords.as_list(play.hosts))


def load_playbook(
    path: Path, extra_vars: Variables, magic: Variables | None = None, errors: list[InputError] | None = None
) -> Playbook:
    """Raises all the errors together. Given a list of `errors`, it adds them there, and gives what it could read."""
    current_project().run_settings.refuse("run")
    reading, plays = _Reading(extra_vars, {} if magic is None else magic, [] if errors is None else errors), []
    with collected(reading.errors):
        plays = _plays(path, Context(path.parent), reading, 0)
    if errors is None and reading.errors:
        raise InputErrors(reading.errors)
    return Playbook(path, plays)


def _plays(path: Path, outer: Context, reading: _Reading, depth: int) -> list[tuple[Play, Loader]]:
    start = Place(shown(path), 1)
    document = keywords.require_list(load_yaml(path), "a playbook", start)
    if not document:
        raise InputError("this playbook is empty; start a play with `- hosts: all`", start)
    load_plugins_beside(path.parent)
    context, plays = replace(outer, playbook_dir=path.parent, playbook_dirs=(path.parent, *outer.playbook_dirs)), []
    for item in document:
        with left_out_if_wrong(reading.errors, is_nested=depth > 0):
            written = keywords.require_mapping(item, "a play", start)
            key = next((key for key in written if short_name(str(key)) in ("import_playbook", "include")), None)
            plays += _imported(written, key, context, reading, depth) if key else [_play(written, context, reading)]
    return plays


def _imported(written: Map, key: str, outer: Context, reading: _Reading, depth: int) -> list[tuple[Play, Loader]]:
    keywords.refuse_unknown(written, {key, *_ON_IMPORTS, *keywords.INHERITED}, "playbook import")
    for idle in (name for name in written if name != key and name not in _ON_IMPORTS):
        keywords.warn(f"'{idle}' has no effect on {key}; put it in the plays", written.place_of_key(idle))
    inner, folder = keywords.inherit(outer, written, _ON_IMPORTS), outer.playbook_dir
    scope = Scope([{"playbook_dir": str(folder)}, reading.magic, reading.extra_vars, *inner.variables], [folder])
    name = str(scope.render(written[key]))
    found = next((file for file in (folder / name, shipped("playbooks") / name) if file.is_file()), None)
    found = found or collection_playbook(name)
    if found is None:
        raise InputError(f"there is no playbook {shown(folder / name)}", written.place)
    check_depth(depth, "imports", written.place)
    return _plays(found, inner, reading, depth + 1)


def _play(written: Map, outer: Context, reading: _Reading) -> tuple[Play, Loader]:
    place, exports = written.place, Exports(errors=reading.errors)
    if written.keys() & {"hosts", "tasks", "roles"}:
        with collected(exports.errors):
            keywords.refuse_unknown(written, keywords.PLAY, "play")
    if not written.get("hosts"):
        raise InputError("a play needs `hosts:`, such as `hosts: all`; tasks go under its `tasks:`", place)
    written.update(
        {key: value for key, value in current_project().run_settings.play_keywords.items() if key not in written}
    )
    # A play's variables rank below its roles', so they are kept apart from those of blocks and tasks.
    variables = dict(keywords.variables_of(written))
    for layer in reversed(outer.variables):
        variables.update(layer)
    context = keywords.inherit(replace(outer, variables=()), written, keywords.INHERITED - {"vars"})
    if written.get("user") is not None:  # the old name of remote_user
        context = replace(context, settings={"remote_user": written["user"], **context.settings})
    vars_files = keywords.as_list(written.get("vars_files"))
    known: list[Variables] = [variables]
    of_play = {"ansible_play_name": written.get("name") or written["hosts"]}
    loader, missing = Loader(reading.extra_vars, known, [reading.magic, of_play]), []
    for entry in vars_files:
        try:
            known.insert(0, load_variables(find_vars_file(entry, loader.static_scope(context), place)))
        except UndefinedVariable:
            continue  # its name depends on the target
        except MissingVarsFile as error:
            missing.append(error)
        except InputError as error:
            exports.errors.append(error)

    def section(key: str) -> Block:
        return Block(loader.nodes(written.get(key), context, exports, key, written.place_of_key(key)))

    for entry in keywords.as_list(written.get("roles")) if written.get("pre_tasks") else ():
        loader.offer_plugins(entry, context)
    flush = _implicit_task(Map(place), "meta", "flush_handlers", context)
    body: list[Node] = [*_gathering(written, context, loader.static_scope(context)), section("pre_tasks"), flush]
    for entry in keywords.require_list(written.get("roles"), "roles", place):
        with collected(exports.errors):
            body.append(loader.listed_role(entry, context, exports, place))
    body += [section("tasks"), flush, section("post_tasks"), flush]
    exports.handlers += handlers_in(section("handlers").body)
    scope = loader.static_scope(context)
    hosts = written.as_typed("hosts")
    is_late = any(_CHANGES_IN_A_RUN.search(text) for text in templates_in(hosts))
    pattern = pattern_of(hosts if is_late else scope.render(hosts))
    rendered = Map(place)
    rendered.update((key, scope.render(written[key])) for key in written if key in _KNOWN_AT_START)
    return Play(
        place=place,
        name=_name(written, scope) or pattern,
        hosts=Text(pattern, written.place_of_key("hosts")),
        late_hosts=hosts if is_late else None,
        context=context,
        variables=variables,
        vars_files=vars_files,
        body=tuple(body),
        exports=exports,
        questions=tuple(_question(entry, place) for entry in keywords.as_list(written.get("vars_prompt"))),
        serial=_serial(rendered),
        order=keywords.literal(rendered, "order", _ORDERS, "inventory"),
        strategy=_strategy(rendered),
        force_handlers=keywords.literal(rendered, "force_handlers", BOOL, False),
        max_fail_percentage=keywords.literal(rendered, "max_fail_percentage", keywords.PERCENTAGE),
        missing_vars_files=tuple(missing),
    ), loader


def pattern_of(hosts: Any) -> str:
    return ",".join(map(str, keywords.as_list(hosts)))


def _strategy(rendered: Map) -> str | None:
    if isinstance(rendered.get("strategy"), str):
        rendered["strategy"] = short_name(rendered["strategy"])
    strategy: str | None = keywords.literal(rendered, "strategy", _STRATEGIES)
    if strategy == "debug":
        keywords.warn("there is no debugger, so this play runs as `linear`", rendered.place_of_key("strategy"))
    return "linear" if strategy == "debug" else strategy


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
    sizes = tuple("0" if re.fullmatch(r"-\d+", size) else size for size in sizes)  # all that are left
    if not all(size.removesuffix("%").isdecimal() for size in sizes):
        raise InputError("serial takes a number, a percentage or a list of them", rendered.place_of_key("serial"))
    return sizes


def find_vars_file(entry: Any, scope: Scope, fallback: Place) -> Path:
    """An item of `vars_files`: a name, or a list of names of which the first that exists counts."""
    names = [str(scope.render(name)) for name in keywords.as_list(entry)]
    found = next((path for name in names for path in scope.candidates(name, "vars") if path.is_file()), None)
    if found is None:
        raise MissingVarsFile(f"vars_files: there is no file {' or '.join(names)}", place_of(entry, fallback))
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
