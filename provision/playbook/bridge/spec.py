"""The class by which the engine knows a foreign module. The module checks its own arguments, on the target."""

from __future__ import annotations

import datetime
import functools
import os
from collections.abc import Mapping
from typing import Any, ClassVar

from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, Controller
from provision.agent.module import Module
from provision.agent.protocol import BRIDGE
from provision.agent.sources import FILES
from provision.agent.tools.ansible.program import PYTHON
from provision.errors import InputError
from provision.playbook.bridge.locate import ForeignModule, in_collection, require_no_action
from provision.playbook.bridge.payload import program_of, read_module, require_ansible
from provision.source.ansible_collections import BUILTIN, split_name
from provision.source.ansible_install import find_ansible

_RED_HAT = {name: f"{BUILTIN}.{name}" for name in ("dnf", "dnf5", "yum")}
_PACKAGE_MANAGERS = {
    "apt": f"{BUILTIN}.apt",
    **_RED_HAT,
    **{name: f"community.general.{name}" for name in ("apk", "homebrew", "pacman", "zypper")},
}
_SERVICE_MANAGERS = {"systemd": f"{BUILTIN}.systemd", "sysvinit": f"{BUILTIN}.sysvinit", "": f"{BUILTIN}.service"}
_NOT_FOR_SYSTEMD = ("pattern", "runlevel", "sleep", "arguments", "args")


class BridgedModule(Module):
    open_ended = True
    gives_facts = True
    foreign: ClassVar[ForeignModule]
    bridged: ClassVar[str]

    @classmethod
    def mentions_facts(cls) -> bool:
        return cls.foreign.file is not None and b"ansible_facts" in read_module(cls.foreign.file).source

    @classmethod
    def import_path(cls) -> str:
        return BRIDGE

    @classmethod
    def prepare(cls, parsed: Mapping[str, Any], controller: Controller) -> dict[str, Any]:
        return _sent(parsed, {"": {"program": program_of(cls.foreign, controller)}})


class _Patch(BridgedModule):
    @classmethod
    def prepare(cls, parsed: Mapping[str, Any], controller: Controller) -> dict[str, Any]:
        sent, name = super().prepare(parsed, controller), "patchfile" if "patchfile" in parsed else "src"
        if parsed.get(name) and not BOOL.parse(parsed.get("remote_src") or False):
            if not os.path.isfile(controller.find(str(parsed[name]), "files")):
                raise BadArgument(f"{parsed[name]} is not a file", name)
            sent["uploads"] = {name: FILES.prepare(str(parsed[name]), {"decrypt": True}, controller)}
        return sent


class _ChosenOnTarget(BridgedModule):
    """All candidates are offered, and the target fetches the one for its own manager."""

    fact: ClassVar[str] = "pkg_mgr"
    argument: ClassVar[str] = "use"  # which names the manager
    managers: ClassVar[Mapping[str, str]] = _PACKAGE_MANAGERS

    @classmethod
    def mentions_facts(cls) -> bool:
        return False

    @classmethod
    def named_manager(cls, parsed: Mapping[str, Any], controller: Controller) -> str:
        return str(parsed.get(cls.argument) or "auto").lower()

    @classmethod
    def prepare(cls, parsed: Mapping[str, Any], controller: Controller) -> dict[str, Any]:
        named, given = cls.named_manager(parsed, controller), {k: v for k, v in parsed.items() if k != cls.argument}
        if named == "auto":
            return _sent(
                given, {manager: _candidate(name, controller) for manager, name in cls.managers.items()}, cls.fact
            )
        other = named if split_name(named)[0] else f"{BUILTIN}.{named}"
        return _sent(given, {"": _candidate(cls.managers.get(named) or cls.managers.get("") or other, controller)})


class _Package(_ChosenOnTarget):
    @classmethod
    def named_manager(cls, parsed: Mapping[str, Any], controller: Controller) -> str:
        named = super().named_manager(parsed, controller)
        return str(controller.variable("ansible_package_use") or named) if named == "auto" else named


class _Dnf(_ChosenOnTarget):
    argument, managers = "use_backend", _RED_HAT

    @classmethod
    def named_manager(cls, parsed: Mapping[str, Any], controller: Controller) -> str:
        named = super().named_manager(parsed, controller)
        return {"yum4": "dnf", "dnf4": "dnf"}.get(named, named)


class _Service(_ChosenOnTarget):
    fact, managers = "service_mgr", _SERVICE_MANAGERS


_IN_PLACE_OF_ACTIONS: dict[str, type[BridgedModule]] = {
    f"{BUILTIN}.package": _Package,
    f"{BUILTIN}.dnf": _Dnf,
    f"{BUILTIN}.yum": _Dnf,
    f"{BUILTIN}.service": _Service,
    "ansible.posix.patch": _Patch,
}


def spec_for(module: ForeignModule) -> type[BridgedModule]:
    """Raises InputError if the module can't be run."""
    require_no_action(module)
    is_chosen = issubclass(_IN_PLACE_OF_ACTIONS.get(module.name, BridgedModule), _ChosenOnTarget)
    if is_chosen or (module.file and read_module(module.file).style == PYTHON):
        require_ansible()
    return _class_for(module)


@functools.cache
def _class_for(module: ForeignModule) -> type[BridgedModule]:
    base = _IN_PLACE_OF_ACTIONS.get(module.name, BridgedModule)
    return type(base.__name__, (base,), {"foreign": module, "bridged": module.name})


def _candidate(name: str, controller: Controller) -> dict[str, Any]:
    try:
        module = in_collection(name)
        if module and module.name == _RED_HAT["yum"] and not module.file:  # from 2.17, only a name for dnf
            module = in_collection(_RED_HAT["dnf"])
        if not module or not module.file:
            raise InputError(f"{find_ansible()} has no such module")
        without = list(_NOT_FOR_SYSTEMD) if name == _SERVICE_MANAGERS["systemd"] else []
        return {
            "program": program_of(module, controller),
            "without": without,
            "defaults": _as_json(controller.defaults_for(name)),
        }
    except InputError as error:
        return {"problem": f"{name}: {error}"}


def _sent(given: Mapping[str, Any], candidates: dict[str, Any], chosen_by: str = "") -> dict[str, Any]:
    """The candidate under "" serves any manager that has none of its own."""
    in_order = _as_json(dict(sorted(given.items(), key=lambda pair: str(pair[0]))))
    return {"given": in_order, "candidates": candidates, "chosen_by": chosen_by, "uploads": {}}


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_as_json(item) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else value
