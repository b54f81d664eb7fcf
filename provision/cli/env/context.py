"""What the `env` commands share: their one target, and how their result is shown."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from provision.agent.envs.revisions import split
from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags
from provision.cli.selection import chosen_or_all
from provision.cli.settings import DEFAULT_INVENTORY
from provision.cli.terminal import Line, Terminal
from provision.engine.events import TargetDone
from provision.envs.target import EnvRequestFailed, EnvTarget
from provision.errors import AgentError, InputError, Place, Unreachable
from provision.inventory.model import Inventory
from provision.inventory.ranges import fold
from provision.source.project import current_project


class EnvContext:
    """A command's work fills `document`, for --json, and calls `show`."""

    def __init__(
        self,
        flags: Flags,
        command: str,
        store: str | None = None,
        check: bool = False,
        slurm: Any = False,
        references: Sequence[str] = (),
    ) -> None:
        """Each of `references` may name a target of its own. If all do, the last one's is the command's target."""
        has_inventory = flags.inventory or os.path.exists(DEFAULT_INVENTORY) or current_project().release
        self._flags = flags = flags if has_inventory or flags.limit or flags.me else flags._replace(limit="localhost")
        inventory, names = chosen_or_all(flags)
        self._places = {reference: _with_target(reference, inventory) for reference in references}
        named = [name for name, _ in self._places.values()]
        names = named[-1:] if named and all(named) else names
        if len(names) != 1:
            raise InputError(f"env {command} needs exactly one target, but got {fold(names)}; add -l {names[0]}")
        self._name, self._store, self._slurm = names[0], store, slurm
        self._options = options_of(flags, playbook=f"env {command}", check=check)
        self._context = CommandContext(flags, inventory, self._options)
        self._targets: dict[str, EnvTarget] = {}
        self._asked = self._name  # last, so an error is about this one
        self.document: dict[str, Any] = {"target": self._name, "warnings": []}

    def holder_of(self, reference: str) -> tuple[EnvTarget, str]:
        """The target that has one of the `references`, and what it is called there."""
        name, rest = self._places[reference]
        self._asked = name or self._name
        return self._targets[self._asked], rest

    def own_target(self) -> EnvTarget:
        self._asked = self._name
        return self._targets[self._name]

    def show(self, lines: Iterable[Line] = (), is_problem: bool = False) -> None:
        """The target's warnings come first."""
        for target in self._targets.values():
            while target.warnings:
                self.document["warnings"].append(target.warnings.pop(0))
                self._context.messages.warning(self.document["warnings"][-1])
        if not self._flags.json and (is_problem or not self._flags.quiet):
            self._context.out.lines(lines)

    def run(self, work: Callable[[EnvTarget], Exit]) -> Exit:
        context, codes = self._context, []
        with context.connections() as pool:
            others = [name for name, _ in self._places.values() if name]
            self._targets = {name: EnvTarget(pool, name, self._store) for name in others}
            target = self._targets[self._name] = EnvTarget(pool, self._name, self._store, self._slurm)

            def guarded(name: str) -> None:
                try:
                    codes.append(work(target))
                except (EnvRequestFailed, AgentError, Unreachable) as error:
                    codes.append(Exit.UNREACHABLE if isinstance(error, Unreachable) else Exit.FAILED)
                    self.document["error"] = str(error)
                for done in self._targets:
                    pool.emit(TargetDone(done))

            pool.each([self._name], guarded)
        self.show()
        if "error" in self.document:
            Terminal(sys.stderr).error(f"{self._asked}: {self.document['error']}")
        tally = context.summary.targets.get(self._name)
        if tally and tally.undoable and self.document.get("switched"):
            self.document["run"] = self._options.run
            undo = context.command_line("undo", self._options.run, targets=[self._name])
            self.show([["To undo it: ", (undo, "bold")]])
        if self._flags.json:
            context.out.json(self.document)
        return context.exit_code or codes[0]


def _with_target(reference: str, inventory: Inventory) -> tuple[str, str]:
    """As for scp, a colon before any slash ends a target's name. The name is empty if there is none."""
    pattern, colon, rest = reference.partition(":")
    if not colon or "/" in pattern or (split(reference)[1] and ":" not in split(reference)[0]):
        return "", reference
    try:
        names = inventory.select(pattern, Place(reference))
    except InputError as error:
        raise InputError(
            f"{error.message}; if '{pattern}:' is part of a path, write ./ before it", error.place
        ) from None
    if len(names) != 1:
        raise InputError(f"expected one target before the colon, but got {fold(names) or 'none'}", Place(reference))
    return names[0], rest
