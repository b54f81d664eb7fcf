"""Checks variables against an argument spec. It renders only the parts that it has to look at, and changes nothing."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from provision.agent.failure import BadArgument, did_you_mean
from provision.agent.fields import BOOL
from provision.agent.module import UNKNOWN
from provision.errors import InputError, Place
from provision.playbook.argument_specs import Option
from provision.playbook.argument_types import FORMATS, TYPES, ValueType
from provision.playbook.keywords import as_list
from provision.source.values import LoginText, kind_of
from provision.source.vault import VaultText
from provision.templating.markers import OMIT, is_template
from provision.templating.scope import Scope

_TAKES_ANYTHING = ("str", "path", "raw")
_TRUTHS = {"True": {"y", "yes", "on", "1", "true", "t"}, "False": {"n", "no", "off", "0", "false", "f"}}


class NotKnown(BaseException):
    """A scope can't tell a value before the run. Not an Exception, so that no `default` filter hides it."""


class Problem(NamedTuple):
    message: str
    place: Place | None

    def __str__(self) -> str:
        return str(InputError(self.message, self.place))


class _Where(NamedTuple):
    path: str  # such as conda_envs[0].name
    place: Place | None = None
    is_secret: bool = False

    def at(self, value: Any) -> _Where:
        is_secret = self.is_secret or isinstance(value, VaultText)
        return _Where(self.path, getattr(value, "place", self.place), is_secret)

    def below(self, step: str, key: Any = None) -> _Where:
        return self.at(key)._replace(path=self.path + step)

    def problem(self, text: str) -> Problem:
        return Problem(f"{self.path}: {text}", self.place)

    def expected(self, what: str, value: Any, hint: str = "") -> Problem:
        if self.is_secret:
            return self.problem(f"expected {what}; the value is hidden")
        got = str(value).lower() if isinstance(value, bool) else getattr(value, "spelling", None) or kind_of(value)
        return self.problem(f"expected {what}, got {got}{hint}")


