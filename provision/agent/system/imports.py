"""Finds the code that another process needs: the controller asks for an agent, and an agent for a walk's workers."""

import functools
import importlib.util
from types import CodeType
from typing import Any, FrozenSet, Iterable, Iterator, List, Optional, Set

PACKAGE = "provision.agent"


def closure(names: Iterable[str]) -> FrozenSet[str]:
    """These Python modules, and all of the agent's that they import, even inside functions."""
    found: Set[str] = set()
    pending = list(names)
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending += _imports(name)
    return frozenset(found)


def source_of(name: str) -> str:
    return str(_spec(name).loader.get_source(name))


@functools.lru_cache(maxsize=None)
def code_of(name: str) -> CodeType:
    if not name.startswith(PACKAGE):  # a project's own module, beside which no __pycache__ may appear
        return compile(source_of(name), name, "exec", dont_inherit=True)
    code: CodeType = _spec(name).loader.get_code(name)
    return code


@functools.lru_cache(maxsize=None)
def _spec(name: str) -> Any:
    try:
        return importlib.util.find_spec(name)
    except (ImportError, AttributeError):  # its parent is missing, or is not a package
        return None


def _is_package(name: str) -> Optional[bool]:
    """None if there is no such name. Importing that fails on the target, as it would anywhere."""
    return _spec(name) and _spec(name).submodule_search_locations is not None


@functools.lru_cache(maxsize=None)
def _imports(name: str) -> List[str]:
    return [imported for imported in set(_imported_names(code_of(name))) if _is_package(imported) is False]


def _imported_names(code: CodeType) -> Iterator[str]:
    """Read from compiled code, which is cached on disk; parsing the source would slow the start of every run.

    Only an import puts a dotted name into `co_names`, and the names after `from ... import` are a constant tuple.
    """
    for name in code.co_names:
        if name.startswith(PACKAGE):
            yield name
            if _is_package(name):
                lists = (constant for constant in code.co_consts if isinstance(constant, tuple))
                yield from (f"{name}.{child}" for children in lists for child in children if child in code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imported_names(constant)
