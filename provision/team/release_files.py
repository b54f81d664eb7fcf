"""Chooses the files of a project that go into a release. Whatever else is in its folder stays private."""

from __future__ import annotations

import contextlib
import fnmatch
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from provision.agent.team.release import MAX_BYTES
from provision.errors import InputError, Place
from provision.playbook.files import shipped
from provision.playbook.model import Task
from provision.playbook.project_files import is_shipped
from provision.source.ansible_collections import PACKAGE, collection_of
from provision.source.files import shown
from provision.source.values import place_of
from provision.source.yaml_reader import load_yaml
from provision.templating.markers import is_template
from provision.templating.scope import Scope

MAX_FILES = 5000
MAX_UNPACKED_BYTES = 5 * MAX_BYTES

_USUAL = ("roles", "files", "templates", "tasks", "vars", "handlers", "modules", "filter_plugins", "test_plugins")
# The release holds the inventory's variables already.
_NEVER_AT_THE_TOP = ("inventory", "group_vars", "host_vars", "ansible.cfg", ".sandbox", ".venv")
_NEVER = (".git", ".hg", "__pycache__", ".DS_Store", "*.swp", "*~", "*.retry")
_READ_ON_CONTROLLER = {"copy": "files", "template": "templates", "unarchive": "files"}
# What may be a relative path: at the start of a text, after playbook_dir, or quoted in a template.
_PATH = re.compile(r"""(?:^|_dir *\}\}/|_dir *[~+] *["']/|["'])(?:\.\.?/)*([\w.@+-][\w.@+/-]*)(\{\{|[*?\[])?""")
_TAG = re.compile(r"\{[{%][^{}]*[%}]\}")
_NOT_ON_CONTROLLER = ("name", "dest", "path", "chdir", "creates", "removes", "msg")


class ProjectFile(NamedTuple):
    source: Path
    mode: int  # with its kind
    data: bytes
    document: Any = None  # if it is YAML

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"%o\n" % self.mode + self.data).hexdigest()


