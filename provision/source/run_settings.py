"""What ansible.cfg and the ANSIBLE_* variables say about a run, where no flag says the same."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from provision.errors import InputError, Place


class FactCacheSettings(NamedTuple):
    folder: Path
    prefix: str
    seconds: int  # 0 is for ever


@dataclass(frozen=True, eq=False, repr=False)
class RunSettings:
    """The defaults are Ansible's."""

    play_keywords: Mapping[str, Any] = field(default_factory=dict)  # for plays that don't say
    shell: str | None = None  # of the `shell` module
    fails_on_missing_handler: bool = True
    jinja_extensions: tuple[str, ...] = ()

    merges_mappings: bool = False
    hides_role_variables: bool = False
    injects_facts: bool = True
    gathers_once: bool = False
    fact_cache: FactCacheSettings | None = None
    flushes_fact_cache: bool = False

    ignored_inventories: tuple[re.Pattern[str], ...] = ()
    variable_file_endings: tuple[str, ...] = (".yml", ".yaml", ".json")
    expects_sops: bool = False
    corrects_group_names: bool = False

    connection: str | None = None
    port: int | None = None
    python: str | None = None
    ssh_args: str = ""
    sudo_flags: str = ""
    sudo_program: str = ""
    refusals: Mapping[str, tuple[str, Place]] = field(default_factory=dict)  # by the use that each stops

    def refuse(self, use: str) -> None:
        if use in self.refusals:
            raise InputError(*self.refusals[use])

    def combined(self, layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        """Variables from several sources, weakest first, under `hash_behaviour`."""
        found: dict[str, Any] = {}
        for layer in layers:
            found.update(_merged(found, layer) if self.merges_mappings else layer)
        return found

    def group_name(self, written: str) -> str:
        return re.sub(r"^\d|\W", "_", written) if self.corrects_group_names else written


def _merged(weaker: Mapping[Any, Any], stronger: Mapping[Any, Any]) -> dict[Any, Any]:
    """Only mappings that are written as such: a template that gives one replaces, as in Ansible."""
    return {
        key: {**weaker[key], **_merged(weaker[key], value)}
        if isinstance(value, dict) and isinstance(weaker.get(key), dict)
        else value
        for key, value in stronger.items()
    }
