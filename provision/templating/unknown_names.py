"""Finds what compiling a template lets pass: unknown lookups, and unknown filters and tests in a branch."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import jinja2
from jinja2 import nodes

from provision.errors import InputError, TemplateError
from provision.source.values import Text
from provision.templating import compiler

_LOOKUP_FUNCTIONS = ("lookup", "query", "q")
_WORTH_PARSING = re.compile(rf"\bif\b|\b({'|'.join(_LOOKUP_FUNCTIONS)})\s*\(")
_BRANCHING = (nodes.If, nodes.CondExpr, nodes.And, nodes.Or, nodes.For, nodes.Macro)


class UnknownName(NamedTuple):
    error: InputError
    is_in_branch: bool  # rendering may not get to it


class _Use(NamedTuple):
    kind: str
    name: str
    is_in_branch: bool


def unknown_names(text: Text, is_expression: bool = False) -> Iterator[UnknownName]:
    """For a text that has passed `check_syntax`."""
    for use in _uses_in(f"{{{{ {text} }}}}" if is_expression else str(text)):
        try:
            with compiler.explained(text, text.place):
                _require(use)
        except InputError as error:
            yield UnknownName(error, use.is_in_branch)


def _require(use: _Use) -> None:
    if use.kind == "lookup":
        require_lookup(use.name)
        return
    try:
        compiler.check_syntax(probe := f"x {'|' if use.kind == 'filter' else 'is'} {use.name}", None, True)
    except TemplateError as error:
        raise TemplateError(error.message.replace(f" in {probe!r}", ""), error.place) from None


def require_lookup(name: str) -> None:
    from provision.templating.lookups import find_lookup, why_no_lookup

    if find_lookup(name) is None:
        raise TemplateError(why_no_lookup(name))


@functools.lru_cache(maxsize=8192)
def _uses_in(source: str) -> tuple[_Use, ...]:
    if not _WORTH_PARSING.search(source):
        return ()
    try:
        return tuple(dict.fromkeys(_uses(compiler.parsed(source), False)))
    except jinja2.TemplateSyntaxError:
        return ()  # it parses only once it is rewritten, as a condition with braces is


def _uses(node: nodes.Node, is_in_branch: bool) -> Iterator[_Use]:
    match node:
        case nodes.Filter() | nodes.Test():
            yield _Use("filter" if isinstance(node, nodes.Filter) else "test", node.name, is_in_branch)
        case nodes.Call(node=nodes.Name(name=function), args=[nodes.Const(value=str(name)), *_]):
            if function in _LOOKUP_FUNCTIONS:
                yield _Use("lookup", name, is_in_branch)
    for child in node.iter_child_nodes():
        yield from _uses(child, is_in_branch or isinstance(node, _BRANCHING))
