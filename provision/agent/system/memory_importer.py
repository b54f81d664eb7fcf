"""Imports packed code from memory: in an agent, a scheduled job, and the workers of a walk.

This file is run as plain code before anything else of ours can be imported, so it imports nothing of ours.
"""

import json
import marshal
import zlib
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any, Dict, Optional, Union


class MemoryImporter:
    def __init__(self) -> None:
        self._sources: Dict[str, Union[str, CodeType]] = {}

    def add(self, pack: bytes) -> None:
        """A pack is compressed JSON of sources, or, from the same Python version, `M` and marshalled code."""
        data = zlib.decompress(pack)
        self._sources.update(marshal.loads(data[1:]) if data[:1] == b"M" else json.loads(data.decode("utf-8")))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        is_package = any(known.startswith(name + ".") for known in list(self._sources))
        if not is_package and name not in self._sources:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=is_package)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(self.get_code(module.__name__), vars(module))

    def get_code(self, name: str) -> CodeType:
        code = self._sources.get(name, "")
        if isinstance(code, str):
            return compile(code, name.replace(".", "/") + ".py", "exec")
        return code

    def get_source(self, name: str) -> Optional[str]:
        source = self._sources.get(name)
        return source if isinstance(source, str) else None
