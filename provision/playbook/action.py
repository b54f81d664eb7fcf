"""The second kind of module: one that runs only on the controller."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from provision.agent.failure import BadArgument
from provision.agent.fields import Kind
from provision.agent.module import Spec
from provision.agent.protocol import Result
from provision.source.values import kind_of
from provision.templating.scope import Scope


class Host(ABC):
    """What the run offers to an action."""

    @abstractmethod
    def ask(self, prompt: str, echo: bool) -> str | None:
        """None if there is no terminal."""

    @abstractmethod
    def sleep(self, seconds: float, why: str) -> None: ...

    @abstractmethod
    def try_login(self, scope: Scope) -> str | None:
        """Why the task's target can't be reached now, if it can't. Raises Failure where trying again would do harm."""

    @abstractmethod
    def join(self, name: str, groups: Sequence[str], variables: Mapping[str, Any]) -> bool:
        """Add a target, or add to one, and say whether the inventory changed."""


class Action(Spec):
    runs_once: ClassVar[bool] = False  # for all targets, as under run_once
    changes_inventory: ClassVar[bool] = False
    sets: ClassVar[Literal["assigned", "included"] | None] = None  # the precedence of its result's `ansible_facts`

    def __init__(self, values: dict[str, Any], host: Host) -> None:
        super().__init__(values)
        self.host = host

    def always_shown(self) -> bool:
        """Whether its result is shown even when all is well."""
        return False

    def run(self, scope: Scope) -> Result:
        """Return the result's fields, or raise Failure."""
        raise NotImplementedError


class Directive(Spec):
    """Changes which tasks run, so the loader or the engine carries it out."""


class _Name(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        if isinstance(value, list | dict):
            raise BadArgument(f"expected a name, got {kind_of(value)}")
        return str(value)


NAME = _Name()  # of a target or a group


def check_variable_names(variables: Mapping[Any, Any]) -> None:
    for name in variables:
        if "{{" not in str(name) and not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)):
            raise BadArgument(
                f"{name!r} is not a valid variable name; use letters, digits and _, and don't start with a digit", name
            )
