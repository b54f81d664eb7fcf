"""Finds the code that another process needs: the controller asks for an agent, and an agent for a walk's workers."""

import functools
import importlib.util
import itertools
from types import CodeType
from typing import Any, Callable, FrozenSet, Iterable, Iterator, List, Optional, Set

PACKAGE = "provision.agent"


def closure(names: Iterable[str], imports: Optional[Callable[[str], List[str]]] = None) -> FrozenSet[str]:
    """These Python modules, and all of the agent's that they import, even inside functions."""
    found: Set[str] = set()
    pending = list(names)
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending += (imports or imports_of)(name)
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


def _is_module(name: str) -> bool:
    return _is_package(name) is False


@functools.lru_cache(maxsize=None)
def imports_of(name: str) -> List[str]:
    """Read from compiled code, which is cached on disk; parsing the source would slow the start of every run."""
    codes = [code_of(name)]
    for code in codes:
        codes += [constant for constant in code.co_consts if type(constant) is CodeType]
    # Only an import puts a dotted name into `co_names`.
    dotted = {used for code in codes for used in code.co_names if "." in used and used.startswith(PACKAGE)}
    found = set(filter(_is_module, dotted))
    for package in filter(_is_package, dotted):
        found.update(module for code in codes if package in code.co_names for module in _taken_from(package, code))
    return list(found)


def _taken_from(package: str, code: CodeType) -> Iterator[str]:
    """The names after any `from ... import` are a constant tuple. Our packages hold only files, named in lower case."""
    for names in code.co_consts:
        if isinstance(names, tuple) and all(name in code.co_names and name.islower() for name in names):
            children = itertools.takewhile(_spec, (f"{package}.{name}" for name in names))
            yield from filter(_is_module, children)
