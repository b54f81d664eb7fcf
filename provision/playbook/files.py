"""Where playbooks, roles and variable files are found."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import provision
from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place
from provision.source.ansible_collections import find_collection, split_name
from provision.source.files import shown
from provision.source.project import current_project
from provision.source.values import place_of
from provision.source.yaml_reader import load_yaml

_SUFFIXES = ("", ".yml", ".yaml", ".json")


@functools.cache
def shipped(folder: str) -> Path:
    """Our own `playbooks` or `inventory`: inside the package when installed, beside it in a checkout."""
    package = Path(provision.__file__).parent
    return package / "shipped" / folder if (package / "shipped").is_dir() else package.parent / folder


def with_any_suffix(paths: Iterable[Path]) -> Path | None:
    candidates = (Path(f"{path}{suffix}") for path in paths for suffix in _SUFFIXES)
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _playbook_folders() -> list[Path]:
    root = current_project().root
    return [root, root / "playbooks", shipped("playbooks")]


def known_playbooks() -> list[str]:
    return sorted({file.name for folder in _playbook_folders() for file in folder.glob("*.y*ml")})


def collection_playbook(name: str) -> Path | None:
    """For a name such as `lab.tools.setup`."""
    owner, rest = (None, name) if name.endswith(_SUFFIXES[1:]) else split_name(name)
    collection = find_collection(owner) if owner else None
    return with_any_suffix([collection.path.joinpath("playbooks", *rest.split("."))]) if collection else None


def find_playbook(name: str, first: Iterable[Path] = ()) -> Path:
    folders = [*([Path()] if "/" in name else []), *_playbook_folders()]
    found = with_any_suffix([*first, *(folder / name for folder in folders)]) or collection_playbook(name)
    if found is None:
        hint = did_you_mean(name, known_playbooks())
        if current_project().root != Path():
            raise InputError(
                f"the team's release has no playbook '{name}'{hint}; for one in this folder, write ./{name}"
            )
        raise InputError(f"there is no playbook '{name}' here, in playbooks/ or among the shipped ones{hint}")
    return found.absolute()


def load_variables(path: Path) -> dict[str, Any]:
    variables = load_yaml(path)
    if variables is not None and not isinstance(variables, dict):
        raise InputError("a variable file must hold `name: value` lines", place_of(variables, Place(shown(path), 1)))
    return variables or {}
