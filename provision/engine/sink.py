"""How a play is recorded instead of run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from provision.agent.protocol import Operation, Reply
from provision.engine.batch import Destination
from provision.playbook.model import Block, Task
from provision.transport.session import OfferedFiles


class OperationSink(Protocol):
    """Receives one target's operations in place of its batch. Any method may raise to stop the play."""

    foreseen: dict[str, Any]  # as in Batch

    def begin_block(self, block: Block) -> None: ...

    def begin_task(self, task: Task, title: str | None) -> None:
        """Called before anything of the task is rendered, and again with its title."""

    def take(
        self, task: Task, label: str | None, destination: Destination, render: Callable[[OfferedFiles], Operation]
    ) -> Reply:
        """One call of a module whose conditions are true."""

    def flush(self) -> None:
        """A template is about to read something that earlier operations may change."""

    def flush_for(self, variable: str) -> None:
        """A template is about to look up this variable."""
