"""The second stage: makes packed sources importable from memory, then starts the agent.

The first stage runs this file's text with the pack in the global `PACK`. It imports nothing of ours by name.
"""

import json
import sys
import zlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Dict, Optional


class MemoryImporter:
    def __init__(self) -> None:
        self._sources: Dict[str, str] = {}

    def add(self, pack: bytes) -> None:
        self._sources.update(json.loads(zlib.decompress(pack).decode("utf-8")))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        is_package = any(known.startswith(name + ".") for known in list(self._sources))
        if not is_package and name not in self._sources:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=is_package)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.get_source(module.__name__), module.__name__.replace(".", "/") + ".py", "exec"), vars(module))

    def get_source(self, name: str) -> str:
        return self._sources.get(name, "")


if __name__ == "__main__":
    importer = MemoryImporter()
    importer.add(globals()["PACK"])
    sys.meta_path.insert(0, importer)
    __import__("provision.agent.server", fromlist=["main"]).main(importer.add)
