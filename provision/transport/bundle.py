"""Packs the agent's source for the wire: the core when it starts, and each module when it is first used."""

from __future__ import annotations

import base64
import functools
import json
import marshal
import threading
import zlib
from types import CodeType

from provision.agent.system.imports import PACKAGE, closure, code_of, source_of

IMPORTER = f"{PACKAGE}.system.memory_importer"

_COMPILED = tuple(f"{PACKAGE}.{inner}." for inner in ("modules", "prune", "envs", "tools.elf"))
_PACKING = threading.Lock()
# Follows the importer's source. The exit status is above 128, so that the bootstrap does not try the next Python.
_START = """
import binascii, gc, sys
gc.set_threshold(20000)  # importing makes many objects and no garbage
importer = MemoryImporter()
importer.add(binascii.a2b_base64(%r))
sys.meta_path.insert(0, importer)
try:
    from provision.agent.runtime.server import main
except Exception as error:
    sys.stderr.write(f"the agent can't start on {sys.executable}: {error!r}\\n")
    sys.exit(200)
main(importer.add)
"""


@functools.cache
def core() -> frozenset[str]:
    return closure([f"{PACKAGE}.runtime.server"])


def _compiled(name: str) -> CodeType | str:
    """What runs often. Other files stay text, since some are run by another Python on the target, as probes are."""
    is_listed = name.startswith(_COMPILED) and not name.endswith(".probe")
    return code_of(name) if name in core() or is_listed else source_of(name)


def pack(names: frozenset[str], compiled: bool = False) -> bytes:
    """`compiled` is for a target with the controller's Python version. It saves half of the agent's start-up time."""
    with _PACKING:  # or every target's thread would make the same pack at once
        return _pack(names, compiled)


@functools.cache
def _pack(names: frozenset[str], compiled: bool) -> bytes:
    if compiled:
        return zlib.compress(b"M" + marshal.dumps({name: _compiled(name) for name in sorted(names)}), 1)
    return zlib.compress(json.dumps({name: source_of(name) for name in sorted(names)}).encode(), 3)


def program(compiled: bool = False) -> bytes:
    """The text that the first stage runs, compressed and in base64."""
    with _PACKING:
        return _program(compiled)


@functools.cache
def _program(compiled: bool) -> bytes:
    text = source_of(IMPORTER) + _START % base64.b64encode(_pack(core(), compiled))
    packer = zlib.compressobj(1, strategy=zlib.Z_HUFFMAN_ONLY)  # base64 of compressed data has no repeats to find
    return base64.b64encode(packer.compress(text.encode()) + packer.flush())
