"""Reads one task: which key is its module, and its arguments in any of Ansible's spellings."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from provision.agent.failure import BadArgument, did_you_mean
from provision.agent.fields import INT
from provision.agent.module import Spec
from provision.errors import InputError, Place
from provision.playbook import keywords
from provision.playbook.action import Action, Directive, check_variable_names
from provision.playbook.actions.meta import FOR_ALL_TARGETS
from provision.playbook.catalog import module_defaults, module_for, short_name
from provision.playbook.key_values import split_pairs
from provision.playbook.model import Context, Loop, Retry, Task
from provision.playbook.problems import collected
from provision.source.values import Map, Text, place_of
from provision.templating.markers import is_template

INCLUDES = ("include_tasks", "include_role")
IMPORTS = ("import_tasks", "import_role")

_FIRST_WORD = re.compile(r"\s*((?:\{\{.*?\}\}|\{%.*?%\}|\S)+)\s*(.*)", re.DOTALL)

# In a command, any other NAME=value belongs to the command.
_COMMAND_OPTIONS = (
    *("chdir", "creates", "removes", "executable", "warn"),
    *("stdin", "stdin_add_newline", "strip_empty_ends"),
)


def read_task(written: Map, outer: Context) -> Task:
    """Raises InputError if Ansible can't read it either. Any other mistake is kept for when the task is reached."""
    context = keywords.inherit(outer, written)
    name, value = _action(written, context)
    if "local_action" in written:
        context = replace(context, settings={**context.settings, "delegate_to": "localhost"})
    is_old, parameters = short_name(name) == "include", dict[Any, Any]()
    if is_old and isinstance(value, str):
        parameters, value = split_pairs(value, place_of(value, written.place), lambda name: name != "file")
    # An import is never reached: its tasks take its keywords, and their errors.
    errors = [] if short_name(name) in IMPORTS else list(context.errors.values())
    changed_when = failed_when = tuple[Any, ...]()
    retry = None
    with collected(errors):
        changed_when, failed_when = (keywords.conditions(written, key) for key in ("changed_when", "failed_when"))
        retry = _retry(written)
    task = Task(
        place=written.place,
        name=None if written.get("name") is None else written.as_typed("name"),
        action=name,
        spec=None,
        module=name,
        error=next(iter(errors), None),
        arguments=(),
        context=context,
        written=written,
        loop=_loop(written),
        register=_register(written),
        changed_when=changed_when,
        failed_when=failed_when,
        retry=retry,
        listen=tuple(map(str, keywords.as_list(written.get("listen")))),
    )
    if is_template(name):
        return task
    task = _with_module(task, name, value)
    return replace(task, included=_included(written, outer, is_old, parameters)) if task.action in INCLUDES else task


def with_module_named(task: Task, name: str) -> Task:
    """A task whose `action` is a template, once a target has rendered that."""
    assert isinstance(task.written, Map)
    template, value = _action(task.written, task.context)
    named = _with_module(task, name, value)
    if named.spec and issubclass(named.spec, Directive):
        raise InputError(f"a template can't name {name}; write `{name}:` in a task", place_of(template, task.place))
    return named


def _with_module(task: Task, name: str, value: Any) -> Task:
    # The old `include` was static or dynamic, as Ansible chose; dynamic works for every use.
    action = "include_tasks" if short_name(name) == "include" else short_name(name)
    context, errors, spec, given = task.context, [task.error] if task.error else [], None, list[Any]()
    with collected(errors):
        spec = module_for("include_tasks" if action == "include_tasks" else name, context)
        parts = [
            module_defaults(name, context),
            task.written.get("args"),
            *(_arguments(value, spec, action, task.place) if spec else []),
        ]
        for part in parts:
            if part is not None and not isinstance(part, dict) and not is_template(part):
                keywords.require_mapping(part, f"the arguments of {action}", task.place)
        given = parts
    task = replace(
        task,
        action=Text(action, place_of(task.module, task.place)),
        spec=spec,
        module=str(name),
        error=next(iter(errors), None),
        arguments=tuple(part for part in given if part),
    )
    is_for_all = bool(context.when) and task.meta_action in (*FOR_ALL_TARGETS, "clear_facts")
    if is_for_all or (spec and issubclass(spec, Action) and spec.runs_once):
        return replace(task, context=replace(context, settings={**context.settings, "run_once": True}))
    if task.meta_action == "end_role" and not context.roles:
        return replace(task, error=InputError("meta: end_role works only in a role; use end_host", task.place))
    return task


