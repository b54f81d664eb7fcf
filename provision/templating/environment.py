"""The sandboxed Jinja environment: outputs keep their types, and an undefined value fails only when it is used."""

from __future__ import annotations

import functools
from collections.abc import (
    Callable,
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    MappingView,
    MutableMapping,
    ValuesView,
)
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import missing

from provision.agent.failure import did_you_mean
from provision.errors import InputError
from provision.source.project import current_project
from provision.source.values import plain
from provision.templating.base_scope import to_plain_data
from provision.templating.catalog import Catalog
from provision.templating.filters import FILTERS
from provision.templating.jinja_tests import TESTS
from provision.templating.markers import OMIT, SCOPE
from provision.templating.plugins import ansible_plugin, broken_plugins, project_plugin
from provision.templating.undefined import Undefined, called

MAX_REPEATED = 50_000_000
MAX_POWER_BITS = 100_000

# These see an undefined input; any other filter returns it, and any other test fails on it.
_TAKE_UNDEFINED = {"default", "d", "mandatory", "ternary", "type_debug", "defined", "undefined"}


def as_text(value: Any) -> str:
    if value is OMIT:
        raise jinja2.TemplateRuntimeError("`omit` can only be a whole value, not part of a text")
    if isinstance(value, MappingView):
        return str(to_plain_data(value))
    return "" if value is None else str(value)


def _concatenate(chunks: Iterable[Any]) -> str:
    return "".join(map(as_text, chunks))


class _KeepsTypes(CodeGenerator):
    def _output_child_to_const(self, node: nodes.Expr, frame: Any, finalize: Any) -> str:
        if not isinstance(node, nodes.TemplateData):
            raise nodes.Impossible()
        return node.data

    def _output_child_pre(self, node: nodes.Expr, frame: Any, finalize: Any) -> None:
        self.write("environment.defined(")

    def _output_child_post(self, node: nodes.Expr, frame: Any, finalize: Any) -> None:
        self.write(")")

    def visit_CondExpr(self, node: nodes.CondExpr, frame: Any) -> None:
        # Jinja's own stand-in for a missing `else` is an undefined value, yet must print as nothing.
        node.expr2 = node.expr2 or nodes.Const("")
        super().visit_CondExpr(node, frame)


class _ScopeContext(Context):
    def resolve_or_missing(self, key: str) -> Any:
        found = super().resolve_or_missing(key)
        # A template that is imported without context has no scope.
        if SCOPE in self.parent and (found is missing or found is self.environment.globals.get(key)):
            scope = self.parent[SCOPE]
            return scope.resolve(key, self.environment.globals.get(key, missing))
        return found


