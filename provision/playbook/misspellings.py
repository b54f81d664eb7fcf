"""Finds variables that nothing reads, and whose names are close to one that a role declares."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Sequence

from provision.errors import InputError
from provision.playbook.model import Variables
from provision.playbook.project_files import project_folders, used_words
from provision.playbook.roles import read_meta, role_names, shipped_roles
from provision.playbook.validation import PlayAnalysis
from provision.templating.markers import templates_in

# A letter or two, so that `personal_home` is not taken for `personal_store`, nor `team_workdir` for `team_work`.
_CLOSENESS, _MAX_EXTRA_LETTERS = 0.85, 2


def find_misspellings(
    layers: Sequence[Variables], reviews: Sequence[PlayAnalysis], set_by_tasks: Collection[str]
) -> list[InputError]:
    checks = [check for review in reviews for check in review.role_checks]
    options = [option for check in checks for option in check.entry.options.values()]
    declared = {name for option in options for name in (option.name, *option.aliases)}
    contexts = [task.context for review in reviews for task in review.tasks]
    roles = {role for context in contexts for role in context.roles}
    known = {
        *declared,
        *set_by_tasks,
        *(name for role in roles for layer in (*role.variables, *role.defaults) for name in layer),
    }
    # Ansible's own check refuses a parameter that is not declared.
    parameters = [layer for check in checks if check.entry.is_native for layer in check.task.context.parameters]
    keys = [key for layer in (*layers, *parameters) for key in layer if isinstance(key, str) and key not in known]
    meant = {
        name: close[0]
        for name in set(keys)
        if not name.startswith(("ansible_", "provision_"))
        and (close := difflib.get_close_matches(name.lower(), map(str, declared), 1, _CLOSENESS))
        and abs(len(name) - len(close[0])) <= _MAX_EXTRA_LETTERS
    }
    if not meant:
        return []
    # A team may well have a variable of its own with such a name, or one for another shipped playbook.
    metas = (read_meta(shipped_roles() / role) for role in role_names([shipped_roles()]))
    unused = meant.keys() - {name for meta in metas for entry in meta.entry_points.values() for name in entry.options}
    unused -= {word for layer in layers for text in templates_in(dict(layer)) for word in re.findall(r"\w+", text)}
    if unused:
        folders = project_folders(folder for context in contexts for folder in context.playbook_dirs)
        files = {file for context in contexts for file in context.files} | {role.path for role in roles}
        unused -= used_words(unused, folders, files)
    places = dict.fromkeys((str(key), getattr(key, "place", None)) for key in keys if key in unused)
    return [
        InputError(f"nothing reads the variable '{name}' (did you mean '{meant[name]}'?)", place)
        for name, place in places
    ]
