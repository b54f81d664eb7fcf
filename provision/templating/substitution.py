"""Templates that only put variables into text, as `~/{{ item.name }}` does. Most do, and they need no compiling."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from jinja2.utils import missing

from provision.templating.environment import Environment
from provision.templating.markers import HEADER

_REFERENCE = re.compile(r"\{\{ *([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*) *\}\}", re.ASCII)
_NOT_VARIABLES = frozenset(["true", "True", "false", "False", "none", "None", "not", "self"])


class Substitution(NamedTuple):
    parts: list[str | list[str]]  # text, or a variable's name followed by its attributes
    names: list[str]

    def chunks(self, environment: Environment, scope: Any) -> list[Any]:
        """What the compiled template would yield. Like that, it first reads each variable once."""
        values = {name: scope.resolve(name, environment.globals.get(name, missing)) for name in self.names}
        chunks = []
        for part in self.parts:
            if isinstance(part, str):
                chunks.append(part)
                continue
            value = environment.undefined(name=part[0]) if values[part[0]] is missing else values[part[0]]
            for attribute in part[1:]:
                value = environment.getattr(value, attribute)
            chunks.append(environment.defined(value))
        return chunks


def as_substitution(source: str) -> Substitution | None:
    """None if the template does, or may do, anything more."""
    pieces = _REFERENCE.split(source.removesuffix("\n"))  # Jinja drops the last newline
    names = list(dict.fromkeys(reference.partition(".")[0] for reference in pieces[1::2]))
    needs_jinja = any("{" in text or "\r" in text for text in pieces[::2]) or source.startswith(HEADER)
    if needs_jinja or not _NOT_VARIABLES.isdisjoint(names):
        return None
    return Substitution(
        [piece.split(".") if index % 2 else piece for index, piece in enumerate(pieces) if piece], names
    )
