"""A project's own `filter_plugins/` and `test_plugins/`, written for Ansible."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from provision.source.project import current_project
from provision.source.python_files import import_file, running_code_of
from provision.source.values import to_bytes, to_text

_KINDS = {"filter": ("FilterModule", "filters"), "test": ("TestModule", "tests")}


def load_plugins_beside(folder: Path) -> None:
    if folder not in current_project().plugin_parents:
        current_project().plugin_parents.append(folder)
    for kind in _KINDS:
        load_plugins(kind, folder / f"{kind}_plugins")


def load_plugins(kind: str, folder: Path) -> None:
    project, (class_name, method) = current_project(), _KINDS[kind]
    if folder in project.plugin_folders:
        return
    project.plugin_folders.add(folder)
    for file in sorted(folder.glob("[!_]*.py")):
        with _ansible_names():
            provider = getattr(import_file(file), class_name, None)
        with running_code_of(file):
            project.plugins[kind].update(getattr(provider(), method)() if provider else {})


@contextlib.contextmanager
def _ansible_names() -> Iterator[None]:
    """Plug-ins import a few helpers from Ansible. If it isn't installed, provide the usual ones."""
    errors = ("AnsibleError", "AnsibleFilterError", "AnsibleFilterTypeError", "AnsibleTemplateError")
    converters = {"to_text": to_text, "to_native": to_text, "to_bytes": to_bytes}
    six = {"string_types": (str,), "integer_types": (int,), "text_type": str, "binary_type": bytes}
    contents: dict[str, dict[str, Any]] = {
        "ansible": {},
        "ansible.errors": dict.fromkeys(errors, type("AnsibleError", (Exception,), {})),
        "ansible.module_utils": {},
        "ansible.module_utils._text": converters,
        "ansible.module_utils.six": {**six, "iteritems": lambda mapping: iter(mapping.items())},
        "ansible.module_utils.common": {},
        "ansible.module_utils.common.text": {},
        "ansible.module_utils.common.text.converters": converters,
    }
    stand_ins = {} if importlib.util.find_spec("ansible") else contents
    for name, members in stand_ins.items():
        sys.modules[name] = module = ModuleType(name)
        vars(module).update(members, __path__=[])
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, module)
    try:
        yield
    finally:
        for name in stand_ins:
            del sys.modules[name]
