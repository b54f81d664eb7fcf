"""A target's variables, in Ansible's order of precedence."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from provision.engine.batch import Batch, Destination, reaching_target
from provision.engine.claim_log import ClaimLog
from provision.engine.observations import Reads, WatchedMagic
from provision.engine.pool import ConnectionPool
from provision.engine.routes import TargetRoute, become_of, route_of
from provision.engine.sink import OperationSink
from provision.playbook.model import Context, Role, Variables
from provision.source.patterns import LOCAL_NAMES
from provision.source.project import current_project
from provision.templating.base_scope import RunContext
from provision.templating.scope import Scope

# The release whose behaviour we follow, for playbooks that ask.
_ANSIBLE_VERSION = {"full": "2.19.0", "string": "2.19.0", "major": 2, "minor": 19, "revision": 0}


@dataclass
class StoredVariables:
    """What finished tasks have set on a target. It lasts for the whole run."""

    facts: dict[str, Any] = field(default_factory=lambda: {"ansible_facts": {}})
    included: dict[str, Any] = field(default_factory=dict)
    assigned: dict[str, Any] = field(default_factory=dict)
    found: set[str] = field(default_factory=set)  # the variables that hold tasks' results, or depend on them
    unsteady: set[str] = field(default_factory=set)  # those of them that another run may not set at all
    has_started: bool = False  # whether --start-at-task has been met

    def learn(self, facts: Mapping[str, Any]) -> None:
        """Facts come from the target, so they must not change how or as whom we connect."""
        safe = {name: value for name, value in facts.items() if not _affects_connection(name)}
        short = {name if name == "ansible_local" else name.removeprefix("ansible_"): safe[name] for name in safe}
        self.facts = {**self.facts, **safe, "ansible_facts": {**self.facts["ansible_facts"], **short}}


def _affects_connection(name: str) -> bool:
    exact = ("host", "port", "user", "connection", "password", "timeout", "private_key_file", "python_interpreter")
    is_ssh = name.startswith("ansible_ssh_") and not name.startswith("ansible_ssh_host_key_")
    return is_ssh or name.startswith(("provision_", "ansible_become")) or name in [f"ansible_{end}" for end in exact]


class _AssignedVariables(Mapping[str, Any]):
    """What tasks have assigned, as the task now being rendered will find it."""

    def __init__(self, memory: StoredVariables, batch: Batch | OperationSink, reads: Reads) -> None:
        self._memory, self._batch, self._reads = memory, batch, reads

    def __contains__(self, name: object) -> bool:
        self._batch.flush_for(str(name))
        self._reads.names.add(str(name))
        return name in self._batch.foreseen or name in self._memory.assigned

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self._batch.foreseen.get(name, self._memory.assigned.get(name))

    def __iter__(self) -> Iterator[str]:
        self._batch.flush()
        return iter(list(self._memory.assigned))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _TargetContext(RunContext):
    def __init__(
        self, pool: ConnectionPool, flush: Callable[[], None], route: Callable[[], TargetRoute], reads: Reads
    ) -> None:
        self._pool, self._flush, self._route, self._reads = pool, flush, route, reads

    def note_outside_read(self) -> None:
        self._reads.has_looked_outside = True

    def flush(self) -> None:
        self._flush()

    def login_env(self) -> Mapping[str, str] | None:
        with reaching_target():
            return self._pool.connection(self._route()).greeting().login_env

    def connection(self) -> Mapping[str, Any]:
        endpoint = self._route().endpoint
        kind = "local" if endpoint.connection == "local" else "ssh"
        return {"ansible_host": endpoint.hosts[0], "ansible_connection": kind, "ansible_user": endpoint.user}


class _HostVars(Mapping[str, Scope]):
    def __init__(self, known: RunVariables, playbook_dir: Path, flush: Callable[[], None]) -> None:
        self._known, self._playbook_dir, self._flush = known, playbook_dir, flush

    def __getitem__(self, name: str) -> Scope:
        if name not in self:
            raise KeyError(name)
        self._flush()
        return self._known.of_target(name, self._playbook_dir, {"hostvars": self})

    def __contains__(self, name: object) -> bool:
        return name in self._known.pool.inventory.targets or name in LOCAL_NAMES

    def __iter__(self) -> Iterator[str]:
        return iter(self._known.pool.inventory.targets)

    def __len__(self) -> int:
        return len(self._known.pool.inventory.targets)


class RunVariables:
    """The variables of all targets, outside any play."""

    def __init__(self, pool: ConnectionPool) -> None:
        self.pool = pool
        self._memories: dict[str, StoredVariables] = {}
        self.claim_logs: dict[str, ClaimLog] = {}  # by target, if pruning records the present play
        options = pool.options
        self._magic = {
            "groups": pool.inventory.groups,
            "ansible_check_mode": options.check,
            "ansible_diff_mode": options.diff,
            "ansible_verbosity": options.verbosity,
            "ansible_forks": options.forks,
            "ansible_run_tags": sorted(options.selection.only) or ["all"],
            "ansible_skip_tags": sorted(options.selection.skip),
            "ansible_version": _ANSIBLE_VERSION,
            "ansible_playbook_python": sys.executable,
            "ansible_config_file": current_project().settings.get("CONFIG_FILE"),
            "ansible_inventory_sources": current_project().settings.get("DEFAULT_HOST_LIST", []),
            **({"ansible_limit": options.limit} if options.limit else {}),
        }

    def memory(self, name: str) -> StoredVariables:
        return self._memories.get(name) or self._memories.setdefault(name, StoredVariables())

    def magic(self, name: str, playbook_dir: Path | None) -> dict[str, Any]:
        target = self.pool.inventory.target(name)
        magic = {**self._magic, "group_names": target.group_names, "playbook_dir": str(playbook_dir or Path.cwd())}
        magic.update(inventory_hostname=name, inventory_hostname_short=name.split(".")[0])
        if target.source:
            magic.update(
                inventory_file=str(target.source.absolute()), inventory_dir=str(target.source.absolute().parent)
            )
        return magic

    def layers(self, name: str, playbook_dir: Path | None) -> list[Variables]:
        memory = self.memory(name)
        own = [memory.assigned, memory.included, memory.facts, self.pool.inventory.variables(name, playbook_dir)]
        return [self.magic(name, playbook_dir), self.pool.options.extra_vars, *own]

    def of_target(self, name: str, playbook_dir: Path | None, more: Variables) -> Scope:
        """What `hostvars[name]` holds."""
        layers = [more, *self.layers(name, playbook_dir)]
        context = _TargetContext(self.pool, lambda: None, lambda: self.route(name, layers, {}), Reads())
        return Scope(layers, run_context=context)

    def destination(self, name: str, playbook_dir: Path | None = None) -> Destination:
        """Where a target's work runs outside any play. Raises InputError if its connection variables are wrong."""
        layers = self.layers(name, playbook_dir)
        connection = self.pool.connection(self.route(name, layers, {}))
        return Destination(connection, become_of(Scope(layers), {}, self.pool.options))

    def route(self, name: str, layers: Sequence[Variables], keywords: Variables) -> TargetRoute:
        return route_of(self.pool.inventory.target(name), Scope(layers), keywords, self.pool.options)


