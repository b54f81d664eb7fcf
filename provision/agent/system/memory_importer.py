"""The second stage: makes packed sources importable from memory, then starts the agent.

The first stage runs this file's text with the pack in the global `PACK`. It imports nothing of ours by name.
"""

import json
import marshal
import sys
import zlib
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any, Dict, Optional, Union


class MemoryImporter:
    def __init__(self) -> None:
        self._sources: Dict[str, Union[str, CodeType]] = {}

    def add(self, pack: bytes) -> None:
        """Sources in JSON, or, from a controller with our very Python, partly compiled."""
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


if __name__ == "__main__":
    import gc

    gc.set_threshold(20000)  # importing makes many objects and no garbage
    importer = MemoryImporter()
    importer.add(globals()["PACK"])
    sys.meta_path.insert(0, importer)
    try:
        server = __import__("provision.agent.runtime.server", fromlist=["main"])
    except Exception as error:
        sys.stderr.write(f"the agent can't start on {sys.executable}: {error!r}\n")
        sys.exit(200)  # above 128, so that the bootstrap does not go on to the next Python
    server.main(importer.add)
