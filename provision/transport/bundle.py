"""Packs the agent's source for the wire: the core when it starts, and each module when it is first used."""

from __future__ import annotations

import base64
import functools
import importlib.util
import json
import marshal
import re
import threading
import zlib
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

import provision.agent

_PACKAGE = "provision.agent"
_FOLDER = Path(provision.agent.__path__[0])
_PACKING = threading.Lock()
_IMPORT = re.compile(rf"^\s*from ({_PACKAGE}[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def _file(name: str) -> Path:
    if name.startswith(_PACKAGE):
        return _FOLDER.joinpath(*name.split(".")[2:]).with_suffix(".py")
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin, name
    return Path(spec.origin)


@functools.cache
def _source(name: str) -> str:
    return _file(name).read_text("utf-8")


@functools.cache
def _imports(name: str) -> list[str]:
    found = []
    for origin, names in _IMPORT.findall(_source(name)):
        is_package = origin == _PACKAGE or not _file(origin).exists()
        found += [f"{origin}.{child}" for child in re.findall(r"\w+", names)] if is_package else [origin]
    return found


def closure(names: Iterable[str]) -> frozenset[str]:
    """These Python modules, and all of the agent's that they import, even inside functions."""
    found, pending = set[str](), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += _imports(name)
    return frozenset(found)


@functools.cache
def core() -> frozenset[str]:
    return closure([f"{_PACKAGE}.runtime.server"])


def _compiled(name: str) -> CodeType | str:
    """The core and our modules. Other files stay text, since some are run by another Python on the target."""
    if name not in core() and not name.startswith(f"{_PACKAGE}.modules."):
        return _source(name)
    return SourceFileLoader(name, str(_file(name))).get_code(name) or _source(name)


def pack(names: frozenset[str], compiled: bool = False) -> bytes:
    """`compiled` spares a target with the controller's own Python the compiling, which is half of its start-up."""
    with _PACKING:  # or every target's thread would make the same pack at once
        return _pack(names, compiled)


@functools.cache
def _pack(names: frozenset[str], compiled: bool) -> bytes:
    if compiled:
        return zlib.compress(b"M" + marshal.dumps({name: _compiled(name) for name in sorted(names)}), 1)
    return zlib.compress(json.dumps({name: _source(name) for name in sorted(names)}).encode(), 3)


def program(compiled: bool = False) -> bytes:
    """The text that the first stage runs, compressed and in base64."""
    with _PACKING:
        return _program(compiled)


@functools.cache
def _program(compiled: bool) -> bytes:
    text = f"import binascii;PACK=binascii.a2b_base64({base64.b64encode(_pack(core(), compiled))!r})\n"
    packer = zlib.compressobj(1, strategy=zlib.Z_HUFFMAN_ONLY)  # base64 of compressed data has no repeats to find
    return base64.b64encode(packer.compress((text + _source(f"{_PACKAGE}.runtime.loader")).encode()) + packer.flush())
