"""What a missing variable or key is, and how errors speak of our types."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

import jinja2
from jinja2.exceptions import SecurityError
from jinja2.utils import object_type_repr

from provision.agent.failure import did_you_mean
from provision.errors import UndefinedVariable
from provision.source.values import type_name

_WRONG_CALL = re.compile(r"^[\w.<>]+\(\)(?= (got|missing|takes) )")


class UndefinedInValue(jinja2.UndefinedError):
    """A variable was used whose own value needs something that is undefined."""

    def __init__(self, cause: UndefinedVariable, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Undefined(jinja2.ChainableUndefined, jinja2.StrictUndefined):
    """`a.b.c | default(1)` works without `a`; any real use fails."""

    __slots__ = ()

    @classmethod
    def because(cls, error: UndefinedVariable) -> Undefined:
        hint = f"{error.message} (used at {error.place})" if error.place else error.message
        return cls(hint, exc=functools.partial(UndefinedInValue, error))  # type: ignore[arg-type]

    def __repr__(self) -> str:
        self._fail_with_undefined_error()

    @property
    def _undefined_message(self) -> str:
        message, owner, name = super()._undefined_message, self._undefined_obj, self._undefined_name
        hint = did_you_mean(name, map(str, owner)) if isinstance(owner, Mapping) and isinstance(name, str) else ""
        return message.replace(object_type_repr(owner), f"{type_name(type(owner))} object") + hint


def error_text(error: Exception) -> str:
    """Python's message, with the built-in types in place of our subclasses of them."""
    text, kinds = str(error), list[type]([str, int, float, list, dict, Mapping])
    names_types = isinstance(error, TypeError | AttributeError | SecurityError) or "object of type" in text
    for kind in kinds if names_types else ():
        kinds += type.__subclasses__(kind)
        if kind.__module__.startswith("provision."):
            name = kind.__name__
            pattern = rf"""(?<=['"]){name}(?=['"])|(?<=not ){name}\b|\b{name}(?= object|\.__| found)"""
            text = re.sub(pattern, type_name(kind), text)
    return text


def called(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """With wrong arguments, the error has the name that the template used, and not the Python function's."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except TypeError as error:
            raise TypeError(_WRONG_CALL.sub(f"'{name}'", str(error))) from None

    return call
