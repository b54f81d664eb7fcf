"""What tasks have set on a target, and its facts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from provision.source.project import current_project


class StoredVariables:
    """It lasts for the whole run."""

    def __init__(self, target: str) -> None:
        self.included: dict[str, Any] = {}
        self.assigned: dict[str, Any] = {}
        self.found: set[str] = set()  # the variables that hold tasks' results, or depend on them
        self.unsteady: set[str] = set()  # those of them that another run may not set at all
        self.has_started = False  # whether --start-at-task has been met
        self._target, self._settings = target, current_project().run_settings
        self._facts: dict[str, Any] = {"ansible_facts": {}}
        self._cache = None
        if self._settings.fact_cache:
            from provision.engine.fact_cache import FactCache

            cache = FactCache(self._settings.fact_cache)
            if self._settings.flushes_fact_cache:
                cache.write(target, {})
            self.learn(cache.read(target))
            self._cache = cache

    @property
    def facts(self) -> dict[str, Any]:
        """As variables."""
        return self._visible(self._facts)

    @facts.setter
    def facts(self, facts: dict[str, Any]) -> None:
        self._facts = facts
        if self._cache:
            self._cache.write(self._target, {name: facts[name] for name in facts if name != "ansible_facts"})

    @property
    def all_facts(self) -> dict[str, Any]:
        """As variables, even without inject_facts_as_vars."""
        return self._facts

    @property
    def has_gathered(self) -> bool:
        return bool(self._facts.get("module_setup"))

    def learn(self, facts: Mapping[str, Any]) -> None:
        self.facts = {**self._facts, **self._accepted(facts)}

    def as_variables(self, facts: Mapping[str, Any]) -> dict[str, Any]:
        """What `learn` would add, for the conditions of the task that brings the facts."""
        return self._visible(self._accepted(facts))

    def _visible(self, facts: dict[str, Any]) -> dict[str, Any]:
        if self._settings.injects_facts:
            return facts
        return {name: facts[name] for name in ("ansible_facts", "ansible_local") if name in facts}

    def _accepted(self, facts: Mapping[str, Any]) -> dict[str, Any]:
        """Facts come from the target, so they must not change how or as whom we connect."""
        safe = {name: value for name, value in facts.items() if not _affects_connection(name)}
        if isinstance(python := safe.get("ansible_python"), dict) and "executable" in python:
            safe["discovered_interpreter_python"] = python["executable"]
        short = {name if name == "ansible_local" else name.removeprefix("ansible_"): safe[name] for name in safe}
        return {**safe, "ansible_facts": {**self._facts["ansible_facts"], **short}}

    def keep(self, kind: str, variables: Mapping[str, Any]) -> None:
        """`kind` is an action's `sets`. One `set_fact` replaces another's value whatever `hash_behaviour` is."""
        kept: dict[str, Any] = getattr(self, kind)
        kept.update(self._settings.combined([kept, variables]) if kind == "included" else variables)


def _affects_connection(name: str) -> bool:
    exact = ("host", "port", "user", "connection", "password", "timeout", "private_key_file", "package_use")
    is_ssh = name.startswith("ansible_ssh_") and not name.startswith("ansible_ssh_host_key_")
    starts = ("provision_", "ansible_become", "ansible_sudo_", "ansible_shell_")
    names_program = name.startswith("ansible_") and name.endswith("_interpreter")
    return is_ssh or names_program or name.startswith(starts) or name in [f"ansible_{end}" for end in exact]
