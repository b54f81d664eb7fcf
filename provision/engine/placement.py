"""Works out a task's Slurm job from the `slurm` keywords around it and the cluster's defaults."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from provision.agent.failure import BadArgument
from provision.engine.routes import setting
from provision.errors import InputError, Place
from provision.playbook.model import Task
from provision.playbook.slurm import Placement, Slurm
from provision.templating.markers import OMIT
from provision.templating.scope import Scope
from provision.transport.srun import SrunOptions


@dataclass(frozen=True)
class JobRequest:
    """Tasks whose requests are equal share a job."""

    request: SrunOptions
    placement: Placement | None = None
    is_preview: bool = False  # start no job, and only check that Slurm is available
    tell: Callable[[str], None] = field(default=lambda message: None, compare=False)


def request_of(written: Any, scope: Scope, target: Scope, place: Place | None) -> SrunOptions | None:
    """None if it is switched off. `target` has the variables of the target whose Slurm it is."""

    def parsed(name: str, value: Any) -> dict[str, Any] | None:
        try:
            return None if value is None or value is OMIT else Slurm.parse_keyword(_given(value))
        except BadArgument as error:
            raise InputError(f"{name}: {error.message}", place) from None

    own = parsed("slurm", scope.render(written))
    if own is None:
        return None
    defaults = parsed("provision_slurm", target.value("provision_slurm")) if "provision_slurm" in target else None
    fields: dict[str, Any] = {**(defaults or {}), **own}
    fields.update({name: tuple(filter(None, fields.get(name, ()))) for name in ("partition", "args")})
    return SrunOptions(**fields)


def _given(value: Any) -> Any:
    return {key: item for key, item in value.items() if item is not OMIT} if isinstance(value, Mapping) else value


def job_request_of(
    task: Task, scope: Scope, target: Scope, is_preview: bool, tell: Callable[[str], None]
) -> JobRequest | None:
    keywords = task.context.settings
    placement: Placement | None = keywords.get("slurm")
    # Facts are the login node's, and a task that is delegated inside a block does not use the block's job.
    if placement is None or task.implied:
        return None
    if keywords.get("delegate_to") is not placement.delegate and target is not scope:
        return None
    request = request_of(placement.written, scope, target, placement.place)
    if request is None:
        return None
    if setting(keywords, "async", scope) and setting(keywords, "poll", scope) == 0:
        raise InputError("with `poll: 0` the command would end with the job; wait for it, or use sbatch", task.place)
    return JobRequest(request, placement, is_preview or setting(keywords, "check_mode", scope, False), tell)
