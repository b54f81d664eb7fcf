"""Asks one target about its envs. Each request is an operation like any task's, and each reply is checked."""

from __future__ import annotations

import base64
import os
from dataclasses import dataclass, field
from typing import Any, TypeVar

from provision.agent.envs.archive import snapshot_from, unpack
from provision.agent.envs.diff import Difference
from provision.agent.envs.model import Check, Snapshot
from provision.agent.failure import Failure
from provision.agent.protocol import Operation, Result
from provision.agent.system.typed_json import Malformed, from_json
from provision.engine.events import Activity, JobQueued
from provision.engine.placement import JobRequest, request_of
from provision.engine.pool import ConnectionPool
from provision.engine.variables import RunVariables
from provision.envs.files import OutputFile, SnapshotFile
from provision.errors import AgentError, InputError
from provision.templating.scope import Scope
from provision.transport.session import OfferedFiles

T = TypeVar("T")

_EXPORT = "provision.agent.modules._internal.env_export:Export"
_RESTORE = "provision.agent.modules.env_restore:EnvRestore"
_PACK = "provision.agent.modules._internal.env_pack:Pack"


class EnvRequestFailed(Exception):
    """The target could not do it, and says why."""

    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result or {}


@dataclass(frozen=True)
class Exported:
    snapshot: Snapshot
    stored: str  # its file in the target's history
    data: bytes


@dataclass(frozen=True)
class RestoreOptions:
    to: str
    pristine: bool = False
    find_links: list[str] = field(default_factory=list)
    executable: str | None = None
    check_with: str | None = None


@dataclass(frozen=True)
class Restored:
    differences: list[Difference]
    surroundings: list[Difference]
    check: Check | None


class EnvTarget:
    def __init__(self, pool: ConnectionPool, name: str, store: str | None, slurm: Any = False) -> None:
        """`slurm` is as the keyword takes it, or None for a job only where the cluster has settings for one.

        Raises InputError, before any login, if it or the target's connection variables are wrong.
        """
        self._pool, self._name = pool, name
        known, target = RunVariables(pool), pool.inventory.target(name)
        self._destination, scope = known.destination(name), Scope(known.layers(name, None))
        is_sandboxed = bool(target.cluster) and pool.inventory.clusters[target.cluster or ""].sandbox is not None
        self._is_here = self._destination.connection.route.endpoint.connection == "local" and not is_sandboxed
        self.store = store and self.path(store)
        self._job = request_of("provision_slurm" in scope if slurm is None else slurm, scope, scope, None)
        self.warnings: list[str] = []  # for the caller to show and clear

    def path(self, path: str) -> str:
        """On this machine a relative path starts here, and elsewhere at the home."""
        if not path:
            raise InputError("a path is empty; is a variable in it unset?")
        return os.path.join(os.getcwd(), path) if self._is_here and not path.startswith(("~", "$")) else path

    def ask(self, doing: str, module: str, in_job: bool = False, **arguments: Any) -> Result:
        def show(output: str) -> None:
            self._pool.emit(Activity(self._name, doing, output))

        def tell(why: str) -> None:
            self._pool.emit(JobQueued(self._name, doing, why))

        show("")
        offers = OfferedFiles()
        given = {
            name: value.offered(offers) if isinstance(value, SnapshotFile | OutputFile) else value
            for name, value in arguments.items()
            if value is not None
        }
        operation = Operation(module, given, name=doing, check=self._pool.options.check)
        job_request = JobRequest(self._job, None, operation.check, tell) if in_job and self._job else None
        reply = self._destination._replace(job_request=job_request).run_one(operation, show, offers)
        result = reply.result
        self._destination.connection.changed |= bool(result.get("changed"))
        self.warnings += reply.warnings
        if result.get("failed"):
            trace = f"\n{result['exception']}" if self._pool.options.verbosity and "exception" in result else ""
            raise EnvRequestFailed(f"{result.get('msg')}{trace}", result)
        return result

    def export(self, reference: str, whole: bool = False, remember: bool = False, check: str | None = None) -> Exported:
        given = {"store": self.store, "remember": remember, "whole": whole, "check_with": check}
        result = self.ask(f"Read {reference}", _EXPORT, False, reference=self.path(reference), **given)
        try:
            data = base64.b64decode(typed(str, result, "file")) if whole else b""
            snapshot = unpack(data, "what it sent").snapshot if whole else snapshot_from(result.get("snapshot"))
        except (Failure, Malformed, ValueError) as error:
            raise AgentError(f"the target's snapshot is invalid: {error}") from None
        return Exported(snapshot, typed(str, result, "stored"), data)

    def foresee_lacking(self, reference: str) -> list[str]:
        """What a snapshot with packages would lack, as far as that shows at a glance."""
        result = self.ask("Look for the packages", _PACK, reference=self.path(reference), store=self.store)
        return typed(list[str], result, "lacking")

    def pack(self, reference: str, check: Check | None, output: str) -> list[str]:
        """Writes a snapshot with packages to `output`, on this machine. Returns what it lacks."""
        given = {"reference": self.path(reference), "store": self.store, "checked": check and check._asdict()}
        return typed(
            list[str], self.ask(f"Pack {reference}", _PACK, False, dest=OutputFile(output), **given), "lacking"
        )

    @property
    def has_job(self) -> bool:
        return self._job is not None

    def download(self, source: SnapshotFile | str, options: RestoreOptions) -> None:
        given: dict[str, Any] = {"to": self.path(options.to), "pristine": options.pristine, "phase": "download"}
        given.update(
            find_links=list(map(self.path, options.find_links)), executable=options.executable, store=self.store
        )
        if isinstance(source, str):
            result = self.ask(f"Download for {options.to}", _RESTORE, snapshot=self.path(source), **given)
        else:
            result = self.ask(f"Download for {options.to}", _RESTORE, src=source, **given)
        if result.get("finished"):
            raise EnvRequestFailed(f"{options.to} already holds a restore of this snapshot, and was left as it is")

    def build(self, options: RestoreOptions) -> Restored:
        given = {"to": self.path(options.to), "phase": "build", "check_with": options.check_with}
        result = self.ask(f"Build {options.to}", _RESTORE, True, **given)
        found = (typed(list[Difference], result, name) for name in ("differences", "surroundings"))
        return Restored(next(found), next(found), typed(Check, result, "check") if result.get("check") else None)

    def promote(self, prefix: str, name: str, check: str | None, move_aside: bool) -> tuple[bool, str | None]:
        """Whether the name was switched, and what it pointed to before."""
        given = {"prefix": self.path(prefix), "as": self.path(name), "check_with": check, "move_aside": move_aside}
        result = self.ask(f"Promote {prefix}", "provision.agent.modules.env_promote:EnvPromote", True, **given)
        return bool(result.get("changed")), typed(str, result, "previous") if result.get("previous") else None


def typed(kind: type[T], result: Result, name: str) -> T:
    try:
        return from_json(kind, result.get(name), name)
    except Malformed as error:
        raise AgentError(f"the target's reply is invalid: {error}") from None
