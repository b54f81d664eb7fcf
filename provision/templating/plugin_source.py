"""What a project's plug-in says about itself, read without running it."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

PROVIDERS = {"filter": ("FilterModule", "filters"), "test": ("TestModule", "tests")}


class PluginSource(NamedTuple):
    names: frozenset[str]  # that it seems to provide
    may_have_more: bool  # its names are computed, so only running it tells
    imports: frozenset[str]  # `a.b.c` for both `import a.b.c` and `from a.b import c`
    late_imports: frozenset[str]  # those among them that are inside a function


def read_plugin(kind: str, source: bytes) -> PluginSource:
    class_name, method = PROVIDERS[kind]
    if class_name.encode() not in source and b"import *" not in source:
        return PluginSource(frozenset(), False, frozenset(), frozenset())
    keys = frozenset(re.findall(r"""['"](\w+)['"]\s*:""", source.decode(errors="replace").partition(class_name)[2]))
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return PluginSource(keys, True, frozenset(), frozenset())
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef) and node.name == class_name]
    methods = [node for each in classes for node in each.body if getattr(node, "name", None) == method]
    returned = [node.value for each in methods for node in ast.walk(each) if isinstance(node, ast.Return)]
    written = [key for value in returned for key in (value.keys if isinstance(value, ast.Dict) else [None])]
    names = [str(key.value) for key in written if isinstance(key, ast.Constant)]
    is_literal = bool(returned) and len(names) == len(written)
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    late = frozenset(name for function in functions for name in _imports(function))
    return PluginSource(frozenset(names) if is_literal else keys, not is_literal, _imports(tree), late)


def _imports(tree: ast.AST) -> frozenset[str]:
    found: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            found.update(f"{node.module}.{alias.name}" for alias in node.names)
    return frozenset(found)
