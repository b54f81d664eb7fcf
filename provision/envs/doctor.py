"""Has a target examine an env, and says what differs between its login node and a compute node."""

from __future__ import annotations

from dataclasses import dataclass

from provision.agent.envs.archive import snapshot_from
from provision.agent.envs.diff import Difference, differences
from provision.agent.envs.findings import EnvFinding
from provision.agent.envs.model import Check, Snapshot
from provision.agent.envs.timeline import Event
from provision.agent.system.typed_json import Malformed
from provision.envs.target import EnvTarget, typed
from provision.errors import AgentError

_EXAMINE = "provision.agent.modules._internal.env_examine:ExamineEnv"
_LAST_SECOND = 1 << 34


@dataclass(frozen=True)
class Examined:
    findings: list[EnvFinding]
    check: Check | None
    timeline: list[Event]
    snapshot: Snapshot | None  # only if the target has a job to compare with


@dataclass(frozen=True)
class OnNode:
    host: str
    findings: list[EnvFinding]  # that the login node doesn't have
    check: Check | None
    differences: list[Difference]


def examine(target: EnvTarget, prefix: str, check: str | None, since: str | None, in_job: bool = False) -> Examined:
    given = {"prefix": target.path(prefix), "store": target.store, "check_with": check, "since": since}
    result = target.ask(f"Examine {prefix}{' in a job' * in_job}", _EXAMINE, in_job, describe=target.has_job, **given)
    try:
        snapshot = snapshot_from(result.get("snapshot")) if target.has_job else None
    except Malformed as error:
        raise AgentError(f"the target's snapshot is invalid: {error}") from None
    events = [event for event in typed(list[Event], result, "timeline") if 0 <= event.time < _LAST_SECOND]
    ran = typed(Check, result, "check") if result.get("check") else None
    return Examined(typed(list[EnvFinding], result, "findings"), ran, events, snapshot)


def examine_on_node(target: EnvTarget, prefix: str, check: str | None, login: Examined) -> OnNode:
    node = examine(target, prefix, check, None, in_job=True)
    assert login.snapshot and node.snapshot
    findings = [finding for finding in node.findings if finding not in login.findings]
    return OnNode(node.snapshot.host, findings, node.check, differences(login.snapshot, node.snapshot))
