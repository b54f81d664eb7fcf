"""Ansible's filters. Jinja's own apply wherever this has none of the name."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Any


def find_filter(name: str) -> Callable[..., Any] | None:
    """A filter gets no undefined argument (see environment.py), and a generator that it returns becomes a list."""
    filters: dict[str, Callable[..., Any]] = {
        "quote": lambda value: shlex.quote("" if value is None else str(value)),
        "bool": lambda value: str(value).lower() in ("true", "yes", "on", "1"),
        "dict2items": lambda mapping: [{"key": key, "value": value} for key, value in mapping.items()],
    }
    return filters.get(name)
