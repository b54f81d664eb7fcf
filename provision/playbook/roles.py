"""Finds a role and its files. A project's role or template takes the place of the shipped one of that name."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place
from provision.playbook.argument_specs import EntryPoint, read_entry_points
from provision.playbook.files import load_variables, shipped, with_any_suffix
from provision.playbook.model import Context, Variables
from provision.playbook.project_files import is_shipped, project_folders, used_words
from provision.source.ansible_collections import (
    MissingPlugin,
    collection_of,
    find_collection,
    require_collection,
    split_name,
)
from provision.source.files import shown
from provision.source.project import current_project
from provision.source.values import place_of
from provision.source.yaml_reader import SourceWarning

_PARTS = ("tasks", "meta", "defaults", "vars", "handlers")


class FoundRole(NamedTuple):
    path: Path
    replaces: Path | None = None  # the shipped role that would have been found


class RoleMeta(NamedTuple):
    settings: Variables  # meta/main.yml
    entry_points: dict[str, EntryPoint]


def shipped_roles() -> Path:
    return shipped("playbooks") / "roles"


def is_role(path: Path) -> bool:
    return os.path.isdir(path) and any(os.path.isdir(path / part) for part in _PARTS)


def has_tasks(role: Path) -> bool:
    """Its own, or those of the dependencies in its meta/main.yml."""
    return os.path.isdir(role / "tasks") or role_file(role, "meta", "main") is not None


def role_names(folders: Iterable[Path]) -> list[str]:
    return sorted({path.name for folder in folders for path in folder.glob("*/") if is_role(path)})


def full_name(role: Path) -> str:
    return ".".join(filter(None, [collection_of(role), role.name]))


def role_name_in(written: Any) -> Any:
    """Of an item of `roles`, `dependencies` or `needs`."""
    return written.get("role", written.get("name")) if isinstance(written, dict) else written


def own_role_folders(playbook_dirs: Iterable[Path] = ()) -> list[Path]:
    """Not a personal `roles_path` or ~/.ansible/roles, where a stranger's role may well be called `git`."""
    project = current_project()
    inside = [folder for folder in project.roles_path if folder.is_relative_to(project.root.absolute())]
    return [*(folder / "roles" for folder in project_folders(playbook_dirs)), *inside]


def find_role(name: str, context: Context, place: Place | None) -> FoundRole:
    if in_collection := _collection_role(name, context):
        return FoundRole(in_collection)
    project = current_project()
    folders = [context.playbook_dir / "roles", *project.roles_path, *(role.path.parent for role in context.roles)]
    folders += [
        context.playbook_dir,
        project.root.absolute() / "roles",
        Path.home() / ".ansible/roles",
        shipped_roles(),
    ]
    path = next(filter(is_role, (folder / Path(name).expanduser() for folder in folders)), None)
    if path is not None and not is_shipped(path):
        return FoundRole(path)
    own = own_role_folders(context.playbook_dirs)
    for replacement in filter(is_role, (folder / name for folder in own)):
        if path is None or has_tasks(replacement):
            return FoundRole(replacement, path)
        message = f"{shown(replacement)} has no tasks, so the shipped role is used; `provision eject {name}` adds them"
        warnings.warn(SourceWarning(message), stacklevel=1)
    # As in Ansible, a folder in `roles` is a role even if it has only files, or nothing.
    path = path or next(filter(os.path.isdir, (folder / name for folder in (folders[0], *project.roles_path))), None)
    if path is None and (owner := split_name(name)[0]):
        try:
            folders = [require_collection(owner).path / "roles"]
        except MissingPlugin as error:
            raise InputError(f"there is no role '{name}': {error.message}", place and place_of(name, place)) from None
    if path is None:
        hint = did_you_mean(name, role_names([*folders, *own]))
        raise InputError(f"there is no role '{name}' in {shown(folders[0])}{hint}", place and place_of(name, place))
    return FoundRole(path)


def _collection_role(name: str, context: Context) -> Path | None:
    owner, short = split_name(name)
    collections = filter(None, map(find_collection, [owner] if owner else searched_collections(context)))
    folders = (collection.path.joinpath("roles", *short.split(".")) for collection in collections if "/" not in short)
    return next(filter(os.path.isdir, folders), None)


def searched_collections(context: Context) -> list[str]:
    """Where a short name is looked for first: the collection of the role or playbook, then the keyword's."""
    own = collection_of(context.roles[0].path if context.roles else context.playbook_dir)
    listed = (own, *context.collections)
    return [name for name in listed if name and name not in ("ansible.builtin", "ansible.legacy")]


def used_roles(names: Iterable[str], context: Context, place: Place) -> list[Path]:
    """Those that a spec's `uses` names, each after the shipped role of that name, which it may not fully replace."""
    pairs = ((shipped_roles() / name, find_role(name, context, place).path) for name in names)
    return [path for pair in pairs for path in dict.fromkeys(pair)]


def role_file(role: Path, folder: str, stem: str, place: Place | None = None) -> Path | None:
    found = with_any_suffix([role / folder / stem]) if os.path.isdir(role / folder) else None
    if found is None and stem != "main":
        raise InputError(f"the role {role.name} has no {folder}/{stem}", place)
    return found


def role_variables(role: Path, folder: str, stem: str = "main") -> Variables:
    if (role / folder / stem).is_dir():
        files = sorted(file for file in (role / folder / stem).rglob("*") if file.suffix in (".yml", ".yaml", ".json"))
        return current_project().run_settings.combined(map(load_variables, files))
    file = role_file(role, folder, stem)
    return load_variables(file) if file else {}


def read_meta(role: Path) -> RoleMeta:
    main, own_file = role_file(role, "meta", "main"), with_any_suffix([role / "meta" / "argument_specs"])
    settings = load_variables(main) if main else {}
    written = (load_variables(own_file) if own_file else settings).get("argument_specs")
    return RoleMeta(settings, read_entry_points(written, Place(shown(own_file or main or role), 1)))


def own_templates(role: Path, playbook_dirs: Sequence[Path] = ()) -> dict[Path, Path]:
    """The project's replacements for a shipped role's templates."""
    names = os.listdir(role / "templates") if os.path.isdir(role / "templates") else []
    folders = project_folders(playbook_dirs)

    def kept_in(places: Iterable[Path]) -> dict[str, Path]:
        existing = reversed(list(filter(os.path.isdir, places))) if names else []
        return {name: place / name for place in existing for name in names if (place / name).is_file()}

    loose = kept_in(folder / "templates" for folder in folders)
    # One that the project's own tasks name is theirs, and only happens to have the same name.
    for name in used_words(loose, folders) if loose else ():
        del loose[name]
    by_role = kept_in(folder / role.name / "templates" for folder in own_role_folders(playbook_dirs))
    return {role / "templates" / name: path for name, path in {**loose, **by_role}.items()}


def offer_templates(role: Path, context: Context) -> None:
    """Tell the templating layer what a shipped or ejected role finds outside its own folder."""
    project = current_project()
    if is_shipped(role):
        project.replaced_templates.update(own_templates(role, context.playbook_dirs))
    own = [folder / "templates" for folder in project_folders(context.playbook_dirs)]
    last = shipped("playbooks") / "shared_templates"
    project.shared_templates = [*dict.fromkeys([*project.shared_templates[:-1], *own]), last]