class _Plugins(dict[str, Any]):
    """The project's own first, then ours, loaded on demand, then Jinja's, then those of the user's Ansible."""

    def __init__(self, kind: str, jinja_builtins: dict[str, Any], ours: Catalog) -> None:
        self._kind, self._jinja_builtins, self._ours = kind, jinja_builtins, ours
        self._guarded: dict[str, Callable[..., Any]] = {}

    def __getitem__(self, name: str) -> Any:
        try:
            function = self._find(name)
        except InputError:  # Jinja puts off an unknown name in an `if` until it is reached; why_missing() then says why
            function = None
        if function is None:
            raise KeyError(name)
        return function

    def _find(self, name: str) -> Callable[..., Any] | None:
        if own := project_plugin(self._kind, name):
            return self._guard(name, _given_plain_data(own))
        if name not in self._guarded:
            short = name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
            function = self._ours.find(short) or self._jinja_builtins.get(short)
            if function is None:
                foreign = ansible_plugin(self._kind, name)
                return foreign and self._guard(name, foreign)
            self._guarded[name] = called(name, function) if short in _TAKE_UNDEFINED else self._guard(name, function)
        return self._guarded[name]

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default

    def __contains__(self, name: object) -> bool:
        return self.get(str(name)) is not None

    def why_missing(self, name: str, where: str) -> str:
        try:
            self._find(name)
        except InputError as error:
            return f"can't use the {self._kind} '{name}'{where}: {error}"
        hint = did_you_mean(name, [*self._jinja_builtins, *self._ours.modules])
        broken = "".join(
            f"; it may be in a plug-in that does not load: {error}" for error in broken_plugins(self._kind)
        )
        return f"unknown {self._kind} '{name}'{hint}{where}{broken or ('' if hint else _how_to_get_more())}"

    def _guard(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def guarded(*arguments: Any, **options: Any) -> Any:
            for argument in (*arguments, *options.values()):
                if isinstance(argument, jinja2.Undefined):
                    return argument if self._kind == "filter" else argument._fail_with_undefined_error()
            result = function(*arguments, **options)
            return list(result) if isinstance(result, Iterator | KeysView | ValuesView | ItemsView) else result

        return called(name, guarded)


def _how_to_get_more() -> str:
    from provision.source.ansible_install import HOW_TO_INSTALL, find_ansible

    return "" if find_ansible() else f"; if it comes with Ansible, {HOW_TO_INSTALL}"


def _given_plain_data(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        return function(*map(plain, arguments), **plain(options))

    return call


def _is_ours(owner: Any, name: Any) -> bool:
    """An attribute that our class adds to a mapping, and that would hide the key in `hostvars.web.value`."""
    is_our_mapping = type(owner).__module__.startswith("provision.") and isinstance(owner, Mapping)
    return is_our_mapping and isinstance(name, str) and not hasattr(dict, name) and hasattr(owner, name)


class Environment(SandboxedEnvironment):
    code_generator_class = _KeepsTypes
    context_class = _ScopeContext
    intercepted_binops = frozenset(["*", "**"])
    concat = staticmethod(_concatenate)

    def __init__(self, **options: Any) -> None:
        configured = current_project().run_settings.jinja_extensions
        self.has_configured_extensions = bool(configured)
        extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols", *configured]
        super().__init__(
            **{"trim_blocks": True, **options}, undefined=Undefined, optimized=False, extensions=extensions
        )
        self.filters = _Plugins("filter", dict(self.filters), FILTERS)
        self.tests = _Plugins("test", dict(self.tests), TESTS)

    def make_globals(self, own: MutableMapping[str, Any] | None) -> dict[str, Any]:
        """Jinja's is a ChainMap, which is slow to copy for each rendering."""
        return {**self.globals, **(own or {})}

    @staticmethod
    def defined(value: Any) -> Any:
        """Fails while the template still runs, so that the error has a line."""
        return value._fail_with_undefined_error() if isinstance(value, jinja2.Undefined) else value

    def getattr(self, owner: Any, attribute: str) -> Any:
        return self.getitem(owner, attribute) if _is_ours(owner, attribute) else super().getattr(owner, attribute)

    def getitem(self, owner: Any, key: Any) -> Any:
        if not _is_ours(owner, key):
            return super().getitem(owner, key)
        try:
            return owner[key]
        except (KeyError, TypeError):
            return self.undefined(obj=owner, name=key)

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        try:
            return super().call(context, function, *arguments, **options)
        except TypeError:
            for argument in (*arguments, *options.values()):
                self.defined(argument)  # as in range(missing), where that is the cause
            raise

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" and isinstance(left, int) and isinstance(right, int):
            if left.bit_length() * right > MAX_POWER_BITS and abs(left) > 1:
                raise jinja2.TemplateRuntimeError(f"this power is over the limit of {MAX_POWER_BITS:,} bits")
        elif operator == "*":
            for items, times in ((left, right), (right, left)):
                if (
                    isinstance(items, str | list | tuple)
                    and isinstance(times, int)
                    and len(items) * times > MAX_REPEATED
                ):
                    raise jinja2.TemplateRuntimeError(f"this repetition is over the limit of {MAX_REPEATED:,} items")
        return super().call_binop(context, operator, left, right)
