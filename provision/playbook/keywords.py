"""The keywords of plays, blocks and tasks, and how inner ones combine with outer ones."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from provision.agent.failure import BadArgument, did_you_mean
from provision.agent.fields import BOOL, INT, TEXT, Choice, Kind, ListOf, UmaskKind
from provision.agent.module import UNKNOWN
from provision.errors import InputError, Place
from provision.playbook.action import check_variable_names
from provision.playbook.activation import Activate
from provision.playbook.model import Context, Variables
from provision.source.values import Map, Text, kind_of, place_of
from provision.source.yaml_reader import SourceWarning
from provision.templating.markers import is_template, templates_in


class _Number(Kind[float]):
    name = "number"

    def __init__(self, what: str) -> None:
        self._what = what

    def parse(self, value: Any) -> float:
        if not re.fullmatch(r"\d{1,9}(\.\d*)?|\.\d+", str(value)):
            raise BadArgument(f"expected {self._what}, got {value!r}")
        return float(value)


class _Percentage(_Number):
    def parse(self, value: Any) -> float:
        text = str(value).removesuffix("%")
        return -super().parse(text[1:]) if text.startswith("-") else super().parse(text)


UMASK, SECONDS, PERCENTAGE = UmaskKind(number_format="d"), _Number("a number of seconds"), _Percentage("a percentage")

# Of these, the innermost wins.
SETTINGS: Mapping[str, Kind[Any]] = {
    **dict.fromkeys(("become", "check_mode", "diff", "no_log", "ignore_errors"), BOOL),
    **dict.fromkeys(("run_once", "delegate_facts", "any_errors_fatal", "ignore_unreachable"), BOOL),
    **dict.fromkeys(("become_user", "become_exe", "become_flags", "delegate_to", "remote_user", "connection"), TEXT),
    **dict.fromkeys(("port", "throttle", "timeout", "async", "poll"), INT),
    "become_method": Choice("sudo", "ansible.builtin.sudo"),
    "umask": UMASK,
    "notify": ListOf(TEXT),
}
INHERITED = frozenset(SETTINGS) | {
    *("vars", "when", "tags", "environment", "activate", "slurm", "module_defaults", "collections", "debugger"),
}
BLOCK = INHERITED | {"name", "block", "rescue", "always"}
TASK = INHERITED | {
    *("name", "action", "local_action", "args", "register", "changed_when", "failed_when"),
    *("loop", "loop_control", "until", "retries", "delay", "listen"),
}
PLAY = (INHERITED - {"when", "notify", "delegate_to"}) | {
    *("name", "hosts", "gather_facts", "gather_subset", "gather_timeout", "fact_path", "vars_files", "vars_prompt"),
    *("pre_tasks", "roles", "tasks", "post_tasks", "handlers"),
    *("user", "serial", "order", "strategy", "force_handlers", "max_fail_percentage"),
}
LOOP_CONTROL = frozenset({"loop_var", "index_var", "label", "pause", "extended", "extended_allitems", "break_when"})
UNSUPPORTED = {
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


def collections_in(written: Variables) -> tuple[str, ...]:
    return tuple(map(str, as_list(written.get("collections"))))


def warn(message: str, place: Place) -> None:
    warnings.warn(SourceWarning(f"{place}: {message}"), stacklevel=1)


def inherit(outer: Context, written: Map, only: Collection[str] = INHERITED) -> Context:
    """The context within something that has these keywords. A wrong value is kept as an error for its tasks."""
    own = Map(written.place)
    own.update((key, value) for key, value in written.items() if key in only and value is not None)
    if not own:
        return outer
    errors = {key: error for key, error in outer.errors.items() if key not in SETTINGS or key not in own}
    for key in list(own):
        with _left_out_if_wrong(own, key, errors):
            _check(own, key)
    if "no_log" in errors:
        own["no_log"] = True
    if own.get("debugger", "never") != "never":
        warn("there is no debugger, so `debugger` has no effect; -v shows each result", own.place_of_key("debugger"))
    defaults = [require_mapping(item, "module_defaults", own.place) for item in as_list(own.get("module_defaults"))]
    environments = outer.environment + as_list(own.get("environment"))
    activations = outer.activations
    if "activate" in own:
        activations += ((own["activate"], written.place_of_key("activate"), len(environments)),)
    settings = {**outer.settings, **{key: _over(own[key], outer.settings.get(key)) for key in own if key in SETTINGS}}
    if "slurm" in own:
        from provision.playbook.slurm import Placement

        place = written.place_of_key("slurm")
        settings["slurm"] = Placement(own["slurm"], place, settings.get("slurm"), settings.get("delegate_to"))
    return replace(
        outer,
        variables=(variables_of(own), *outer.variables) if "vars" in own else outer.variables,
        when=outer.when + as_list(own.get("when")),
        tags=outer.tags | tags_in(own.get("tags")),
        environment=environments,
        activations=activations,
        module_defaults=(*outer.module_defaults, *defaults),
        settings=settings,
        collections=tuple(dict.fromkeys([*collections_in(own), *outer.collections])),
        errors=errors,
    )


class Overriding(Text):
    """A keyword's template. If it gives `omit`, the value from further out counts."""

    outer: Any


def _over(value: Any, outer: Any) -> Any:
    if outer is None or type(value) is not Text or not is_template(value):
        return value
    overriding = Overriding(value, value.place)
    overriding.outer = outer
    return overriding


@contextlib.contextmanager
def _left_out_if_wrong(own: Map, key: str, errors: dict[str, InputError]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        errors[key] = error
        wrong = own.pop(key)
        if key == "when":  # its other conditions may still skip the task
            own[key] = [condition for condition in as_list(wrong) if not isinstance(condition, dict | list)]


def _check(own: Map, key: str) -> None:
    if key in SETTINGS and key != "become_method":  # which matters only under `become`
        literal(own, key, SETTINGS[key])
    elif key == "when":
        conditions(own, key)
    elif key == "environment":
        for environment in as_list(own[key]):
            if not isinstance(environment, str):
                require_mapping(environment, key, own.place_of_key(key))
    elif key == "activate":
        _check_literals(own, key, Activate.parse_mapping)
    elif key == "slurm":
        from provision.playbook.slurm import Slurm

        _check_literals(own, key, Slurm.parse_keyword)
