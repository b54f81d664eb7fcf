"""One script on every chosen target, or on every node of a job."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field

from provision.agent.protocol import MALFORMED_MESSAGE, Operation
from provision.engine.events import Activity
from provision.engine.pool import ConnectionPool
from provision.engine.variables import RunVariables
from provision.errors import AgentError, Unreachable

_EXEC = "provision.agent.modules._internal.exec:Exec"


@dataclass(frozen=True)
class ExecOutput:
    rc: int | None  # None from a node that never said how it ended
    stdout: bytes
    stderr: bytes


@dataclass
class ExecResult:
    """The outcome on one target."""

    outputs: dict[str, ExecOutput] = field(default_factory=dict)  # by node, or under the target's own name
    error: str = ""
    unreachable: bool = False
    warnings: list[str] = field(default_factory=list)
    attention: list[str] = field(default_factory=list)


class AdHoc:
    def __init__(self, pool: ConnectionPool, names: Sequence[str]) -> None:
        """Raises InputError, before any login, if a target's connection variables are wrong."""
        self._pool, known = pool, RunVariables(pool)
        self._destinations = {name: known.destination(name) for name in names}
        self.answers: dict[str, ExecResult] = {}

    def run(self, script: str, job: str | None) -> None:
        operation = Operation(_EXEC, {"script": script, **({"job": job} if job else {})}, name="exec")

        def visit(name: str) -> None:
            try:
                self.answers[name] = self._ask(name, operation, bool(job))
            except (Unreachable, AgentError) as error:
                self.answers[name] = ExecResult(error=error.message, unreachable=isinstance(error, Unreachable))

        self._pool.each_target(self._destinations, visit, finish=True)

    def _ask(self, name: str, operation: Operation, is_by_node: bool) -> ExecResult:
        def show(output: str) -> None:
            self._pool.emit(Activity(name, "running", output))

        show("")
        reply = self._destinations[name].run_one(operation, show)
        if reply.result.get("failed"):
            return ExecResult(error=str(reply.result.get("msg")))
        try:
            outputs = {
                str(node) if is_by_node else name: ExecOutput(
                    None if sent["rc"] is None else int(sent["rc"]),
                    *(base64.b64decode(sent[stream]) for stream in ("stdout", "stderr")),
                )
                for node, sent in reply.result["outputs"].items()
            }
        except MALFORMED_MESSAGE as error:
            raise AgentError(f"the agent's reply is invalid ({error!r})") from None
        return ExecResult(outputs, warnings=reply.warnings, attention=reply.attention)
