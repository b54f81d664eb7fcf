"""Ansible's tests, as in `result is failed`. Jinja's own apply wherever this has none of the name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def find_test(name: str) -> Callable[..., Any] | None:
    if name in ("failed", "changed", "skipped"):
        return lambda result: bool(result.get(name))
    return None
