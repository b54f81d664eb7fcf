"""The variables that configure a target's schedules."""

from __future__ import annotations

import os
from typing import Any

from provision.agent.failure import did_you_mean
from provision.agent.fields import INT, MAPPING, TEXT, ListOf
from provision.agent.protocol import STATUS_FOLDER
from provision.agent.team.folder import DEFAULT_NAME
from provision.engine.routes import variable
from provision.errors import InputError
from provision.templating.scope import Scope

DEFAULT_SPREAD_MINUTES = 30

_TEAM_AREAS = ("team_work", "team_scratch", "team_store", "team_flash")
_SBATCH_FLAGS = {
    **{name: name for name in ("account", "partition", "qos", "constraint", "hint", "gres", "mem", "time")},
    "cpus": "cpus-per-task",
}


def spread(scope: Scope) -> int:
    minutes: int = variable(scope, INT, "schedule_spread", default=DEFAULT_SPREAD_MINUTES)
    if not 0 <= minutes <= 24 * 60:
        raise InputError(f"schedule_spread: expected 0 to 1440 minutes, got {minutes}")
    return minutes


def on_failure(scope: Scope) -> str | None:
    return variable(scope, TEXT, "schedule_on_failure") or None


def status_dir(scope: Scope) -> str | None:
    if "schedule_status_dir" in scope:
        return variable(scope, TEXT, "schedule_status_dir") or None
    return _in_first_area(scope, STATUS_FOLDER)


def release_folder(scope: Scope) -> str | None:
    return _in_first_area(scope, DEFAULT_NAME)


def team_areas(scope: Scope) -> list[str]:
    areas = variable(scope, ListOf(TEXT), "team_areas") or (variable(scope, TEXT, name) for name in _TEAM_AREAS)
    return [area for area in areas if area]


def _in_first_area(scope: Scope, name: str) -> str | None:
    return next((os.path.join(area, name) for area in team_areas(scope)), None)


def sbatch_flags(scope: Scope) -> list[str]:
    """A cluster's `slurm:` defaults also serve builds, so a job uses their account and placement, but not size."""
    cluster, own = (variable(scope, MAPPING, name, default={}) for name in ("provision_slurm", "schedule_slurm"))
    for key in own.keys() - {*_SBATCH_FLAGS, "args"}:
        raise InputError(f"schedule_slurm: unknown key '{key}'{did_you_mean(key, [*_SBATCH_FLAGS, 'args'])}")
    inherited = {key: cluster[key] for key in ("account", "partition", "qos", "constraint", "hint") if key in cluster}
    chosen = {"time": "2:00:00", **inherited, **own}
    words = {key: _words(value) for key, value in chosen.items() if value not in (None, "")}
    flags = [f"--{flag}={','.join(words[key])}" for key, flag in _SBATCH_FLAGS.items() if key in words]
    return flags + words.get("args", [])


def _words(value: Any) -> list[str]:
    # YAML reads an unquoted 2:00:00 as a number.
    return ListOf(TEXT).parse(getattr(value, "spelling", value))
