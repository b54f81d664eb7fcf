"""What the operator asked for."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from provision.playbook.model import Task
from provision.playbook.selection import Selection
from provision.templating.scope import Scope

DEFAULT_FORKS = 32


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


@dataclass(frozen=True, eq=False, repr=False)
class Options:
    """One for each command. It has no repr, since it holds passwords."""

    connection: str | None = None
    ssh_config: str | None = None
    user: str | None = None
    identity: str | None = None
    password: str | None = None
    ssh_args: str = ""
    connect_timeout: float | None = None
    forks: int = DEFAULT_FORKS
    become: bool = False
    become_user: str | None = None
    become_password: str | None = None
    extra_vars: Mapping[str, Any] = field(default_factory=dict)
    verbosity: int = 0
    limit: str | None = None  # as it was typed

    run: str = field(default_factory=new_run_id)
    playbook: str = ""
    operator: str = ""  # the user that --me selects
    themselves: str = "with --me"  # how a colleague whose login refuses us gets this done
    check: bool = False
    diff: bool = False
    journal: bool = True
    prune_key: str = ""  # names the playbook in the record of what it made; empty keeps no record
    prune_keys_by_play: Sequence[str] = ()  # in its place, if the plays come from several playbooks
    prune: bool = False
    selection: Selection = field(default_factory=Selection)
    start_at_task: str | None = None
    force_handlers: bool = False
    look_ahead: bool | None = None  # None: wherever it saves round trips
    # For the `schedule` module. Jobs are built on top of the engine, so it can't import their code.
    build_job: Callable[[Task, Scope, str, Mapping[str, Any]], dict[str, Any]] | None = None
