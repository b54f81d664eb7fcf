"""Reads one task: which key is its module, and its arguments in any of Ansible's spellings."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from provision.agent.failure import BadArgument, did_you_mean
from provision.agent.fields import INT
from provision.agent.module import Spec
from provision.errors import InputError, Place
from provision.playbook import keywords
from provision.playbook.action import Action, check_variable_names
from provision.playbook.catalog import module_for, short_name, takes_defaults
from provision.playbook.key_values import split_pairs
from provision.playbook.model import Context, Loop, Retry, Task
from provision.source.values import Map, Text, place_of
from provision.templating.markers import is_template

INCLUDES = ("include_tasks", "include_role")

# In a command, any other NAME=value belongs to the command.
_COMMAND_OPTIONS = (
    *("chdir", "creates", "removes", "executable", "warn"),
    *("stdin", "stdin_add_newline", "strip_empty_ends"),
)


def read_task(written: Map, outer: Context) -> Task:
    name, value = _action(written, outer)
    # The old `include` was static or dynamic, as Ansible chose; dynamic works for every use.
    action = "include_tasks" if short_name(name) == "include" else short_name(name)
    context = keywords.inherit(outer, written)
    spec = module_for("include_tasks" if action == "include_tasks" else name, context)
    if "local_action" in written:
        context = replace(context, settings={**context.settings, "delegate_to": "localhost"})
    if spec and issubclass(spec, Action) and spec.runs_once:
        context = replace(context, settings={**context.settings, "run_once": True})
    is_old, parameters = short_name(name) == "include", dict[Any, Any]()
    if is_old and isinstance(value, str):
        parameters, value = split_pairs(value, place_of(value, written.place), lambda name: name != "file")
    defaults = [part[key] for part in context.module_defaults for key in part if takes_defaults(key, name, context)][
        -1:
    ]
    given = [*defaults, written.get("args"), *(_arguments(value, spec, action, written.place) if spec else [])]
    for part in given:
        if part is not None and not isinstance(part, dict) and not is_template(part):
            keywords.require_mapping(part, f"the arguments of {action}", written.place)
    return Task(
        place=written.place,
        name=None if written.get("name") is None else written.as_typed("name"),
        action=Text(action, place_of(name, written.place)),
        spec=spec,
        module=str(name),
        arguments=tuple(part for part in given if part),
        context=context,
        written=written,
        loop=_loop(written),
        register=_register(written),
        changed_when=keywords.conditions(written, "changed_when"),
        failed_when=keywords.conditions(written, "failed_when"),
        retry=_retry(written),
        listen=tuple(map(str, keywords.as_list(written.get("listen")))),
        included=_included(written, outer, is_old, parameters) if action in INCLUDES else None,
    )


def _action(written: Map, context: Context) -> tuple[str, Any]:
    """The module's name, and what was given to it."""
    names = [key for key in written if key not in keywords.TASK and not str(key).startswith("with_")]
    explicit = [key for key in ("action", "local_action") if key in written]
    modules = [key for key in names if module_for(str(key), context) or key == "include"]
    if len(names) + len(explicit) > 1 or any(name in keywords.UNSUPPORTED for name in names):
        _refuse_extra(written, names, [*explicit, *modules], context)
    if names:
        return names[0] if isinstance(names[0], str) else str(names[0]), written[names[0]]
    if not explicit:
        raise InputError("this task names no module; add one, such as `file:` or `command:`", written.place)
    value, place = written[explicit[0]], written.place_of_key(explicit[0])
    if isinstance(value, Map) and isinstance(value.get("module"), str):
        rest = Map(value.place)
        rest.update((key, item) for key, item in value.items() if key not in ("module", "args"))
        rest.update(value.get("args") or {})
        return value["module"], rest
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{explicit[0]} takes a module's name and then its arguments", place)
    name, *rest_of_line = value.split(None, 1)
    return Text(name, place), Text(rest_of_line[0], place) if rest_of_line else None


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
    if not keys:
        return None
    [key], control = keys, written.get("loop_control") or Map(written.place)
    keywords.refuse_unknown(
        keywords.require_mapping(control, "loop_control", written.place), keywords.LOOP_CONTROL, "loop_control"
    )
    values = written[key]
    if key == "loop" and not is_template(values) and not isinstance(values, list):
        hint = (
            f'write "{{{{ {values} }}}}" for a variable' if isinstance(values, str) else "use dict2items on a mapping"
        )
        raise InputError(f"loop takes a list; {hint}", written.place_of_key(key))
    return Loop(values, None if key == "loop" else Text(key.removeprefix("with_"), written.place_of_key(key)), control)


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
    """An include's condition and tags decide only whether it happens. Its variables become parameters."""
    context = keywords.inherit(outer, written, keywords.INHERITED - {"vars", "when", *(() if is_old else ("tags",))})
    parameters = (inline, keywords.variables_of(written), *context.parameters)
    return replace(context, parameters=parameters, is_included=True)
