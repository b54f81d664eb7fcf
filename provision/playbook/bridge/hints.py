"""The message for a module's name that leads nowhere."""

from __future__ import annotations

from collections.abc import Sequence

from provision.agent.failure import did_you_mean
from provision.playbook.bridge.locate import LEGACY, library_names, module_names_in
from provision.playbook.model import Context
from provision.source.ansible_collections import BUILTIN, split_name
from provision.source.ansible_install import HOW_TO_INSTALL, find_ansible


def unknown_module(name: str, ours: Sequence[str], context: Context) -> str:
    owner, short = split_name(name)
    if owner not in (None, BUILTIN, LEGACY):
        hint = did_you_mean(short, module_names_in(owner))
        return f"unknown module '{name}'{hint or f'; {owner} has none of that name'}"
    hint = did_you_mean(short, [*ours, *library_names(context), *module_names_in(BUILTIN)])
    if find_ansible():
        return f"unknown module '{name}'{hint or '; `provision doc` and `ansible-doc -l` list the modules'}"
    return f"unknown module '{name}'{hint}; if it is one of Ansible's, {HOW_TO_INSTALL}"
