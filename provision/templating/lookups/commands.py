"""The output of shell commands, run on the controller in the playbook's folder."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from provision.source.programs import output_of
from provision.source.values import to_text
from provision.templating.base_scope import BaseScope


def _outputs(scope: BaseScope, commands: list[Any]) -> Iterator[bytes]:
    scope.flush()
    folder = scope.search_path[-1] if scope.search_path else None
    return (output_of(["/bin/sh", "-c", str(command)], "the command", folder=folder) for command in commands)


def pipe(scope: BaseScope, terms: list[Any]) -> list[str]:
    return [to_text(output).rstrip() for output in _outputs(scope, terms)]


def lines(scope: BaseScope, terms: list[Any]) -> list[str]:
    return [to_text(line) for output in _outputs(scope, terms) for line in output.splitlines()]


PROVIDES = {"lines": lines, "pipe": pipe}
