"""What the `env` commands share: their one target, and how their result is shown."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags
from provision.cli.selection import chosen_or_all
from provision.cli.settings import DEFAULT_INVENTORY
from provision.cli.terminal import Line, Terminal
from provision.engine.events import TargetDone
from provision.envs.target import EnvRequestFailed, EnvTarget
from provision.errors import AgentError, InputError, Unreachable
from provision.inventory.ranges import fold
from provision.source.project import current_project


class EnvContext:
    """A command's work fills `document`, for --json, and calls `show`."""

    def __init__(
        self, flags: Flags, command: str, store: str | None = None, check: bool = False, slurm: Any = False
    ) -> None:
        has_inventory = flags.inventory or os.path.exists(DEFAULT_INVENTORY) or current_project().release
        self._flags = flags = flags if has_inventory or flags.limit or flags.me else flags._replace(limit="localhost")
        inventory, names = chosen_or_all(flags)
        if len(names) != 1:
            raise InputError(f"env {command} needs exactly one target, but got {fold(names)}; add -l {names[0]}")
        self._name, self._store, self._slurm = names[0], store, slurm
        self._options = options_of(flags, playbook=f"env {command}", check=check)
        self._context = CommandContext(flags, inventory, self._options)
        self._target: EnvTarget | None = None
        self.document: dict[str, Any] = {"target": self._name, "warnings": []}

    def show(self, lines: Iterable[Line] = (), is_problem: bool = False) -> None:
        """The target's warnings come first."""
        while self._target and self._target.warnings:
            self.document["warnings"].append(self._target.warnings.pop(0))
            self._context.messages.warning(self.document["warnings"][-1])
        if not self._flags.json and (is_problem or not self._flags.quiet):
            self._context.out.lines(lines)

    def run(self, work: Callable[[EnvTarget], Exit]) -> Exit:
        context, codes = self._context, []
        with context.connections() as pool:
            target = self._target = EnvTarget(pool, self._name, self._store, self._slurm)

            def guarded(name: str) -> None:
                try:
                    codes.append(work(target))
                except (EnvRequestFailed, AgentError, Unreachable) as error:
                    codes.append(Exit.UNREACHABLE if isinstance(error, Unreachable) else Exit.FAILED)
                    self.document["error"] = str(error)
                pool.emit(TargetDone(name))

            pool.each([self._name], guarded)
        self.show()
        if "error" in self.document:
            Terminal(sys.stderr).error(f"{self._name}: {self.document['error']}")
        tally = context.summary.targets.get(self._name)
        if tally and tally.undoable and self.document.get("switched"):
            self.document["run"] = self._options.run
            undo = context.command_line("undo", self._options.run, targets=[self._name])
            self.show([["To undo it: ", (undo, "bold")]])
        if self._flags.json:
            context.out.json(self.document)
        return context.exit_code or codes[0]