def _action(written: Map, context: Context) -> tuple[str, Any]:
    """The module's name, and what was given to it."""
    names = [key for key in written if key not in keywords.TASK and not str(key).startswith("with_")]
    explicit = [key for key in ("action", "local_action") if key in written]
    if len(names) + len(explicit) > 1 or any(name in keywords.UNSUPPORTED for name in names):
        modules = [key for key in names if module_for(str(key), context) or key == "include"]
        _refuse_extra(written, names, [*explicit, *modules], context)
    if names:
        return names[0] if isinstance(names[0], str) else str(names[0]), written[names[0]]
    if not explicit:
        raise InputError("this task names no module; add one, such as `file:` or `command:`", written.place)
    value, place = written[explicit[0]], written.place_of_key(explicit[0])
    if isinstance(value, Map) and isinstance(value.get("module"), str):
        name, line = _split_line(value["module"], explicit[0], place)
        rest, extra = Map(value.place), value.get("args") or Map(place)
        rest.update((key, item) for key, item in value.items() if key not in ("module", "args"))
        return name, _Parts([line, rest, extra])
    return _split_line(value, explicit[0], place)


class _Parts(list[Any]):
    """The arguments in the mapping of an `action`, which can give them in three ways at once."""


def _split_line(line: Any, keyword: str, fallback: Place) -> tuple[str, str | None]:
    words = _FIRST_WORD.fullmatch(line) if isinstance(line, str) else None
    if words is None:
        raise InputError(f"{keyword} takes a module's name and then its arguments", fallback)
    # What the operator marked !unsafe stays so.
    name, rest = (Text(part, fallback) if isinstance(line, Text) else part for part in words.groups())
    return name, rest or None


def _refuse_extra(written: Map, names: list[Any], modules: list[str], context: Context) -> None:
    if len(modules) > 1:
        message = f"a task runs one module, and this has both '{modules[0]}' and '{modules[1]}'; is a '- ' missing?"
        raise InputError(message, written.place_of_key(modules[1]))
    spec = module_for(modules[0], context) if modules else None
    for name in names:
        if spec and name not in modules and spec.field_named(name):
            message = f"'{name}' is an argument of {modules[0]}; indent it under `{modules[0]}:`"
            raise InputError(message, written.place_of_key(name))
    guesses = [name for name in names if name not in keywords.UNSUPPORTED and not did_you_mean(name, keywords.TASK)]
    loops = [key for key in written if str(key).startswith("with_")]
    keywords.refuse_unknown(written, {*keywords.TASK, *loops, *(modules or guesses[:1])}, "task")


def _arguments(value: Any, spec: type[Spec], action: str, fallback: Place) -> list[Any]:
    if isinstance(value, _Parts):
        return [part for given in value for part in _arguments(given, spec, action, fallback)]
    if isinstance(value, bool | int | float) and spec.free_form:
        value = str(value).lower()  # `command: true`
    if not isinstance(value, str):
        return [value]
    place = place_of(value, fallback)
    is_command = spec.free_form == "cmd"
    pairs, rest = split_pairs(value, place, lambda name: not is_command or name in _COMMAND_OPTIONS)
    if rest and spec.free_form:
        pairs[Text(spec.free_form, place)] = rest
    elif is_template(rest) and rest.startswith("{{"):
        return [rest, pairs]
    elif rest:
        raise InputError(f"{action} takes `name: value` or name=value arguments, and {rest[:60]!r} is neither", place)
    return [pairs]


def _loop(written: Map) -> Loop | None:
    keys = [key for key in written if key == "loop" or str(key).startswith("with_")]
    if len(keys) > 1:
        raise InputError(f"a task loops once; remove '{keys[0]}' or '{keys[1]}'", written.place_of_key(keys[1]))
    if not keys or (keys == ["loop"] and written["loop"] is None):
        return None
    [key], control = keys, written.get("loop_control") or Map(written.place)
    keywords.refuse_unknown(
        keywords.require_mapping(control, "loop_control", written.place), keywords.LOOP_CONTROL, "loop_control"
    )
    lookup = None if key == "loop" else Text(key.removeprefix("with_"), written.place_of_key(key))
    return Loop(written[key], lookup, control)


def _register(written: Map) -> str | None:
    name = written.get("register")
    try:
        if name is not None:
            check_variable_names({str(name).replace("{{", "{ {"): None})
    except BadArgument as error:
        raise InputError(f"register: {error.message}", written.place_of_key("register")) from None
    return None if name is None else str(name)


def _retry(written: Map) -> Retry | None:
    if written.get("until") is None and written.get("retries") is None:
        return None
    return Retry(
        keywords.conditions(written, "until"), keywords.literal(written, "retries", INT, 3), written.get("delay", 5)
    )


def _included(written: Map, outer: Context, is_old: bool, inline: dict[Any, Any]) -> Context:
    """An include's condition, tags, ignore_errors and timeout are its own. Its variables become parameters."""
    own = {"vars", "when", *(() if is_old else ("tags", "ignore_errors", "timeout"))}
    context = keywords.inherit(outer, written, keywords.INHERITED - own)
    parameters = (inline, keywords.variables_of(written), *context.parameters)
    return replace(context, parameters=parameters, is_included=True)