class ArgumentCheck:
    def __init__(self, scope: Scope, is_native: bool, may_defer: bool = False) -> None:
        """With `may_defer`, a value that can't be rendered is left for the task that uses it."""
        self._scope, self._is_native, self._may_defer = scope, is_native, may_defer or is_native
        self.has_used_scope = False  # so that the same value may give another answer for another target

    def variables(self, options: Mapping[str, Option], provided: Mapping[str, Any]) -> Iterator[Problem]:
        """`provided` outranks the scope, and may hold only what is declared."""
        yield from unknown_parameters(options, provided)
        for option in options.values():
            name = next((name for name in (option.name, *option.aliases) if name in provided), None)
            yield from self.variable(option, provided[name] if name else self._scope.written(option.name, OMIT))

    def variable(self, option: Option, written: Any) -> list[Problem]:
        """`written` is OMIT if nothing sets it."""
        where = _Where(option.name)
        return self._option(option, written, where) or list(self._companions(option, written, where.at(written)))

    def _companions(self, option: Option, written: Any, where: _Where) -> Iterator[Problem]:
        if not (option.requires or option.excludes) or not self._is_set(written, option.type):
            return
        self.has_used_scope = True
        for name in option.requires:
            if self._has(name) is False:
                yield where.problem(f"it needs {name}, which is not set")
        for name in filter(self._has, option.excludes):
            yield where.problem(f"it can't be used together with {name}; keep one")

    def _has(self, name: str) -> bool | None:
        try:
            return self._is_set(self._scope.written(name, OMIT))
        except NotKnown:
            return None

    def _is_set(self, written: Any, kind: str = "raw") -> bool | None:
        """None if that can't be told yet. A $VAR is never empty."""
        value = written if isinstance(written, LoginText) and "{" not in written else self._rendered(written)
        if value is UNKNOWN:
            return None
        return value is not OMIT and bool(value) and (kind != "bool" or BOOL.parse(value))

    def _rendered(self, value: Any) -> Any:
        if not is_template(value):
            return value
        self.has_used_scope = True
        try:
            return self._scope.render(value)
        except NotKnown:
            return UNKNOWN
        except InputError:
            if self._may_defer:
                return UNKNOWN
            raise

    def _applies(self, option: Option) -> bool:
        self.has_used_scope = True
        try:
            return self._scope.first_false(as_list(option.when)) is None
        except NotKnown:
            return False

    def _option(self, option: Option, written: Any, where: _Where) -> list[Problem]:
        where = where._replace(is_secret=where.is_secret or option.no_log).at(written)
        problems = list(self._value(option, written, where))
        return problems if not problems or option.when is None or self._applies(option) else []

    def _value(self, option: Option, written: Any, where: _Where) -> Iterator[Problem]:
        has_rule = option.type not in _TAKES_ANYTHING or option.choices or option.format or option.pattern
        if self._is_native and is_template(written) and not (has_rule or option.options or not option.empty):
            return
        value, required = self._rendered(written), self._rendered(option.required)
        is_required = required is not UNKNOWN and bool(required)
        if is_required and option.default is not None:
            yield where.problem("its spec has both `required` and `default`; remove one")
            return
        if value is OMIT and option.default is not None:
            value = self._rendered(option.default)
        if value is OMIT and option.apply_defaults and option.type == "dict":
            value = {}
        if value is OMIT and is_required:
            remedy = "; set it in your inventory, or with -e" * (self._is_native and where.path == option.name)
            yield where.problem(f"it is required, and is not set{remedy}")
        if value is OMIT or value is UNKNOWN:
            return
        if value is None and is_required and self._is_native:
            yield where.expected(option.expected or "a value", value)
        elif (self._is_native or not option.empty) and _is_off(value, option.type, is_required):
            yield from self._empty(option, value, where)
        elif value is None and not is_required and option.default is None:
            yield from self._choice(option, value, where)
        elif option.type == "list":
            yield from self._list(option, value, where)
        elif option.elements:
            yield where.problem("its spec has `elements`, which needs `type: list`")
        else:
            yield from self._single(option, option.type, value, where)

    def _empty(self, option: Option, value: Any, where: _Where) -> Iterator[Problem]:
        """An empty value switches a feature off. A role's mapping variable is always read, so it has to be one."""
        if not option.empty:
            usual = FORMATS[option.format] if option.format else TYPES.get(option.type, TYPES["raw"])
            choices = self._rendered(option.choices)
            listed = isinstance(choices, list) and f"one of {', '.join(map(str, choices))}"
            yield where.expected(option.expected or listed or usual.expected, None if value == "" else value)
        elif option.type == "dict" and where.path == option.name:
            yield where.expected(TYPES["dict"].expected, value)

    def _list(self, option: Option, value: Any, where: _Where) -> Iterator[Problem]:
        if self._is_native and not isinstance(value, list):
            # The role gets the value as it was written, and would take text for a list of its letters.
            if option.or_one:
                yield from self._single(option, option.elements or "raw", value, where)
            else:
                yield where.expected(TYPES["list"].expected, value)
            return
        items = _converted(TYPES["list"], option, value, where)
        if isinstance(items, Problem):
            yield items
        elif option.elements or option.choices or option.format or option.pattern:
            for index, written in enumerate(items):
                item, inner = self._rendered(written), where.below(f"[{index}]", written)
                if option.or_one and isinstance(item, list):  # such a role flattens what it is given
                    yield from self._list(option, item, inner)
                elif item is not UNKNOWN and item is not OMIT:
                    yield from self._single(option, option.elements or "raw", item, inner)

    def _single(self, option: Option, kind: str, value: Any, where: _Where) -> Iterator[Problem]:
        if kind not in TYPES:
            yield where.problem(f"its spec has the unknown type '{kind}'{did_you_mean(kind, TYPES)}")
            return
        is_misshapen = (kind == "dict") != isinstance(value, dict) or isinstance(value, list)
        if self._is_native and kind not in ("raw", "list", "json", "jsonarg") and is_misshapen:
            yield where.expected(option.expected or TYPES[kind].expected, value)
            return
        converted = _converted(TYPES[kind], option, value, where)
        if option.format and not isinstance(converted, Problem):
            converted = _converted(FORMATS[option.format], option, value, where)
        if isinstance(converted, Problem):
            yield converted
        elif option.pattern and not option.pattern.fullmatch(str(value)):
            yield where.expected(option.expected or f"text that matches {option.pattern.pattern}", value)
        elif isinstance(converted, dict) and (kind == "dict" or self._is_native):
            yield from self._mapping(option, converted, where)
        else:
            yield from self._choice(option, converted, where)

    def _choice(self, option: Option, value: Any, where: _Where) -> Iterator[Problem]:
        choices = self._rendered(option.choices)
        if not isinstance(choices, list | dict):
            return
        choices = [self._rendered(choice) for choice in choices]
        # YAML has made `yes` a boolean, which stands for the one choice that means the same.
        is_spelt = sum(choice in _TRUTHS.get(str(value), ()) for choice in choices if isinstance(choice, str)) == 1
        if value not in choices and UNKNOWN not in choices and not is_spelt:
            words = list(map(str, choices))
            hint = "; its spec has them as another type" if str(value) in words else did_you_mean(value, words)
            yield where.expected(f"one of {', '.join(words)}", value, hint)

    def _mapping(self, option: Option, given: dict[Any, Any], where: _Where) -> Iterator[Problem]:
        for key, value in given.items() if option.keys or option.values else ():
            if option.keys and isinstance(key, str):
                yield from self._single(option.keys, option.keys.type, key, where.at(key))
            elif option.keys:
                yield where.at(key).expected("a name in quotes", key)
            if option.values:
                yield from self._option(option.values, value, where.below(f".{key}", key))
        if option.options is None:
            return
        yield from _unknown_keys(option.options, () if option.other_keys else given, where)
        keys, values = {key: key for key in given}, {}
        for inner in option.options.values():
            key = next((keys[name] for name in (inner.name, *inner.aliases) if name in keys), None)
            yield from self._option(inner, given[key] if key else OMIT, where.below(f".{inner.name}", key))
            if key or inner.default is not None:
                values[inner.name] = given[key] if key else inner.default
        if option.relations:
            written = [name for name, inner in option.options.items() if keys.keys() & {name, *inner.aliases}]
            rendered = {name: self._rendered(value) for name, value in values.items()}
            yield from map(where.problem, _broken_relations(option.relations, written, rendered))


