"""One file of a project's `filter_plugins/` or `test_plugins/`, which is run when one of its names is used."""

from __future__ import annotations

import functools
import importlib.util
import sys
import threading
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from provision.errors import InputError, Place
from provision.source.files import shown
from provision.source.python_files import import_file, running_code_of
from provision.templating import ansible_stand_ins
from provision.templating.plugin_source import PROVIDERS, PluginSource, read_plugin

_ANSIBLE = {"ansible", "ansible_collections"}
_LOADING = threading.RLock()  # the stand-ins are in sys.modules meanwhile


class PluginFile:
    def __init__(self, kind: str, path: Path) -> None:
        self._kind, self._path = kind, path
        self._functions: dict[str, Callable[..., Any]] | None = None
        self.error: InputError | None = None

    def __call__(self, name: str) -> Callable[..., Any] | None:
        """Its function of that name. Raises InputError if it is broken and seems to have one."""
        source = self._source
        if name not in source.names and not source.may_have_more:
            return None
        with _LOADING:
            if self._functions is None:
                try:
                    self._functions = self._load()
                except InputError as error:
                    self._functions, self.error = {}, error
        if self.error and name in source.names:
            raise InputError(self.error.message, self.error.place)
        return self._functions.get(name)

    @functools.cached_property
    def _source(self) -> PluginSource:
        try:
            return read_plugin(self._kind, self._path.read_bytes())
        except OSError:  # loading it says why
            return PluginSource(frozenset(), True, frozenset(), frozenset())

    def _load(self) -> dict[str, Callable[..., Any]]:
        if self._belongs_to_ansible():
            from provision.templating.bridge.client import from_project_file

            return from_project_file(self._kind, self._path)
        class_name, method = PROVIDERS[self._kind]
        try:
            with ansible_stand_ins.stand_ins():
                provider = getattr(import_file(self._path), class_name, None)
                with running_code_of(self._path):
                    return dict(getattr(provider(), method)()) if provider else {}
        except InputError as error:
            if "'ansible" not in error.message:
                raise
            from provision.source.ansible_install import HOW_TO_INSTALL

            place = error.place or Place(shown(self._path))
            raise InputError(f"this plug-in needs Ansible: {HOW_TO_INSTALL} ({error.message})", place) from None

    def _belongs_to_ansible(self) -> bool:
        """Whether it imports something that Ansible's Python has and ours must not or can't import."""
        imports = self._source.imports
        of_ansible = {name for name in imports if name.partition(".")[0] in _ANSIBLE}
        others = {name.partition(".")[0] for name in imports - of_ansible}
        lacking = [name for name in others if name not in sys.modules and not importlib.util.find_spec(name)]
        stood_in = set() if importlib.util.find_spec("ansible") else ansible_stand_ins.NAMES - self._source.late_imports
        if not lacking and of_ansible <= stood_in:
            return False
        from provision.source.ansible_install import find_ansible

        if (ansible := find_ansible()) is None:
            return False
        folders = list(map(str, ansible.python_path))
        return not of_ansible <= stood_in or any(PathFinder.find_spec(name, folders) for name in lacking)
