"""Stops a local connection from running another account's tasks in the operator's own account."""

from __future__ import annotations

import socket
from dataclasses import replace
from pathlib import Path

from provision.agent.runtime.identity import is_own, own_name
from provision.engine.options import Options
from provision.engine.routes import TargetRoute
from provision.errors import Place
from provision.inventory.model import Inventory, Target
from provision.inventory.ranges import fold
from provision.source.patterns import LOCAL_NAMES


class AccountCheck:
    def __init__(self, inventory: Inventory, options: Options) -> None:
        self._inventory, self._options = inventory, options
        self._checked: dict[tuple[TargetRoute, Path | None], TargetRoute] = {}

    def checked(self, route: TargetRoute) -> TargetRoute:
        """The route with a `refusal`, or with an `account` only if its agent still has to confirm that."""
        key = route, route.playbook_dir
        return self._checked.get(key) or self._checked.setdefault(key, self._check(route))

    def _check(self, route: TargetRoute) -> TargetRoute:
        cluster = self._inventory.clusters.get(route.endpoint.cluster)
        if cluster and cluster.sandbox is not None:  # all of its accounts are folders of the operator's
            return replace(route, account="")
        if route.endpoint.connection != "local":
            return route
        target = self._inventory.targets.get(route.endpoint.name)
        refusal = self._refusal(target, route) if target and route.account else ""
        return replace(route, refusal=refusal, account=route.account if refusal else "")

    def _refusal(self, target: Target, route: TargetRoute) -> str:
        options, login = self._options, route.account
        is_by_flag = options.connection == "local" or "ansible_connection" in options.extra_vars
        if target.name in LOCAL_NAMES or not (is_by_flag or self._is_local_account(target, route.playbook_dir)):
            return ""
        verdict = is_own(login)
        if verdict is None:  # no account here has that name, so it may be the operator's name for this one
            verdict = options.operator in (target.user, login) or self._is_only_local_account(target, route)
        if not verdict:
            remedy = route.endpoint.refusal_hint or "run it in that account, or over ssh"
            return f"a local connection would run in {own_name()}'s account, and this login is not {login}'s; {remedy}"
        if (here := self._this_machine(target)) not in (None, target.machine):
            return f"a local connection would run on {here}, not on {target.machine}; run it there, or over ssh"
        return self._other_home(target) if is_by_flag and target.user else ""

    def _other_home(self, target: Target) -> str:
        """Someone with one login on two clusters has two accounts, and only one is here."""
        inventory, limit = self._inventory, self._options.limit
        chosen = {target.name, *(inventory.select(limit, Place("--limit")) if limit else inventory.targets)}
        theirs = [name for name, one in list(inventory.targets.items()) if one.user == target.user and name in chosen]
        here = likeliest_here(inventory, theirs)
        if here == [target.name]:
            return ""
        which = here[0] if len(here) == 1 else f"only one of {fold(here)}"
        return f"a local connection leads to {which}; if this machine is {target.name}'s, choose just that with -l"

    def _is_local_account(self, target: Target, playbook_dir: Path | None) -> bool:
        """Whether the inventory gives a local connection as the way to an account, and not just to the controller."""
        is_local = has_login = False
        for layer in self._inventory.layers(target.name, playbook_dir):
            if "ansible_connection" in layer.values:
                # In Ansible's forms, a host that is made local leaves behind the login of the groups above it.
                is_local, has_login = _may_be_local(layer.values["ansible_connection"]), bool(target.user)
            has_login |= "ansible_user" in layer.values or "ansible_ssh_user" in layer.values
        return is_local and has_login

    def _is_only_local_account(self, target: Target, route: TargetRoute) -> bool:
        inventory, person = self._inventory, target.user or route.account
        others = (one for one in list(inventory.targets.values()) if (one.user or inventory.login(one.name)) != person)
        return self._is_local_account(target, route.playbook_dir) and not any(
            self._is_local_account(other, route.playbook_dir) for other in others
        )

    def _this_machine(self, target: Target) -> str | None:
        """Which of the `hosts` of the target's cluster we are on, if the host names show it."""
        here = socket.gethostname().partition(".")[0]
        machines = (one.machine for one in [target, *self._inventory.targets.values()] if one.cluster == target.cluster)
        return next((machine for machine in machines if machine and machine.partition(".")[0] == here), None)


def likeliest_here(inventory: Inventory, names: list[str]) -> list[str]:
    """Those of one person's targets that best fit this machine's name, and then this account's."""
    here = socket.gethostname().partition(".")[0]

    def hosts(name: str) -> list[str]:
        variables = inventory.variables(name)
        known = variables.get("provision_logins") or [variables.get("ansible_host", name)]
        return [str(host).partition(".")[0] for host in known]

    by_host = [name for name in names if here in hosts(name)] or names
    return [name for name in by_host if is_own(inventory.login(name) or "")] or by_host


def _may_be_local(connection: object) -> bool:
    return str(connection).endswith("local") or "{" in str(connection)
