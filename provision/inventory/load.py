"""Finds out what each `-i` source is, and reads them all into one inventory."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place
from provision.inventory import validation
from provision.inventory.ansible_yaml import read_groups
from provision.inventory.builder import InventoryBuilder
from provision.inventory.ini import read_ini
from provision.inventory.model import Inventory
from provision.inventory.native import is_native, read_native
from provision.inventory.vars_folders import list_folder
from provision.source.files import read_text, shown
from provision.source.project import current_project
from provision.source.ranges import split_outside_brackets
from provision.source.values import Map
from provision.source.yaml_reader import SourceWarning, parse_yaml

_YAML = (".yml", ".yaml", ".json")
_ROSTERS = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_NOTES = (".md", ".rst", ".txt", ".cfg", ".pub", ".pem", ".j2", ".example", ".sample")
_BACKUPS = (".bak", ".orig", ".rej", ".retry", ".rpm", ".swp", ".pyc", ".pyo", ".log")
_NOT_INVENTORIES = re.compile(
    r"(readme|license|changelog|makefile|known_hosts|ssh_config|thumbs|desktop)(\..*)?|id_\w+"
)
_LOOKS_LIKE_YAML = re.compile(r"---|%YAML|\{|[^\s\[=]*[^\s:]:(\s|$)")


def load_inventory(sources: Sequence[str]) -> Inventory:
    """Each source is a file, a script, a folder of those, or a list of hosts with a comma in it."""
    reader = _Reader()
    for source in sources:
        reader.read_source(source)
    inventory = reader.finish()
    inventory.read_again = lambda: load_inventory(sources)
    return inventory


class _Reader:
    def __init__(self) -> None:
        self.builder = InventoryBuilder()
        self.folders: list[Path] = []
        self.seen: set[str] = set()
        self.native: list[tuple[Path, Map]] = []
        self.referred: dict[str, Place] = {}

    def read_source(self, source: str) -> None:
        path = Path(os.path.expanduser(source))
        if not source:
            raise InputError("-i is empty; give a file, a folder, or hosts with a comma (-i host,)")
        if os.path.isdir(path):
            files = [entry for entry in list_folder(path) if is_inventory(entry)]
            if not files and not any((path / kind).is_dir() for kind in ("group_vars", "host_vars")):
                raise InputError("this folder holds no inventory file; `provision init` makes one", Place(shown(path)))
            self.folders.append(path.absolute())
            for file in files:
                self.read_file(file)
        elif "," in source and not os.path.exists(path):
            for host in split_outside_brackets(source, ","):
                self.builder.add_hosts(host, "ungrouped", {}, None, Place("-i"))
        elif os.path.exists(path):
            self.folders.append(path.absolute().parent)
            self.read_file(path)
        else:
            nearby = [str(entry) for entry in list_folder(path.parent)] if os.path.isdir(path.parent) else []
            remedy = f"; `provision init` makes one, and a single host needs a comma (-i {source},)"
            raise InputError(f"there is no inventory {source!r}{did_you_mean(path, nearby) or remedy}")

    def read_file(self, path: Path) -> None:
        path, place, suffix = path.absolute(), Place(shown(path)), path.suffix.lower()
        if os.path.realpath(path) in self.seen:
            return
        self.seen.add(os.path.realpath(path))
        if suffix in _ROSTERS:
            raise InputError(f"a roster is not an inventory; name it in one, as `users: {path.name}`", place)
        if suffix == ".toml":
            raise InputError("TOML inventories are not supported; write it as YAML or INI", place)
        if is_script(path):
            from provision.inventory.script import read_script

            read_script(path, self.builder)
            return
        text = read_text(path)
        if not text.strip() and path.is_file():
            warnings.warn(SourceWarning(f"{place}: this inventory is empty; fill it in or remove it"), stacklevel=1)
        if text.startswith("#!") and suffix not in (*_YAML, ".ini"):
            raise InputError("this script is not executable; run `chmod +x` on it, or move it away", place)
        if suffix not in _YAML and (suffix == ".ini" or not _LOOKS_LIKE_YAML.match(_first_line(text))):
            self.referred = read_ini(text, path, self.builder) | self.referred
            return
        document = validation.mapping(
            parse_yaml(text, place.file), "an inventory", "{clusters: ..., users: ...}", place
        )
        if is_native(document):
            self.native.append((path, document))
        else:
            read_groups(document, path, self.builder)

    def finish(self) -> Inventory:
        group_name = current_project().run_settings.group_name
        self.builder.correct_group_names(group_name)
        read_native(self.native, self.builder)
        defined = {name for name, group in self.builder.groups.items() if group.defined}
        for name, place in self.referred.items():
            if name not in defined and group_name(name) not in defined:
                hint = did_you_mean(name, defined) or f"; add a [{name}] section"
                raise InputError(f"the group {name!r} is not defined{hint}", place)
        return self.builder.finish(self.folders)


def is_inventory(path: Path) -> bool:
    name = path.name.lower()
    skipped = name.endswith((*_ROSTERS, *_NOTES, *_BACKUPS)) or _NOT_INVENTORIES.fullmatch(name)
    if any(ignored.search(path.name) for ignored in current_project().run_settings.ignored_inventories):
        return False
    # A dangling link is not skipped: reading it tells the user that part of the inventory is missing.
    return not skipped and (os.path.isfile(path) or not os.path.exists(path))


def is_script(path: Path) -> bool:
    """Executable and a program: files on a Windows or FAT mount are all executable."""
    if not os.path.isfile(path) or not os.access(path, os.X_OK | os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(4).startswith((b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"))


def _first_line(text: str) -> str:
    found = re.search(r"^[ \t]*([^#;\s].*)", text, re.MULTILINE)
    return found[1] if found else ""
