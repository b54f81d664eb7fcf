"""The variables that a template sees, each rendered only when it is used."""

from __future__ import annotations

import ast
import datetime
import functools
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from provision.errors import Place, TemplateError, UndefinedVariable
from provision.source.project import current_project
from provision.source.values import LoginText, Text
from provision.source.vault import VaultText
from provision.source.yaml_reader import SourceWarning
from provision.templating import compiler
from provision.templating.base_scope import BaseScope, to_plain_data
from provision.templating.markers import HEADER, OMIT, BooleanWord, Decrypted, is_template
from provision.templating.template_variables import ansible_managed, template_variables
from provision.templating.undefined import Undefined, called

_LOGIN_VARIABLE = re.compile(r"\$(?:(\$)|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)
_NOTHING = object()
_FALSE_WORDS = ("false", "no", "off", "0")


def _as_operand(value: Any) -> Any:
    return value.lower() not in _FALSE_WORDS if isinstance(value, BooleanWord) else value


class Scope(BaseScope):
    """Layers of variables, the first of which wins. Cheap to make; use each from one thread."""

    def overlaid(self, variables: Mapping[str, Any]) -> Scope:
        return Scope([variables, *self._layers], self.search_path, self._run_context)

    def __getitem__(self, name: str) -> Any:
        value = self.written(name, _NOTHING)
        if value is _NOTHING:
            raise KeyError(name)
        return self.lazy(value)

    def value(self, name: str, default: Any = None) -> Any:
        """A variable, fully rendered."""
        return self.render(self.written(name, default))

    def resolve(self, name: str, fallback: Any) -> Any:
        """What a name means in a template."""
        if name == compiler.AS_OPERAND:  # before the variables, since a scope may give up on one that is not set
            return _as_operand
        value = self.written(name, _NOTHING)
        if value is not _NOTHING:
            return self.lazy(value)
        match name:
            case "omit":
                return OMIT
            case "ansible_managed":
                return self.lazy(ansible_managed(self.written("template_mtime")))
            case "ansible_host" | "ansible_connection" | "ansible_user":
                return self._run_context.connection().get(name) or fallback
            case "ansible_search_path":
                return list(map(str, self.search_path))
            case "vars":
                return self
            case "lookup" | "query" | "q":
                from provision.templating.lookups import run_lookup

                return called(name, functools.partial(run_lookup, self, wantlist=name != "lookup"))
            case "now":
                return called(name, self._now)
            case "undef":
                return called(name, lambda hint=None: Undefined(hint or "a mandatory variable has not been overridden"))
            case compiler.AS_LITERAL:
                return self._as_literal
        return fallback

    def lazy(self, value: Any) -> Any:
        """A copy that renders as far as it is used. What can't be rendered yet is undefined, not an error."""
        if isinstance(value, str):
            try:
                return self._render_text(value) if isinstance(value, Text) and is_template(value) else value
            except UndefinedVariable as error:
                return Undefined.because(error)
        if isinstance(value, dict) and not isinstance(value, _LazyDict):
            return _LazyDict(value, self)
        return [self.lazy(item) for item in value] if isinstance(value, list) else value

    def render(self, value: Any) -> Any:
        """The finished value: plain data, with `omit` dropped from lists and mappings."""
        if isinstance(value, str):
            if not isinstance(value, Text) or not is_template(value):
                return value
            with compiler.explained(value, value.place):
                return to_plain_data(self._render_text(value))
        if isinstance(value, dict):
            return {key: done for key, item in value.items() if (done := self.render(item)) is not OMIT}
        if isinstance(value, list):
            return [done for item in value if (done := self.render(item)) is not OMIT]
        return value

    def _render_text(self, text: Text) -> Any:
        if isinstance(text, VaultText):
            return Decrypted(text.decrypted())
        if id(text) in self._rendering:
            raise TemplateError(f"{str(text)!r} is defined in terms of itself; rename one of the variables", text.place)
        self._rendering.append(id(text))
        try:
            with compiler.explained(text, text.place):
                is_jinja = "{" in text or text.startswith(HEADER)
                value = compiler.render_inline(text, self, self._template_folders) if is_jinja else str(text)
                if isinstance(text, LoginText) and isinstance(value, str):
                    return _LOGIN_VARIABLE.sub(self._login_value, value)
                return value
        finally:
            self._rendering.pop()

    def _login_value(self, match: re.Match[str]) -> str:
        name = match.group(2) or match.group(3)
        environment = self._run_context.login_env() if name else None
        if environment is None:
            return match.group(1) or match.group()
        if not environment.get(name):
            raise UndefinedVariable(f"${name} is not set in a login shell on the target; write $${name} to keep it")
        return environment[name]

    def evaluate(self, expression: str, place: Place | None = None, is_condition: bool = False) -> Any:
        """The value of an expression without braces. Only ever pass what the operator wrote."""
        with compiler.explained(expression, getattr(expression, "place", place)):
            return to_plain_data(compiler.evaluate(expression, self, is_condition))

    def holds(self, condition: Any) -> bool:
        if isinstance(condition, list):
            return self.first_false(condition) is None
        if isinstance(condition, dict):
            message = f"the condition {condition!r:.60} is a mapping, since it holds ': '; put all of it in quotes"
            raise TemplateError(message, getattr(condition, "place", None))
        if not isinstance(condition, Text):
            return bool(self._as_literal(condition))
        value = self.evaluate(condition, is_condition=True) if condition.strip() else True
        value = _as_operand(value)
        if isinstance(value, str) and value.lower() in _FALSE_WORDS:
            message = f"{condition.place}: {str(condition)!r} is the text {value!r}, which counts as true; add | bool"
            warnings.warn(SourceWarning(message), stacklevel=1)
        return bool(value)

    def first_false(self, conditions: Sequence[Any]) -> Any:
        """The first condition that doesn't hold, or None."""
        return next((condition for condition in conditions if not self.holds(condition)), None)

    def _as_literal(self, value: Any) -> Any:
        """What `{{ value }}` in a condition stands for. Text that the operator didn't write is never run."""
        if not isinstance(value := _as_operand(value), str):
            return value
        if isinstance(value, Text):
            return self.evaluate(value) if value.strip() else ""
        try:
            return ast.literal_eval(value.capitalize() if value.lower() in ("true", "false") else value)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return value

    def _now(self, utc: bool = False, fmt: str | None = None) -> Any:
        self.flush()
        now = datetime.datetime.now(datetime.timezone.utc if utc else None).replace(tzinfo=None)
        return now.strftime(fmt) if fmt else now

    def _template_folders(self) -> tuple[Path, ...]:
        own = (base / inner for base in self.search_path for inner in ("templates", ""))
        return (*own, *current_project().shared_templates)

    def render_file(self, path: Path, options: Mapping[str, Any] | None = None) -> str:
        options = dict(options or {})
        about = template_variables(path, options.pop("src", None), options.pop("dest", None))
        folders = (path.parent, *self._template_folders())
        return compiler.render_file(path, options, folders, self.overlaid(about))


class _LazyDict(dict[Any, Any]):
    """Renders each value when it is first read, so one entry may use another, or be undefined and unused."""

    def __init__(self, written: dict[Any, Any], scope: Scope) -> None:
        super().__init__(written)
        self._scope, self._unread = scope, set(written)

    def __getitem__(self, key: Any) -> Any:
        if key in self._unread:
            self[key] = self._scope.lazy(super().__getitem__(key))
        return super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._unread.discard(key)
        super().__setitem__(key, value)

    def __iter__(self) -> Iterator[Any]:
        # Overriding this makes dict(), update() and ** go through __getitem__.
        return super().__iter__()

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def _read_all(self) -> None:
        for key in [key for key in self if key in self._unread]:
            self[key]


def _after_reading_all(name: str) -> Any:
    def method(self: _LazyDict, *arguments: Any, **options: Any) -> Any:
        for mapping in (self, *arguments):
            if isinstance(mapping, _LazyDict):
                mapping._read_all()
        return getattr(dict, name)(self, *arguments, **options)

    return method


for _name in ("items", "values", "copy", "pop", "popitem", "setdefault", "update", "__eq__", "__ne__", "__repr__"):
    setattr(_LazyDict, _name, _after_reading_all(_name))
