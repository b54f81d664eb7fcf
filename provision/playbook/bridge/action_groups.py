"""The groups of modules that a key of `module_defaults`, such as `group/community.docker.docker`, stands for."""

from __future__ import annotations

import contextlib

from provision.playbook.keywords import as_list
from provision.source.ansible_collections import BUILTIN, MissingPlugin, find_collection, follow_redirects, split_name


def members_of(group: str) -> set[str]:
    """Fully qualified. A group of a collection that is not installed has none."""
    members, pending, seen = set[str](), [_qualified(group, BUILTIN)], set[str]()
    while pending:
        seen.add(name := pending.pop())
        owner, short = split_name(name)
        collection = find_collection(owner) if owner else None
        for entry in as_list((collection.runtime.get("action_groups") or {}).get(short)) if collection else ():
            if isinstance(entry, dict):
                others = as_list((entry.get("metadata") or {}).get("extend_group"))
                pending += {_qualified(other, str(owner)) for other in others} - seen
            else:
                with contextlib.suppress(MissingPlugin):
                    members.add(str(follow_redirects("modules", _qualified(entry, str(owner)))))
    return members


def _qualified(name: str, owner: str) -> str:
    return str(name) if split_name(str(name))[0] else f"{owner}.{name}"
