"""Builds what the `schedule` module installs: a playbook's steps for one target, with the code that they need."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from provision.agent.runtime import frames
from provision.agent.system.imports import closure
from provision.engine.magic_variables import EarlyMagic
from provision.engine.pool import ConnectionPool
from provision.engine.routes import become_of, route_of, setting
from provision.engine.runner import plan
from provision.errors import InputError
from provision.playbook.files import find_playbook
from provision.playbook.model import Task
from provision.playbook.plays import load_playbook
from provision.playbook.selection import Selection
from provision.schedules import settings
from provision.schedules.job_inputs import WatchedInventory, rendered_from
from provision.schedules.recording import Recording, Unschedulable, record
from provision.source.project import current_project
from provision.templating.scope import Scope
from provision.transport import bundle

MAX_PINNED_BYTES = 16 * 1024 * 1024

_RUNTIME = (bundle.IMPORTER, "provision.agent.job.runner")
_FOR_MODULES = ("MODULEPATH", "MODULESHOME")
_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)", re.ASCII)


def build_job(
    pool: ConnectionPool, task: Task, scope: Scope, playbook: str, variables: Mapping[str, Any]
) -> dict[str, Any]:
    """`task` is the one that adds the schedule."""
    name, keywords = str(scope["inventory_hostname"]), task.context.settings
    if setting(keywords, "delegate_to", scope):
        raise InputError("a schedule can't be delegated; add it in a play for that target", task.place)
    path = find_playbook(playbook, scope.candidates(playbook, ""))
    become = become_of(scope, keywords, pool.options)
    # The job is the same however this run was asked for: in a preview, or for some tags only.
    options = replace(
        pool.options,
        extra_vars={**variables, **pool.options.extra_vars},
        check=False,
        diff=False,
        verbosity=0,
        selection=Selection(),
        start_at_task=None,
        build_job=None,
        become=become is not None,
        become_user=become.user if become else None,
    )
    loaded = load_playbook(path, options.extra_vars, EarlyMagic(options, lambda: pool.inventory))
    planned = plan(loaded, pool.inventory, [name], options, unattended=True)
    recorder = pool.with_options(options)
    recorder.inventory = watched = WatchedInventory(pool.inventory)
    recording = record(planned, name, recorder)
    if not recording.steps:
        raise InputError(f"{path.name} has no task to run on {name}, so there is nothing to schedule")
    for layer in (*(entry.play.variables for entry in planned if name in entry.targets), options.extra_vars):
        scope = scope.overlaid(layer)
    steps = [{**vars(step), "operation": step.operation._asdict()} for step in recording.steps]
    modules = {step.operation.module.partition(":")[0] for step in recording.steps}
    on_failure = settings.on_failure(scope)
    named = set(_VARIABLE.findall(json.dumps([steps, on_failure], default=lambda raw_bytes: "")))
    named.update(_FOR_MODULES if any(step.operation.activations for step in recording.steps) else ())
    route = route_of(pool.inventory.target(name), scope, keywords, options)
    release = current_project().release
    team = {"team": rendered_from(release, name, path, planned, watched.names)} if release else {}
    return {
        "playbook": path.name,
        "target": name,
        "code": bundle.pack(closure([*_RUNTIME, *modules])),
        "plan": frames.encode({"steps": steps, "files": _pinned_files(recording, path), **team}),
        "variables": sorted(named),
        "python_is_chosen": route.endpoint.python is not None,
        "spread": settings.spread(scope),
        "slurm": settings.sbatch_flags(scope),
        "on_failure": on_failure,
        "status_dir": settings.status_dir(scope),
    }


def _pinned_files(recording: Recording, playbook: Path) -> list[bytes]:
    sources = recording.files.sources
    if (
        sum(len(source) if isinstance(source, bytes) else os.path.getsize(source) for source in sources)
        > MAX_PINNED_BYTES
    ):
        raise Unschedulable(
            f"can't schedule {playbook.name}: a job holds a copy of each file that it sends, and these are over "
            f"{MAX_PINNED_BYTES >> 20} MB; put them on the target, and use remote_src"
        )
    return [source if isinstance(source, bytes) else Path(source).read_bytes() for source in sources]
