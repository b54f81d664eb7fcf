"""Runs as `sitecustomize` in the Pythons that a check starts, and notes their sys.path, variables and libraries.

It takes itself off the path at once and imports almost nothing, so that the check sees the env as it is.
"""

import atexit
import os
import sys


def _note(folder: str) -> None:
    names = ("PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD")
    fields = ["P" + str(path) for path in sys.path] + ["V" + name + "=" + os.environ.get(name, "") for name in names]
    try:
        with open("/proc/self/maps", "rb") as maps:
            fields += {"L" + os.fsdecode(line[line.index(b"/") : -1]) for line in maps if b"/" in line}
    except OSError:
        pass
    try:
        with open(os.path.join(folder, str(os.getpid()) + ".seen"), "wb") as file:
            file.write(os.fsencode("\0".join(fields)))
    except (OSError, ValueError):
        pass


def _start() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != folder]
    rest = [path for path in os.environ.pop("PYTHONPATH", "").split(":") if path != folder]
    if rest:
        os.environ["PYTHONPATH"] = ":".join(rest)
    _note(folder)  # a crash leaves no later chance
    atexit.register(_note, folder)
    itself = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", itself)


if __name__ == "sitecustomize":
    _start()
