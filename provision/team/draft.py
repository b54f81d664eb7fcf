"""All of a release that can be put together, and refused, before any login."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from provision.agent.failure import did_you_mean
from provision.agent.fields import TEXT, ListOf
from provision.agent.team.manifest import Member
from provision.engine.magic_variables import EarlyMagic
from provision.engine.options import Options
from provision.engine.routes import variable
from provision.engine.runner import analyse_for_any_target, plan, variable_findings
from provision.errors import InputError, Place
from provision.inventory.model import Inventory, Layer
from provision.playbook.files import find_playbook
from provision.playbook.model import Task
from provision.playbook.plays import Playbook, load_playbook
from provision.playbook.problems import InputErrors
from provision.source.project import current_project
from provision.source.values import place_of
from provision.source.yaml_reader import SourceWarning
from provision.team.inventory_copy import cluster_of, copy_of
from provision.team.release_files import ProjectFiles
from provision.team.secrets import SecretFinder
from provision.templating.markers import is_template
from provision.templating.scope import Scope


@dataclass(frozen=True)
class Draft:
    publisher: Member
    cluster: str
    is_sandbox: bool
    members: list[Member]
    layers: list[Layer]
    maintainers: list[Member]  # empty if the inventory names none
    project: ProjectFiles


def publishers(inventory: Inventory, chosen: Sequence[str]) -> list[str]:
    """One of the chosen targets for each cluster."""
    by_cluster: dict[str, list[str]] = {}
    for name in chosen:
        by_cluster.setdefault(cluster_of(inventory, name), []).append(name)
    for names in by_cluster.values():
        if len({inventory.target(name).user or name for name in names}) > 1:
            raise InputError(f"a release has one publisher; choose your own account, as in -l {names[0]}")
    return [names[0] for names in by_cluster.values()]


def draft_for(name: str, playbook: Playbook, inventory: Inventory, options: Options) -> Draft:
    cluster, folder = cluster_of(inventory, name), playbook.path.parent
    names = [target for target in inventory.targets if cluster_of(inventory, target) == cluster]
    if name not in names:
        raise InputError(f"{name} is not in the inventory; choose your own account on the cluster with -l")
    _check_settings()
    members, layers = copy_of(inventory, names, folder)
    scope = Scope([options.extra_vars, inventory.variables(name, folder)])
    settings = ("publish_include", "publish_exclude", "publish_not_secret")
    include, exclude, allowed = (variable(scope, ListOf(TEXT), key, default=[]) for key in settings)
    finder, variables = SecretFinder(allowed), [*layers, Layer("--extra-vars", options.extra_vars)]
    _refuse([found for layer in variables for found in finder.in_value(layer.values, "", Place(layer.origin))])
    present = [member.target for member in members if not member.left]
    planned = plan(playbook, inventory, present, options, strict=True)
    tasks = [task for entry in planned for task in entry.review.tasks]
    for path in _scheduled_by(tasks):
        scheduled = load_playbook(path, options.extra_vars, EarlyMagic(options, lambda: inventory))
        tasks += _checked_tasks(scheduled, inventory, present, options)
    project = ProjectFiles(playbook.path, exclude, _private_files())
    project.add_included(include)
    project.add_needs_of(tasks)
    project.add_mentioned([dict(layer.values) for layer in variables])
    files = project.files.items()
    _refuse([found for path, file in files for found in finder.in_file(path, os.fsdecode(file.data), file.document)])
    publisher = next(member for member in members if member.target == name)
    maintainers = [_maintainer(user, members) for user in scope.written("provision_maintainers") or []]
    if maintainers and publisher.user not in [member.user for member in maintainers]:
        who = ", ".join(member.user for member in maintainers)
        raise InputError(
            f"{publisher.user} is not a maintainer of {cluster}, so members would refuse the release; ask {who}"
        )
    is_sandbox = cluster in inventory.clusters and inventory.clusters[cluster].sandbox is not None
    return Draft(publisher, cluster, is_sandbox, members, layers, maintainers, project)


def _scheduled_by(tasks: list[Task]) -> set[Path]:
    schedules = (task for task in tasks if task.action == "schedule")
    named = ((task, given.get("playbook")) for task in schedules for given in task.arguments if isinstance(given, dict))
    return {
        find_playbook(name, Scope([], task.context.search_path).candidates(name, ""))
        for task, name in named
        if isinstance(name, str) and not is_template(name)
    }


def _checked_tasks(playbook: Playbook, inventory: Inventory, names: list[str], options: Options) -> list[Task]:
    """Unlike `plan`, this accepts a playbook that is for nobody, since it may be scheduled for nobody."""
    reviews = analyse_for_any_target(playbook, options)
    problems = [fault.error for review in reviews for fault in review.faults if fault.refuses(unattended=True)]
    if problems := problems or variable_findings(playbook, reviews, inventory, names, options).problems:
        raise InputErrors(problems)
    return [task for review in reviews for task in review.tasks]


def _check_settings() -> None:
    """Members' runs read no ansible.cfg, and a release holds only `gathering` and `ansible_managed`."""
    settings = current_project().run_settings
    if settings.merges_mappings or settings.hides_role_variables:
        raise InputError("a release can't hold hash_behaviour or private_role_vars; remove them from ansible.cfg")
    lost = [*settings.play_keywords, *(["executable"] if settings.shell else [])]
    if lost:
        message = f"members' runs won't have these from ansible.cfg: {', '.join(lost)}; set them in the playbook"
        warnings.warn(SourceWarning(message), stacklevel=1)


def _private_files() -> list[Path]:
    project = current_project()
    return [*map(Path, project.settings.get("DEFAULT_HOST_LIST", [])), *project.password_files]


def _refuse(secrets: list[InputError]) -> None:
    if secrets:
        advice = InputError(
            "The whole team can read a release, so nothing was published. Move these out of the project. "
            "List a name that is no secret in publish_not_secret, and a file that nobody needs in publish_exclude."
        )
        raise InputErrors([*secrets, advice])


def _maintainer(user: str, members: list[Member]) -> Member:
    found = next((member for member in members if user in (member.user, member.login)), None)
    if found is None or found.left:
        hint = did_you_mean(user, [member.user for member in members if not member.left])
        reason = "has left the team" if found else f"has no account on this cluster{hint}"
        raise InputError(f"maintainers: {user} {reason}", place_of(user, Place("inventory")))
    return found
