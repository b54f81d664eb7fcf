"""A target's variables, in Ansible's order of precedence."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from provision.engine.batch import Batch, Destination, reaching_target
from provision.engine.claim_log import ClaimLog
from provision.engine.magic_variables import variables_of_run
from provision.engine.observations import Reads, WatchedMagic
from provision.engine.pool import ConnectionPool
from provision.engine.routes import TargetRoute, become_of, route_of
from provision.engine.sink import OperationSink
from provision.engine.stored_variables import StoredVariables
from provision.engine.variable_layers import ConnectionVariables, under_hash_behaviour
from provision.errors import UndefinedVariable
from provision.inventory.model import Target
from provision.playbook.model import Context, Role, Variables
from provision.playbook.project_files import is_shipped
from provision.source.ansible_collections import collection_of
from provision.source.patterns import LOCAL_NAMES
from provision.source.project import current_project
from provision.templating.base_scope import RunContext
from provision.templating.markers import is_template
from provision.templating.scope import Scope


def _short_name(name: str) -> str:
    return name if re.fullmatch(r"[\d.]+|.*:.*", name) else name.split(".")[0]  # an address stays whole


def _is_shipped(context: Context) -> bool:
    return any(map(is_shipped, [context.playbook_dir, *(role.path for role in context.roles)]))


class AssignedVariables(Mapping[str, Any]):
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

    def among(self, names: set[str]) -> dict[str, Any]:
        """The same as asking for each, and quicker."""
        for name in names:
            self._batch.flush_for(name)
        self._reads.names |= names
        layers = (self._memory.assigned, self._batch.foreseen)
        return {name: layer[name] for layer in layers for name in layer.keys() & names}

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
        self.last_login_env: Mapping[str, str] | None = None

    def note_outside_read(self) -> None:
        self._reads.has_looked_outside = True

    def flush(self) -> None:
        self._flush()

    def login_env(self) -> Mapping[str, str] | None:
        with reaching_target():
            self.last_login_env = self._pool.connection(self._route()).greeting().login_env
        return self.last_login_env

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

    def __repr__(self) -> str:
        return repr(dict(self))


class RunVariables:
    """The variables of all targets, outside any play."""

    def __init__(self, pool: ConnectionPool) -> None:
        self.pool = pool
        self._memories: dict[str, StoredVariables] = {}
        self.claim_logs: dict[str, ClaimLog] = {}  # by target, if pruning records the present play
        self._magic = {"groups": pool.inventory.groups, **variables_of_run(pool.options)}

    def memory(self, name: str) -> StoredVariables:
        return self._memories.get(name) or self._memories.setdefault(name, StoredVariables(name))

    def magic(self, name: str, playbook_dir: Path | None) -> dict[str, Any]:
        target = self.pool.inventory.target(name)
        magic = {**self._magic, "group_names": target.group_names, "playbook_dir": str(playbook_dir or Path.cwd())}
        magic.update(inventory_hostname=name, inventory_hostname_short=_short_name(name))
        if target.source:
            magic.update(
                inventory_file=str(target.source.absolute()), inventory_dir=str(target.source.absolute().parent)
            )
        return magic

    def layers(self, name: str, playbook_dir: Path | None) -> list[Variables]:
        memory = self.memory(name)
        own = [memory.assigned, memory.included, memory.facts, self.pool.inventory.variables(name, playbook_dir)]
        return [self.magic(name, playbook_dir), *under_hash_behaviour([self.pool.options.extra_vars, *own])]

    def of_target(self, name: str, playbook_dir: Path | None, more: Variables) -> Scope:
        """What `hostvars[name]` holds."""
        layers = [more, *self.layers(name, playbook_dir)]
        context = _TargetContext(self.pool, lambda: None, lambda: self.route(name, layers, {}), Reads())
        python = {"ansible_python_interpreter": sys.executable} if self.pool.inventory.target(name).is_implicit else {}
        return Scope([*layers, python], run_context=context)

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
        # Under private_role_vars, only those that a public include adds later are seen outside themselves.
        settings = current_project().run_settings
        self._hidden_roles = len(roles) if settings.hides_role_variables else 0
        self._has_unusual_settings = settings.hides_role_variables or not settings.injects_facts
        self._included_roles: dict[str, Role] = {}
        self._named_roles = -1
        self.reads = Reads()
        self.hostvars = _HostVars(known, play.playbook_dir, self._look_outside)
        self.magic = WatchedMagic({"hostvars": self.hostvars}, self.reads)
        self.refresh()
        self._ahead = AssignedVariables(self.memory, batch, self.reads)
        self._run_context = _TargetContext(known.pool, self._look_outside, self._route, self.reads)

    @property
    def known_login_env(self) -> Mapping[str, str] | None:
        """The target's login variables, if a template has needed them already."""
        return self._run_context.last_login_env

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
        # What we ship is written for Ansible's defaults, whatever ansible.cfg says.
        is_ours = self._has_unusual_settings and _is_shipped(context)
        roles = [*context.roles, *reversed(self.roles[0 if is_ours else self._hidden_roles :])]
        self._name_roles(context)
        magic: dict[str, Any] = self.magic
        if context.roles:
            role = context.roles[0]
            magic = WatchedMagic(magic, self.reads)
            magic.update(role_path=str(role.path), role_name=role.path.name, ansible_role_name=role.name)
            magic["ansible_collection_name"] = collection_of(role.path)
            if parents := context.roles[1:]:
                magic["ansible_parent_role_names"] = [parent.name for parent in parents]
                magic["ansible_parent_role_paths"] = [str(parent.path) for parent in parents]
        assigned: Variables = self._ahead
        memory, inventory = self.memory, self._inventory
        if as_target:
            memory = self.known.memory(as_target)
            assigned, inventory = memory.assigned, self.known.pool.inventory.variables(as_target, context.playbook_dir)
            magic = {**magic, **self.known.magic(as_target, context.playbook_dir)}
        layers = [
            self.known.pool.options.extra_vars,
            *context.parameters,
            assigned,
            memory.included,
            *context.variables,
            *(layer for role in roles for layer in role.variables),
            *self.of_play,
            memory.all_facts if is_ours else memory.facts,
            inventory,
            *(layer for role in roles for layer in role.defaults),
        ]
        return [magic, *under_hash_behaviour(layers)]

    def _name_roles(self, context: Context) -> None:
        """The play's roles so far: those that it lists or imports, then those that it has included."""
        if context.is_included:
            for role in reversed(context.roles):
                known = [*self.roles, *self._included_roles.values()]
                if not any(role.name == other.name or role.name in other.dependencies for other in known):
                    self._included_roles[role.name] = role
        roles = [*self.roles, *self._included_roles.values()]
        if len(roles) != self._named_roles:
            self._named_roles, names = len(roles), [role.name for role in roles]
            needed = list(dict.fromkeys(name for role in roles for name in role.dependencies))
            self.magic.update(role_names=names, ansible_play_role_names=names, ansible_dependent_role_names=needed)
            self.magic.update(ansible_role_names=list(dict.fromkeys([*names, *needed])))

    def scope(self, context: Context, delegate: str | None = None) -> Scope:
        """Connection variables that the target leaves unset are those of the `delegate`, if there is one."""
        layers = self.layers(context)

        def locate() -> tuple[Target, TargetRoute]:
            pool = self.known.pool
            if delegate is None:
                target, own = pool.inventory.target(self._name), layers
            elif delegate in self.hostvars:
                target, own = pool.inventory.target(delegate), self.layers(context, delegate)
            else:
                target, own = Target(delegate, []), [pool.options.extra_vars, *context.variables]
            # A keyword may use the loop's item, or the very variable that is being worked out.
            keywords = {name: value for name, value in context.settings.items() if not is_template(value)}
            try:
                return target, route_of(target, Scope(own, context.search_path), keywords, pool.options)
            except UndefinedVariable:  # and so may the task's own connection variables
                return target, self._route()

        return Scope(
            [*layers, ConnectionVariables(locate, delegate is not None)], context.search_path, self._run_context
        )

    def _route(self) -> TargetRoute:
        return self.known.route(self._name, self.layers(self._play), self._play.settings)
