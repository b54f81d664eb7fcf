"""The sandboxed Jinja environment: outputs keep their types, and an undefined value fails only when it is used."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import missing, object_type_repr

from provision.agent.failure import did_you_mean
from provision.source.project import current_project
from provision.source.values import plain, type_name
from provision.templating.catalog import Catalog
from provision.templating.filters import FILTERS
from provision.templating.jinja_tests import TESTS
from provision.templating.markers import OMIT, SCOPE

MAX_REPEATED = 50_000_000
MAX_POWER_BITS = 100_000

# These see an undefined input; any other filter returns it, and any other test fails on it.
_TAKE_UNDEFINED = {"default", "d", "mandatory", "ternary", "type_debug", "defined", "undefined"}


class Undefined(jinja2.ChainableUndefined, jinja2.StrictUndefined):
    """`a.b.c | default(1)` works without `a`; any real use fails."""

    __slots__ = ()

    def __repr__(self) -> str:
        self._fail_with_undefined_error()

    @property
    def _undefined_message(self) -> str:
        message, owner = super()._undefined_message, self._undefined_obj
        return message.replace(object_type_repr(owner), f"{type_name(type(owner))} object")


def error_text(error: Exception) -> str:
    """Python's message, with the built-in types in place of our subclasses of them."""
    text, kinds = str(error), list[type]([str, int, float, list, dict, Mapping])
    for kind in kinds if isinstance(error, TypeError | AttributeError | SecurityError) else ():
        kinds += type.__subclasses__(kind)
        if kind.__module__.startswith("provision."):
            text = re.sub(rf"""(?<=['"]){kind.__name__}(?=['"])|(?<=not ){kind.__name__}\b""", type_name(kind), text)
    return text


def as_text(value: Any) -> str:
    if value is OMIT:
        raise jinja2.TemplateRuntimeError("`omit` can only be a whole value, not part of a text")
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
    """The project's own first, then ours, loaded on demand, then Jinja's."""

    def __init__(self, kind: str, jinja_builtins: dict[str, Any], ours: Catalog) -> None:
        self._kind, self._jinja_builtins, self._ours = kind, jinja_builtins, ours

    def __getitem__(self, name: str) -> Any:
        own = current_project().plugins[self._kind].get(name)
        return self._guard(_given_plain_data(own)) if own else super().__getitem__(name)

    def __missing__(self, name: str) -> Callable[..., Any]:
        short = name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
        function = self._ours.find(short) or self._jinja_builtins[short]
        self[name] = function if short in _TAKE_UNDEFINED else self._guard(function)
        found: Callable[..., Any] = self[name]
        return found

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default

    def __contains__(self, name: object) -> bool:
        return self.get(str(name)) is not None

    def hint(self, name: str) -> str:
        return did_you_mean(name, [*self._jinja_builtins, *self._ours.modules])

    def _guard(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def guarded(*arguments: Any, **options: Any) -> Any:
            for argument in (*arguments, *options.values()):
                if isinstance(argument, jinja2.Undefined):
                    return argument if self._kind == "filter" else argument._fail_with_undefined_error()
            result = function(*arguments, **options)
            return list(result) if isinstance(result, Iterator | KeysView | ValuesView | ItemsView) else result

        return guarded


def _given_plain_data(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        return function(*map(plain, arguments), **plain(options))

    return call


class Environment(SandboxedEnvironment):
    code_generator_class = _KeepsTypes
    context_class = _ScopeContext
    intercepted_binops = frozenset(["*", "**"])
    concat = staticmethod(_concatenate)

    def __init__(self, **options: Any) -> None:
        extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
        super().__init__(
            **{"trim_blocks": True, **options}, undefined=Undefined, optimized=False, extensions=extensions
        )
        self.filters = _Plugins("filter", dict(self.filters), FILTERS)
        self.tests = _Plugins("test", dict(self.tests), TESTS)

    @staticmethod
    def defined(value: Any) -> Any:
        """Fails while the template still runs, so that the error has a line."""
        return value._fail_with_undefined_error() if isinstance(value, jinja2.Undefined) else value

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