def _is_off(value: Any, kind: str, is_required: bool) -> bool:
    """An empty list is a good list, but as anything else it only says "none"."""
    is_other_empty = (value == [] and kind != "list") or (value == {} and kind != "dict")
    return value is None or value is False or value == "" or (is_other_empty and not is_required)


def _converted(kind: ValueType, option: Option, value: Any, where: _Where) -> Any:
    try:
        return kind.convert(value)
    except BadArgument as error:
        if not where.is_secret and not error.message.startswith("expected"):
            return where.problem(error.message)
    except (ValueError, TypeError, SyntaxError, OverflowError):
        pass
    return where.expected(option.expected or kind.expected, value)


def unknown_parameters(options: Mapping[str, Option], given: Collection[Any]) -> Iterator[Problem]:
    return _unknown_keys(options, given, _Where(""))


def _unknown_keys(options: Mapping[str, Option], given: Collection[Any], where: _Where) -> Iterator[Problem]:
    known = [name for option in options.values() for name in (option.name, *option.aliases)]
    for key in given:
        if key not in known:
            hint = did_you_mean(key, known) or f"; it takes {', '.join(options) or 'none'}"
            what = f"{where.path}: unknown key" if where.path else "unknown parameter"
            yield Problem(f"{what} '{key}'{hint}", where.at(key).place)


def _broken_relations(rules: Mapping[str, Any], written: Collection[str], values: Mapping[str, Any]) -> Iterator[str]:
    """`values` also has the defaults."""

    def missing(names: Any) -> str:
        return " and ".join(str(name) for name in as_list(names) if name not in values)

    def groups(rule: str) -> list[tuple[Any, ...]]:
        return [as_list(group) for group in as_list(rules.get(rule))]

    for names in groups("mutually_exclusive"):
        if len(present := [name for name in names if name in written]) > 1:
            yield f"{' and '.join(present)} can't be used together; keep one"
    for names in groups("required_together"):
        if missing(list(names)) and any(name in values for name in names):
            yield f"{' and '.join(map(str, names))} go together; add {missing(list(names))}"
    for names in groups("required_one_of"):
        if not any(name in values for name in names):
            yield f"it needs one of {', '.join(map(str, names))}"
    for name, value, needed, *any_will_do in (rule for rule in groups("required_if") if len(rule) > 2):
        has_one = any(any_will_do) and any(other in values for other in as_list(needed))
        if name in values and values[name] == value and missing(needed) and not has_one:
            yield f"with {name}: {value}, it needs {'one of ' * any(any_will_do)}{missing(needed)}"
    for name, needed in rules["required_by"].items() if isinstance(rules.get("required_by"), dict) else ():
        if values.get(name) is not None and missing(needed):
            yield f"with {name}, it needs {missing(needed)}"
