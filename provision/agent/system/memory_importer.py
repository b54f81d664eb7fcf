"""Imports packed code from memory: in an agent, a scheduled job, and the workers of a walk.

This file is run as plain code before anything else of ours can be imported, so it imports nothing of ours.
"""

import json
import marshal
import zlib
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any, Dict, Optional, Set, Union


class MemoryImporter:
    def __init__(self) -> None:
        self._sources: Dict[str, Union[str, CodeType, bytes]] = {}
        self._packages: Set[str] = set()

    def add(self, pack: bytes) -> None:
        """A pack is compressed, and holds JSON of sources, or `M` and a marshalled mapping.

        That has sources or code, each of which may be marshalled and compressed by itself: most are never imported.
        """
        data = zlib.decompress(pack)
        added = marshal.loads(data[1:]) if data[:1] == b"M" else json.loads(data.decode("utf-8"))
        self._packages.update(name.rsplit(".", up)[0] for name in added for up in range(1, name.count(".") + 1))
        self._sources.update(added)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        is_package = name in self._packages
        if not is_package and name not in self._sources:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=is_package)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in self._sources:
            exec(self.get_code(module.__name__), vars(module))

    def get_code(self, name: str) -> CodeType:
        code = self._unpacked(name) or ""
        if isinstance(code, str):
            return compile(code, name.replace(".", "/") + ".py", "exec")
        return code

    def get_source(self, name: str) -> Optional[str]:
        source = self._unpacked(name)
        return source if isinstance(source, str) else None

    def _unpacked(self, name: str) -> Union[str, CodeType, None]:
        found = self._sources.get(name)
        return marshal.loads(zlib.decompress(found)) if isinstance(found, bytes) else found
