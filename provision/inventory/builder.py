"""An inventory while its sources are being read. Every format's reader adds to one builder."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from provision.errors import InputError, Place
from provision.inventory.model import Cluster, Inventory, Layer, Target
from provision.inventory.validation import checked_word
from provision.source.ranges import expand
from provision.source.values import number, place_of

MAX_TARGETS = 200_000
MAX_GROUP_DEPTH = 100

_WITH_PORT = re.compile(r"\[(?P<address>[0-9a-fA-F:.]+)\]:([0-9]{1,9})|((?:[^:\[\]]|\[[^\]]*\])+):([0-9]{1,9})")
_IPV6_RANGE = re.compile(r"[0-9a-fA-F.\[\]]*(:[0-9a-fA-F.\[\]]*){2,}(%\w+)?")


@dataclass(eq=False, repr=False)
class Group:
    """What the sources have said of a group so far."""

    place: Place
    hosts: dict[str, None] = field(default_factory=dict)
    children: dict[str, Place] = field(default_factory=dict)
    parents: list[str] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    priority: int = 1
    defined: bool = False  # and not only mentioned, by an INI file's [GROUP:vars] or [GROUP:children]


@dataclass(eq=False, repr=False)
class Host:
    """What they have said of a target."""

    source: Path | None
    groups: dict[str, None] = field(default_factory=dict)
    layers: list[Layer] = field(default_factory=list)
    user: str | None = None
    cluster: str | None = None
    machine: str | None = None


class InventoryBuilder:
    def __init__(self) -> None:
        self.groups = {name: Group(Place("inventory"), defined=True) for name in ("all", "ungrouped")}
        self.hosts: dict[str, Host] = {}
        self.clusters: dict[str, Cluster] = {}
        self.add_child("all", "ungrouped", Place("inventory"))

    def group(self, name: str, place: Place) -> Group:
        if name not in self.groups:
            self.groups[str(name)] = Group(place)
        return self.groups[name]

    def add_child(self, parent: str, child: str, place: Place) -> None:
        if child == "all":
            raise InputError("'all' contains every group, so it can't be a child; remove it here", place)
        above, below = self.group(parent, place), self.group(child, place)
        if child not in above.children:
            above.children[str(child)] = place
            below.parents.append(str(parent))

    def set_group_variables(self, name: str, values: Mapping[str, Any], origin: str, place: Place) -> None:
        group, values = self.group(name, place), dict(values)
        if "ansible_group_priority" in values:
            priority = values.pop("ansible_group_priority")
            if not re.fullmatch(r"-?[0-9]{1,18}", str(priority)):
                raise InputError("ansible_group_priority must be a whole number", place_of(priority, place))
            group.priority = int(priority)
        if values:
            group.layers.append(Layer(origin, values))

    def add_host(self, name: str, group: str, source: Path | None, place: Place) -> Host:
        if name not in self.hosts:
            if len(self.hosts) >= MAX_TARGETS:
                raise InputError(f"more than the limit of {MAX_TARGETS:,} targets; split the inventory", place)
            self.hosts[name] = Host(source)
        self.group(group, place).hosts[name] = None
        self.hosts[name].groups[str(group)] = None
        return self.hosts[name]

    def add_hosts(self, written: str, group: str, values: Mapping[str, Any], source: Path | None, at: Place) -> None:
        """Add what Ansible's formats write as one host: a name or a range, perhaps with a port."""
        if with_port := _WITH_PORT.fullmatch(written):
            written, port = with_port["address"] or with_port[3], with_port[2] or with_port[4]
            if not 0 < int(port) < 65536:
                raise InputError(f"the port must be a number from 1 to 65535, not {port}", at)
            values = {"ansible_port": number(int(port), port, at), **values}
        elif ":" in re.sub(r"\[[^\]]*\]", "", written) and not _IPV6_RANGE.fullmatch(written):
            remedy = "write HOST or HOST:PORT, and give a YAML inventory a name that ends in .yml"
            raise InputError(f"can't read {written[:60]!r} as a host; {remedy}", at)
        layer = Layer(at.file, values)
        for name in expand(written, at) or [written]:
            host = self.add_host(checked_word(name, "host", at), group, source, at)
            if values:
                host.layers.append(layer)

    def correct_group_names(self, corrected: Callable[[str], str]) -> None:
        """Groups whose names become the same are joined."""
        if all(corrected(name) == name for name in self.groups):
            return
        written, self.groups = self.groups, {}
        for name, old in written.items():
            group = self.group(corrected(name), old.place)
            group.hosts |= old.hosts
            group.layers += old.layers
            group.defined |= old.defined
            group.priority = old.priority if old.priority != 1 else group.priority
        for name, old in written.items():
            for child, place in old.children.items():
                self.add_child(corrected(name), corrected(child), place)
        for host in self.hosts.values():
            host.groups = dict.fromkeys(map(corrected, host.groups))

    def finish(self, folders: Sequence[Path]) -> Inventory:
        self._attach_ungrouped()
        depths = self._depths()
        members = {name: self._members(name) for name in self.groups}
        above: dict[str, set[str]] = {}
        for name in depths:
            above[name] = {name}.union(*(above[parent] for parent in self.groups[name].parents))
        order = sorted(self.groups, key=lambda name: (depths[name], self.groups[name].priority, name))
        rank = {name: index for index, name in enumerate(order)}
        targets = {}
        for name, host in self.hosts.items():
            lineage = sorted(set().union(*(above[group] for group in host.groups)) - {"all"}, key=rank.__getitem__)
            tiers = [["all", *lineage]]
            if host.user and host.cluster:
                wide = above[host.cluster]
                middle = [group for group in lineage if group not in wide and group != host.user]
                tiers = [["all"], [group for group in lineage if group in wide], middle, [host.user]]
            targets[name] = Target(
                name, sorted(lineage), host.user, host.cluster, host.source, host.machine, tiers, host.layers
            )
        layers = {name: group.layers for name, group in self.groups.items()}
        return Inventory(targets, members, self.clusters, layers, folders)

    def _attach_ungrouped(self) -> None:
        for name, group in list(self.groups.items()):
            if name != "all" and not group.parents:
                self.add_child("all", name, group.place)
        ungrouped = self.groups["ungrouped"].hosts
        for name, host in self.hosts.items():
            if host.groups.keys() <= {"all", "ungrouped"}:
                ungrouped[name] = host.groups["ungrouped"] = None
            else:
                ungrouped.pop(name, None)
                host.groups.pop("ungrouped", None)

    def _depths(self) -> dict[str, int]:
        """Each group's longest distance from `all`, with parents listed before their children."""
        depths: dict[str, int] = {}
        try:
            for name in TopologicalSorter({name: group.parents for name, group in self.groups.items()}).static_order():
                parents = self.groups[name].parents
                depths[name] = 1 + max((depths[parent] for parent in parents), default=-1)
                if depths[name] > MAX_GROUP_DEPTH:
                    place = self.groups[max(parents, key=depths.__getitem__)].children[name]
                    raise InputError(f"groups nest deeper than the limit of {MAX_GROUP_DEPTH} levels", place)
        except CycleError as error:
            cycle = error.args[1]
            message = f"groups contain each other ({' > '.join(cycle)}); remove one from the other's children"
            raise InputError(message, self.groups[cycle[0]].children[cycle[1]]) from None
        return depths

    def _members(self, name: str) -> list[str]:
        """The group's own hosts, then its children's, level by level."""
        queue, seen = [name], {name}
        for current in queue:
            fresh = [child for child in self.groups[current].children if child not in seen]
            seen.update(fresh)
            queue.extend(fresh)
        return list(dict.fromkeys(host for group in queue for host in self.groups[group].hosts))
