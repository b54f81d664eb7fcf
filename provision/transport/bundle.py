"""Packs the agent's source for the wire: the core when it starts, and each module when it is first used."""

from __future__ import annotations

import base64
import functools
import json
import marshal
import threading
import zlib
from collections.abc import Iterable

from provision import agent
from provision.agent.system.imports import PACKAGE, closure, code_of, imports_of, source_of
from provision.transport.code_cache import CodeCache

IMPORTER = f"{PACKAGE}.system.memory_importer"

_READ_AS_TEXT = (".probe", ".lfs_filter")  # another Python on the target runs these
_PACKING = threading.Lock()  # or every target's thread would do the same work at once
# Follows the importer's source. The exit status is above 128, so that the bootstrap does not try the next Python.
_START = """
import gc, sys
gc.set_threshold(20000)  # importing makes many objects and no garbage
size = %d
core = sys.stdin.buffer.read(size + 1)  # with the newline that ends the program
if len(core) <= size:
    sys.exit(200)  # the controller has gone
importer = MemoryImporter()
importer.add(core[:size])
sys.meta_path.insert(0, importer)
try:
    from provision.agent.runtime.server import main
except Exception as error:
    sys.stderr.write(f"the agent can't start on {sys.executable}: {error!r}\\n")
    sys.exit(200)
main(importer.add)
"""


@functools.cache
def _cache() -> CodeCache:
    return CodeCache([*agent.__path__, __file__])


def _imports(name: str) -> list[str]:
    return _cache().get(name, lambda: imports_of(name)) if name.startswith(PACKAGE) else imports_of(name)


def needed_by(modules: Iterable[str]) -> frozenset[str]:
    """These, and all of the agent's files that they import."""
    with _PACKING:
        return closure(modules, _imports)


@functools.cache
def core() -> frozenset[str]:
    return needed_by([f"{PACKAGE}.runtime.server"])


def pack(names: frozenset[str]) -> bytes:
    """For storing, as in a scheduled job: sources, which any Python can run."""
    return zlib.compress(json.dumps({name: source_of(name) for name in sorted(names)}).encode(), 3)


def wire_pack(names: frozenset[str], compiled: bool) -> bytes:
    """`compiled` is for a target with the controller's Python version. It saves half of the agent's start-up time."""
    with _PACKING:
        return _wire_pack(names, compiled)


@functools.cache
def _wire_pack(names: frozenset[str], compiled: bool) -> bytes:
    files = {name: _packed_or_cached(name, compiled) for name in sorted(names)}
    _cache().save()
    return zlib.compress(b"M" + marshal.dumps(files), 0)


def _packed_or_cached(name: str, compiled: bool) -> bytes:
    """A project's own modules are never cached."""
    make = functools.partial(_packed, name, compiled)
    return _cache().get((name, compiled), make) if name.startswith(PACKAGE) else make()


def _packed(name: str, compiled: bool) -> bytes:
    """Each file is compressed by itself, so that the agent unpacks only those that it imports."""
    is_code = compiled and name.startswith(PACKAGE) and not name.endswith(_READ_AS_TEXT)
    return zlib.compress(marshal.dumps(code_of(name) if is_code else source_of(name)), 1)


@functools.cache
def program(compiled: bool = False) -> bytes:
    """The line that the first stage runs, compressed and in base64, and then the core, which that line reads."""
    code = wire_pack(core(), compiled)
    return base64.b64encode(zlib.compress((source_of(IMPORTER) + _START % len(code)).encode())) + b"\n" + code