class ProjectFiles:
    """The playbook, the usual folders beside it, and the paths in the project that these or the inventory name."""

    def __init__(self, playbook: Path, exclude: Sequence[str], private: Iterable[Path]) -> None:
        self.root, self.files = Path.cwd(), dict[str, ProjectFile]()
        self._exclude, self._private, self._bytes = exclude, {path.resolve() for path in private}, 0
        self._tops = [self.root, self.root / "playbooks"]
        self.playbook = playbook.name
        if not is_shipped(playbook):
            if not playbook.is_relative_to(self.root) or ".." in playbook.parts:
                raise InputError(f"{shown(playbook)} is outside this folder; publish from the folder of its project")
            self.playbook, self._tops = shown(playbook), list(dict.fromkeys([*self._tops, playbook.parent]))
            self.add(playbook)
        overriding = [path.name for path in shipped("playbooks").glob("*.yml")]
        for top in self._tops:
            self._add_named(top, [*(f"{folder}/" for folder in _USUAL), *overriding])

    def _add_named(self, top: Path, names: Iterable[str]) -> None:
        """A folder needs its slash, or any value such as `notes` would publish the folder of that name."""
        for name in names:
            parts, path = PurePath(name).parts, top / name
            is_allowed = parts and parts[0] not in _NEVER_AT_THE_TOP and ".." not in parts and path not in self._tops
            is_there = os.path.isfile(path) or ("/" in name and os.path.isdir(path))
            if (
                is_allowed
                and is_there
                and not any(self._is_left_out(top / folder) for folder in PurePath(name).parents[:-1])
            ):
                self.add(path)

    def add_mentioned(self, value: Any) -> None:
        found = (match for text in _texts_in(value) for match in _PATH.findall(text))
        names = {name[: name.rfind("/") + 1] if goes_on else name for name, goes_on in found}
        for top in self._tops:
            self._add_named(top, sorted(names))

    def add_included(self, names: Iterable[str]) -> None:
        for name in names:
            path = Path(os.path.normpath(self.root / name))
            if not path.is_relative_to(self.root) or path == self.root or not os.path.exists(path):
                raise InputError(f"publish_include: this project has no {name}", place_of(name, Place("inventory")))
            self.add(path)

    def _is_left_out(self, path: Path, name: str | None = None) -> bool:
        names = [name, path.name] if name else [path.name, str(path.relative_to(self.root))]
        patterns = [pattern.rstrip("/") for pattern in self._exclude]
        if any(fnmatch.fnmatch(word, pattern) for word in names for pattern in patterns):
            return True
        return any(fnmatch.fnmatch(path.name, pattern) for pattern in _NEVER) or path.resolve() in self._private

    def add_needs_of(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self._add_bridged(task)
            for role in (role for role in task.context.roles if not collection_of(role.path)):
                is_beside = role.path.parent in (*self._tops, *(top / "roles" for top in self._tops))
                if not is_shipped(role.path):
                    self.add(role.path, None if is_beside else f"roles/{role.name}")
            given = {key: value for one in task.arguments if isinstance(one, Mapping) for key, value in one.items()}
            source, folder = given.get("src"), _READ_ON_CONTROLLER.get(task.action)
            is_remote = given.get("remote_src") or given.get("copy") is False
            if folder and isinstance(source, str) and not is_template(source) and not is_remote:
                self._add_source(Scope([], task.context.search_path).find(source, folder), task)
        self._add_named_collections()

    def _add_bridged(self, task: Task) -> None:
        """A `library` that no task uses may be anything, and stays private."""
        file = foreign.file if (foreign := getattr(task.spec, "foreign", None)) else None
        for top in self._tops:
            if file and file.is_relative_to(top / "library"):
                self._add_named(top, ["library/", "module_utils/"])

    def _add_named_collections(self) -> None:
        """Those of the project that any published file names. Members use their own copies of the others."""
        waiting = {path for top in self._tops for path in top.glob(f"collections/{PACKAGE}/*/*/")}
        while named := sorted(path for path in waiting if self._mentions(f"{path.parent.name}.{path.name}")):
            waiting.difference_update(named)
            for path in named:
                self._add_named(self.root, [f"{path.relative_to(self.root)}/"])

    def _mentions(self, name: str) -> bool:
        return any(os.fsencode(name) in file.data for file in self.files.values())

    def _add_source(self, path: Path, task: Task) -> None:
        path = Path(os.path.normpath(path))
        if is_shipped(path) or any(path.is_relative_to(role.path) for role in task.context.roles):
            return
        if not path.is_relative_to(self.root) or path == self.root:
            raise InputError(f"members won't have {path}; move it to files/, or set remote_src", task.place)
        self.add(path)

    def add(self, path: Path, name: str | None = None) -> None:
        name = name or str(path.relative_to(self.root))
        if name in self.files or self._is_left_out(path, name):
            return
        try:
            status = path.stat()
            self._bytes += status.st_size
            if self._bytes > MAX_UNPACKED_BYTES or len(self.files) >= MAX_FILES:
                limits = f"{MAX_FILES:,} files and {MAX_BYTES // 1_000_000} MB"
                raise InputError(f"this takes the release past {limits}; {_REMEDY}", Place(name))
            # Others' write bits say only what the lead's umask is.
            mode = stat.S_IFMT(status.st_mode) | status.st_mode & 0o755
            if stat.S_ISDIR(mode):
                self.files[name] = ProjectFile(path, mode, b"")
                for child in sorted(path.iterdir()):
                    self.add(child, f"{name}/{child.name}")
            elif stat.S_ISREG(mode):
                file = self.files[name] = ProjectFile(path, mode, path.read_bytes(), _document(path))
                is_rendered = path.suffix == ".j2" or "templates" in PurePath(name).parts
                self.add_mentioned(_TAG.findall(os.fsdecode(file.data)) if is_rendered else file.document)
        except OSError as error:
            raise InputError(f"can't read it: {error.strerror}; {_REMEDY}", Place(shown(path))) from None


_REMEDY = "if members don't need it, list it in the variable publish_exclude"


def _document(path: Path) -> Any:
    """None if it is not YAML, as a template with that ending need not be."""
    if path.suffix in (".yml", ".yaml", ".json"):
        with contextlib.suppress(InputError):
            return load_yaml(path)
    return None


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from (text for key, item in value.items() if key not in _NOT_ON_CONTROLLER for text in _texts_in(item))
    elif isinstance(value, list):
        yield from (text for item in value for text in _texts_in(item))
