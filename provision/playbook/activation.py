"""What the `activate` keyword takes."""

from __future__ import annotations

from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import PATH, Kind, ListOf, optional
from provision.agent.module import Spec


class _ModuleName(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        if isinstance(value, dict | list) or len(str(value).split()) != 1 or str(value).startswith("-"):
            raise BadArgument(f"expected a list of names such as [gcc/12, cuda/11.2], got {value!r}")
        return str(value)


class Activate(Spec):
    source = optional(ListOf(PATH), "Scripts for bash to source, in order.")
    modules = optional(ListOf(_ModuleName()), "Modules to load then, with Lmod or Environment Modules.")
    env = optional(PATH, "The conda env or venv to activate last: a path, or a conda env's name.")

    @classmethod
    def parse_mapping(cls, value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise BadArgument(f"expected a mapping with source, modules or env, got {value!r:.60}")
        return cls.parse(value)
