"""A loaded inventory: its targets, and what each one's variables are and where they come from."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place
from provision.inventory.additive import added_up
from provision.inventory.login_text import with_login_text
from provision.inventory.ranges import fold
from provision.inventory.vars_folders import VarsFolders
from provision.source.patterns import LOCAL_NAMES, Selector
from provision.source.project import current_project
from provision.source.values import Map


class Layer(NamedTuple):
    """Variables that were set together, and where."""

    origin: str
    values: Mapping[str, Any]


class Cluster(NamedTuple):
    name: str
    source: Path
    sandbox: Map | None = None


@dataclass(frozen=True)
class Target:
    """One account on one home."""

    name: str
    group_names: list[str]
    user: str | None = None
    cluster: str | None = None
    source: Path | None = None
    machine: str | None = None  # one of a cluster's `hosts`
    # Its groups, weakest first. Whatever is set for one tier, in any file, beats all that is set for earlier ones.
    tiers: Sequence[Sequence[str]] = field(default=(("all",),), repr=False, compare=False)
    inline: Sequence[Layer] = field(default=(), repr=False, compare=False)
    is_implicit: bool = False  # localhost, where no inventory lists it


class Inventory:
    def __init__(
        self,
        targets: dict[str, Target],
        groups: dict[str, list[str]],
        clusters: dict[str, Cluster],
        group_layers: Mapping[str, Sequence[Layer]],
        folders: Sequence[Path],
    ) -> None:
        self.targets = targets
        self.groups = groups
        self.clusters = clusters
        self._group_layers = group_layers
        self._folders = list(folders)
        self._files = VarsFolders()
        self._layers: dict[tuple[str, Path | None], list[Layer]] = {}
        self._lock = threading.Lock()
        self.read_again: Callable[[], Inventory] | None = None
        self._joins: list[tuple[str, Sequence[str], Mapping[str, Any], bool]] = []  # each with whether it is new

    def refresh(self) -> None:
        """Read the sources again. What `add_host` and `group_by` did is kept."""
        if self.read_again is None:
            return
        fresh = self.read_again()
        for name, groups, values, is_new in self._joins:
            if is_new or name in fresh.targets:
                fresh.join(name, groups, values)
        with self._lock:
            self.groups.clear()  # the variable `groups` is this very mapping
            self.groups.update(fresh.groups)
            self.targets, self.clusters, self._group_layers = fresh.targets, fresh.clusters, fresh._group_layers
            self._files, self._layers = fresh._files, {}
            vars(self).pop("_selector", None)

    def target(self, name: str) -> Target:
        if name in self.targets:
            return self.targets[name]
        if name not in LOCAL_NAMES:
            raise InputError(f"the inventory has no target {name!r}{did_you_mean(name, self.targets)}")
        listed = next((self.targets[alias] for alias in LOCAL_NAMES if alias in self.targets), None)
        local = Layer("implicit localhost", {"ansible_connection": "local"})
        return listed or Target(name, [], inline=[local], is_implicit=True)

    def layers(self, name: str, playbook_dir: Path | None = None) -> list[Layer]:
        """Everything that the inventory sets for a target, weakest first."""
        with self._lock:
            if (name, playbook_dir) not in self._layers:
                layers = list(self._collect(self.target(name), playbook_dir))
                sums = zip(layers, added_up(layer.values for layer in layers), strict=True)
                self._layers[name, playbook_dir] = [
                    layer if values is layer.values else Layer(layer.origin, values) for layer, values in sums
                ]
            return list(self._layers[name, playbook_dir])

    def variables(self, name: str, playbook_dir: Path | None = None) -> dict[str, Any]:
        layers = self.layers(name, playbook_dir)
        return with_login_text(current_project().run_settings.combined(layer.values for layer in layers))

    def join(self, name: str, groups: Sequence[str], values: Mapping[str, Any]) -> bool:
        """Add a target during a run, or give one more groups and variables. Says whether anything changed."""
        is_known = name in self.targets or name in LOCAL_NAMES
        old = self.target(name) if is_known else Target(name, [])
        groups = list(map(current_project().run_settings.group_name, groups))
        joined = [group for group in dict.fromkeys(groups) if group not in ("all", *old.group_names)]
        known = self.variables(name) if is_known else {}
        if name in self.targets and not joined and all(key in known and known[key] == values[key] for key in values):
            return False
        names = sorted({*old.group_names, *joined} - {"ungrouped"}) or ["ungrouped"]
        # The new groups rank with the target's other groups, and so below a user's own settings.
        tiers, index = [list(tier) for tier in old.tiers], -2 if old.user and len(old.tiers) > 1 else -1
        tiers[index] += joined
        inline = [*old.inline, *([Layer("add_host", values)] if values else [])]
        with self._lock:
            self._joins.append((name, groups, values, name not in self.targets))
            self.targets[name] = replace(old, name=name, group_names=names, tiers=tiers, inline=inline)
            for group in ("all", "ungrouped", *joined):
                others = [member for member in self.groups.get(group, []) if member != name]
                if name not in self.groups.get(group, []) or group not in ("all", *names):
                    self.groups[group] = [*others, name] if group in ("all", *names) else others
            self._layers = {key: layers for key, layers in self._layers.items() if key[0] != name}
            vars(self).pop("_selector", None)
        return True

    def select(self, pattern: str, place: Place | None = None, strict: bool = True) -> list[str]:
        """The targets that an Ansible pattern names. If `strict`, a name that matches nothing is an error."""
        return self._selector.select(pattern, place, strict)

    def me(self, login: str) -> list[str]:
        """The targets of the one user whose name or account is `login`."""
        accounts = {name: self.login(name) for name in self.targets}
        matched = [target for name, target in self.targets.items() if login in (target.user, accounts[name])]
        users = list(dict.fromkeys(target.user for target in matched if target.user))
        if len(users) > 1:
            raise InputError(f"--me: {login!r} could be any of {fold(users)}; choose with -l {users[0]} instead")
        if not matched:
            known = {word for name, target in self.targets.items() for word in (target.user, accounts[name]) if word}
            raise InputError(
                f"--me: no user or account in the inventory is {login!r}{did_you_mean(login, known)}; "
                "set PROVISION_USER to your name there, or choose with -l"
            )
        return [
            name
            for name, target in self.targets.items()
            if (target.user in users if target.user else accounts[name] == login)
        ]

    def login(self, name: str) -> str | None:
        values = self.variables(name)
        account = values.get("ansible_user", values.get("ansible_ssh_user"))
        return None if account is None else str(getattr(account, "spelling", account))

    @cached_property
    def _selector(self) -> Selector:
        machines: dict[str, list[str]] = {}
        for target in self.targets.values():
            if target.machine:
                machines.setdefault(target.machine, []).append(target.name)
        return Selector(self.targets, self.groups, machines)

    def _collect(self, target: Target, playbook_dir: Path | None) -> Iterator[Layer]:
        folders = self._files.distinct([*self._folders, *([playbook_dir] if playbook_dir else [])])
        for tier in target.tiers:
            for group in tier:
                yield from self._group_layers.get(group, ())
            if "all" in tier:
                yield from self._from_files(folders, "group_vars", ["all"])
            yield from self._from_files(folders, "group_vars", [group for group in tier if group != "all"])
            if target.machine and target.cluster in tier:
                yield from self._from_files(folders, "host_vars", [target.machine])
        yield from target.inline
        yield from self._from_files(folders, "host_vars", [target.name])

    def _from_files(self, folders: Sequence[Path], kind: str, names: Sequence[str]) -> Iterator[Layer]:
        for folder in folders:
            for name in names:
                for values in self._files.read(folder, kind, name):
                    yield Layer(values.place.file, values)
