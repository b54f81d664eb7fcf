"""What differs between two releases, and for whom."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from provision.agent.team.manifest import Manifest, Member


class ReleaseChange(NamedTuple):
    verb: str  # added, changed or removed
    kind: str  # variable, file, member or setting
    name: str
    users: list[str]  # whom it affects


def changes_between(old: Manifest | None, new: Manifest) -> list[ReleaseChange]:
    present = [member for member in new.members if not member.left]
    everyone = list(dict.fromkeys(member.user for member in present))
    files = _differences(old.files if old else {}, new.files)
    folders = {name.rpartition("/")[0] for name in (*new.files, *(old.files if old else ()))}
    changes = [ReleaseChange(verb, "file", name, everyone) for verb, name in files if name not in folders]
    if old is None:
        return changes
    before = {member.target: member for member in old.members if not member.left}
    affected: dict[tuple[str, str, str], dict[str, None]] = {}
    for member in present:
        for difference in _for_member(old, before.pop(member.target, None), new, member):
            affected.setdefault(difference, {})[member.user] = None
    for member in before.values():
        affected[("removed", "member", member.target)] = {member.user: None}
    settings = _differences(_settings(old), _settings(new))
    return [
        *(ReleaseChange(*difference, list(users)) for difference, users in affected.items()),
        *changes,
        *(ReleaseChange(verb, "setting", name, everyone) for verb, name in settings),
    ]


def _for_member(old: Manifest, was: Member | None, new: Manifest, member: Member) -> Iterator[tuple[str, str, str]]:
    if was is None:
        yield "added", "member", member.target
        return
    if was.groups != member.groups:
        yield "changed", "member", f"the groups of {member.target}"
    for verb, name in _differences(old.variables_of(was), new.variables_of(member)):
        yield verb, "variable", name


def _settings(manifest: Manifest) -> dict[str, Any]:
    return {
        "provision itself": manifest.engine.sha256,
        "the Python": manifest.python,
        "the playbook's name": manifest.playbook,
        "the maintainers": manifest.maintainers,
        "the status folder": manifest.status_dir,
        "ansible.cfg": (manifest.gathers_facts, manifest.ansible_managed),
    }


def _differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name in sorted(old.keys() | new.keys()):
        if name not in old or name not in new:
            yield "added" if name in new else "removed", name
        elif old[name] != new[name]:
            was, now = _as_mapping(old[name]), _as_mapping(new[name])
            inner = list(_differences(was, now)) if was is not None and now is not None else []
            yield from [(verb, f"{name}.{key}") for verb, key in inner] or [("changed", name)]


def _as_mapping(stored: Any) -> dict[str, Any] | None:
    return {str(key): item for key, item in stored["pairs"]} if isinstance(stored, dict) and "pairs" in stored else None
