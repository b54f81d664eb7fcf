"""Imports a project's own Python file, and reports its faults by file and line."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from provision.errors import InputError, Place
from provision.source.files import shown


@contextlib.contextmanager
def running_code_of(file: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        import traceback

        frames = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        line, text = (error.lineno, error.msg) if isinstance(error, SyntaxError) else ([0, *frames][-1], str(error))
        raise InputError(f"{type(error).__name__}: {text}", Place(shown(file), line or 0)) from None


def import_file(file: Path) -> ModuleType:
    """Under a name of its own, so that files with the same name in two projects don't clash."""
    name = f"project_{hashlib.sha1(bytes(file.absolute())).hexdigest()[:8]}_{re.sub(r'[^A-Za-z0-9]', '_', file.stem)}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec
        module = importlib.util.module_from_spec(spec)
        with running_code_of(file):
            # Compiled here, so that no __pycache__ appears in the project.
            exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(module))
        sys.modules[name] = module
    return sys.modules[name]
