"""The keywords of plays, blocks and tasks, and how inner ones combine with outer ones."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from provision.agent.failure import BadArgument, did_you_mean
from provision.agent.fields import ANY, BOOL, INT, TEXT, Choice, Kind, ListOf, UmaskKind
from provision.agent.module import UNKNOWN
from provision.errors import InputError, Place
from provision.playbook.action import check_variable_names
from provision.playbook.activation import Activate
from provision.playbook.model import Context, Variables
from provision.source.values import Map, kind_of, place_of
from provision.templating.markers import is_template, templates_in


class _Seconds(Kind[float]):
    name = "number"

    def parse(self, value: Any) -> float:
        if not re.fullmatch(r"\d{1,9}(\.\d*)?|\.\d+", str(value)):
            raise BadArgument(f"expected a number of seconds, got {value!r}")
        return float(value)


UMASK, SECONDS = UmaskKind(number_format="d"), _Seconds()

# Of these, the innermost wins.
SETTINGS: Mapping[str, Kind[Any]] = {
    **dict.fromkeys(("become", "check_mode", "diff", "no_log", "ignore_errors"), BOOL),
    **dict.fromkeys(("run_once", "delegate_facts", "any_errors_fatal", "ignore_unreachable"), BOOL),
    **dict.fromkeys(("become_user", "become_flags", "delegate_to", "remote_user", "connection"), TEXT),
    **dict.fromkeys(("port", "throttle", "timeout", "async", "poll"), INT),
    "become_method": Choice("sudo", "ansible.builtin.sudo"),
    "umask": UMASK,
    "notify": ListOf(TEXT),
    "collections": ANY,  # modules are found by their short names in any case
}
INHERITED = frozenset({*SETTINGS, "vars", "when", "tags", "environment", "activate", "slurm", "module_defaults"})
BLOCK = INHERITED | {"name", "block", "rescue", "always"}
TASK = INHERITED | {
    *("name", "action", "local_action", "args", "register", "changed_when", "failed_when"),
    *("loop", "loop_control", "until", "retries", "delay", "listen"),
}
PLAY = (INHERITED - {"when", "notify", "delegate_to"}) | {
    *("name", "hosts", "gather_facts", "gather_subset", "gather_timeout", "fact_path", "vars_files", "vars_prompt"),
    *("pre_tasks", "roles", "tasks", "post_tasks", "handlers"),
    *("serial", "order", "strategy", "force_handlers", "max_fail_percentage"),
}
LOOP_CONTROL = frozenset({"loop_var", "index_var", "label", "pause", "extended", "extended_allitems", "break_when"})
UNSUPPORTED = {
    "debugger": "run with -v",
    "become_exe": "put the sudo to use first on PATH",
    "sudo": "write `become`",
    "sudo_user": "write `become_user`",
}


def require_mapping(value: Any, what: str, fallback: Place) -> Map:
    if not isinstance(value, Map):
        raise InputError(f"{what} must be a mapping of `name: value`, not {kind_of(value)}", place_of(value, fallback))
    return value


def require_list(value: Any, what: str, fallback: Place) -> list[Any]:
    if value is not None and not isinstance(value, list):
        message = f"{what} must be a list, not {kind_of(value)}; start each item with '- '"
        raise InputError(message, place_of(value, fallback))
    return value or []


def refuse_unknown(written: Map, known: Collection[str], what: str) -> None:
    for key in written:
        if key in UNSUPPORTED:
            raise InputError(f"'{key}' is not supported: {UNSUPPORTED[key]}", written.place_of_key(key))
        if key not in known:
            hint = did_you_mean(key, known) or ("; is it indented too little?" if what != "task" else "")
            raise InputError(f"'{key}' is not a keyword of a {what}{hint}", written.place_of_key(key))


def as_list(value: Any) -> tuple[Any, ...]:
    return () if value is None else tuple(value) if isinstance(value, list) else (value,)


def conditions(written: Map, key: str) -> tuple[Any, ...]:
    for condition in as_list(written.get(key)):
        if isinstance(condition, dict | list):
            raise InputError(f"{key}: a condition is text; quote it if it holds ': '", written.place_of_key(key))
    return as_list(written.get(key))


def literal(written: Map, key: str, kind: Kind[Any], default: Any = None) -> Any:
    """A keyword's checked value. A template is left for later."""
    value = written.get(key)
    if value is None or templates_in(value):
        return default if value is None else value
    try:
        return kind.parse(value)
    except BadArgument as error:
        raise InputError(f"{key}: {error.message}", written.place_of_key(key)) from None


def _check_literals(written: Map, key: str, parse: Callable[[Any], object]) -> None:
    """Checks a keyword that takes a mapping, except for the parts that are templates."""
    value = written[key]
    if isinstance(value, dict):
        value = {name: UNKNOWN if templates_in(item) else item for name, item in value.items()}
    try:
        if not is_template(value):
            parse(value)
    except BadArgument as error:
        raise InputError(f"{key}: {error.message}", written.place_of_key(key)) from None


def variables_of(written: Map) -> Variables:
    value = written.get("vars")
    if value is None:
        return {}
    parts = [require_mapping(part, "vars", written.place_of_key("vars")) for part in as_list(value)]
    for part in parts:
        try:
            check_variable_names(part)
        except BadArgument as error:
            raise InputError(error.message, part.place_of_key(error.name)) from None
    return {name: item for part in parts for name, item in part.items()}


def tags_in(value: Any) -> frozenset[str]:
    """A template stays whole, for the loader to render."""
    parts = [part for item in as_list(value) for part in as_list(item)]
    words = (word.strip() for part in parts if not is_template(part) for word in str(part).split(","))
    return frozenset([*words, *filter(is_template, parts)])


def inherit(outer: Context, written: Map, only: Collection[str] = INHERITED) -> Context:
    """The context within something that has these keywords."""
    own = Map(written.place)
    own.update((key, value) for key, value in written.items() if key in only and value is not None)
    if not own:
        return outer
    for key in SETTINGS.keys() & own.keys():
        literal(own, key, SETTINGS[key])
    for environment in as_list(own.get("environment")):
        if not isinstance(environment, str):
            require_mapping(environment, "environment", own.place_of_key("environment"))
    defaults = [require_mapping(item, "module_defaults", own.place) for item in as_list(own.get("module_defaults"))]
    environments = outer.environment + as_list(own.get("environment"))
    activations = outer.activations
    if "activate" in own:
        _check_literals(own, "activate", Activate.parse_mapping)
        activations += ((own["activate"], written.place_of_key("activate"), len(environments)),)
    settings = {**outer.settings, **{key: value for key, value in own.items() if key in SETTINGS}}
    if "slurm" in own:
        from provision.playbook.slurm import Placement, Slurm

        _check_literals(own, "slurm", Slurm.parse_keyword)
        place = written.place_of_key("slurm")
        settings["slurm"] = Placement(own["slurm"], place, settings.get("slurm"), settings.get("delegate_to"))
    return replace(
        outer,
        variables=(variables_of(own), *outer.variables) if "vars" in own else outer.variables,
        when=outer.when + conditions(own, "when"),
        tags=outer.tags | tags_in(own.get("tags")),
        environment=environments,
        activations=activations,
        module_defaults=(*outer.module_defaults, *defaults),
        settings=settings,
    )