class PlayVariables:
    """The variables of one target in one play."""

    def __init__(
        self,
        known: RunVariables,
        name: str,
        play: Context,
        of_play: Variables,
        roles: list[Role],
        batch: Batch | OperationSink,
    ) -> None:
        self.known, self.memory = known, known.memory(name)
        self.of_play: list[Variables] = [of_play]  # vars_files go in front
        self.roles = roles  # those whose variables every task sees
        self._name, self._play, self._batch = name, play, batch
        self.reads = Reads()
        self.hostvars = _HostVars(known, play.playbook_dir, self._look_outside)
        self.magic = WatchedMagic({"hostvars": self.hostvars}, self.reads)
        self.refresh()
        self._ahead = _AssignedVariables(self.memory, batch, self.reads)
        self._run_context = _TargetContext(known.pool, self._look_outside, self._route, self.reads)

    def _look_outside(self) -> None:
        self._batch.flush()
        self.reads.has_looked_outside = True

    def has_read_results(self, with_system_facts: bool) -> bool:
        return self.reads.has_results(self.memory.found, self.memory.facts, with_system_facts)

    def refresh(self) -> None:
        """Read the inventory again, as a task may have changed the target's groups."""
        self._inventory = self.known.pool.inventory.variables(self._name, self._play.playbook_dir)
        self.magic.update(self.known.magic(self._name, self._play.playbook_dir))

    def layers(self, context: Context, as_target: str | None = None) -> list[Variables]:
        """Highest precedence first. With `as_target`, that target's own variables stand in for this one's."""
        roles = [*context.roles, *reversed(self.roles)]
        magic: dict[str, Any] = self.magic
        if context.roles:
            role = context.roles[0]
            magic = WatchedMagic(magic, self.reads)
            magic.update(role_path=str(role.path), role_name=role.name, ansible_role_name=role.name)
            if parents := context.roles[1:]:
                magic["ansible_parent_role_names"] = [parent.name for parent in parents]
                magic["ansible_parent_role_paths"] = [str(parent.path) for parent in parents]
        assigned: Variables = self._ahead
        memory, inventory = self.memory, self._inventory
        if as_target:
            memory = self.known.memory(as_target)
            assigned, inventory = memory.assigned, self.known.pool.inventory.variables(as_target, context.playbook_dir)
            magic = {**magic, **self.known.magic(as_target, context.playbook_dir)}
        return [
            magic,
            self.known.pool.options.extra_vars,
            *context.parameters,
            assigned,
            memory.included,
            *context.variables,
            *(layer for role in roles for layer in role.variables),
            *self.of_play,
            memory.facts,
            inventory,
            *(layer for role in roles for layer in role.defaults),
        ]

    def scope(self, context: Context) -> Scope:
        return Scope(self.layers(context), context.search_path, self._run_context)

    def _route(self) -> TargetRoute:
        return self.known.route(self._name, self.layers(self._play), self._play.settings)
