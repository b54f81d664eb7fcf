"""Makes the release that a member has the project of their commands."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from provision.agent.failure import Failure, explain
from provision.agent.team.membership import MemberHome, read_manifest
from provision.agent.team.release import PROJECT
from provision.errors import InputError
from provision.source.project import Project, enter_project


def _home() -> MemberHome:
    return MemberHome(os.path.expanduser("~"))


def _own_target() -> str:
    membership = _home().membership()
    if membership is None:
        raise Failure("this account has not joined a team; run the `join` line that your lead sent round")
    return membership.target


def enter_release(folder: Path, target: str | None = None) -> Project:
    try:
        manifest, target = read_manifest(str(folder)), target or _own_target()
    except Failure as failure:
        raise InputError(failure.message) from None
    project = Project(folder / PROJECT, manifest, target)
    project.gathers_facts, project.ansible_managed = manifest.gathers_facts, manifest.ansible_managed
    enter_project(project)
    return project


def use_joined_inventory(project: Project) -> None:
    """For a full install, in a folder that has no inventory. Playbooks are still looked for there."""
    try:
        if _home().membership():
            project.release, project.own_target = read_manifest(_home().release), _own_target()
    except Failure as failure:
        raise InputError(failure.message) from None


def announce_again(warn: Callable[[str], None]) -> None:
    """After an undo, which may have taken back an update."""
    try:
        if membership := _home().membership():
            _home().announce(membership)
    except (Failure, OSError) as error:
        warn(f"the team can't see how your account stands: {explain(error) if isinstance(error, OSError) else error}")
