"""The few helpers that most plug-ins import from Ansible, so that those need no Ansible."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from typing import Any

from provision.source.values import to_bytes, to_text

_ERRORS = ("AnsibleError", "AnsibleFilterError", "AnsibleFilterTypeError", "AnsibleTemplateError")
_CONVERTERS = {"to_text": to_text, "to_native": to_text, "to_bytes": to_bytes}
_SIX = {"string_types": (str,), "integer_types": (int,), "text_type": str, "binary_type": bytes}
_MODULES: dict[str, dict[str, Any]] = {
    "ansible": {},
    "ansible.errors": dict.fromkeys(_ERRORS, type("AnsibleError", (Exception,), {})),
    "ansible.module_utils": {},
    "ansible.module_utils._text": _CONVERTERS,
    "ansible.module_utils.six": {**_SIX, "iteritems": lambda mapping: iter(mapping.items())},
    "ansible.module_utils.common": {},
    "ansible.module_utils.common.text": {},
    "ansible.module_utils.common.text.converters": _CONVERTERS,
}

NAMES = frozenset(f"{module}.{member}" for module, members in _MODULES.items() for member in members)


@contextlib.contextmanager
def stand_ins() -> Iterator[None]:
    """While a plug-in is imported, unless the real Ansible can be."""
    modules = {} if importlib.util.find_spec("ansible") else _MODULES
    for name, members in modules.items():
        sys.modules[name] = module = importlib.util.module_from_spec(ModuleSpec(name, None, is_package=True))
        vars(module).update(members)
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, module)
    try:
        yield
    finally:
        for name in modules:
            del sys.modules[name]
