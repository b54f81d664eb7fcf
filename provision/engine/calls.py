"""Turns a task and a scope into one call: an operation for an agent, or an action run here."""

from __future__ import annotations

import datetime
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import TEXT, Controller
from provision.agent.module import Module
from provision.agent.protocol import Operation, Reply
from provision.engine.activation import activations_of
from provision.engine.options import Options
from provision.engine.routes import setting, variable
from provision.errors import InputError, Place
from provision.playbook.action import Action, Host
from provision.playbook.arguments import located, parse_arguments
from provision.playbook.catalog import module_defaults
from provision.playbook.model import Task
from provision.source import vault
from provision.source.project import current_project
from provision.source.values import place_of
from provision.templating.markers import OMIT
from provision.templating.scope import Scope
from provision.transport.session import OfferedFiles


class _ControllerFiles(Controller):
    def __init__(self, task: Task, scope: Scope, offers: OfferedFiles, options: Options, is_here: bool) -> None:
        self._keywords, self._scope, self._offers, self._options = task.context.settings, scope, offers, options
        self._task, self.is_here = task, is_here

    def find(self, name: str, folder: str) -> str:
        if name.startswith(("/", "~")):
            self._scope.flush()  # outside the project, we may share a filesystem with the target
        return str(self._scope.find(name, folder))

    def render_file(self, path: str, options: Mapping[str, Any]) -> str:
        return self._scope.render_file(Path(path), options)

    def decrypted(self, path: str) -> bytes | None:
        with open(path, "rb") as file:
            start = file.read(len(vault.HEADER))
            return vault.decrypt_if_vault(start + file.read(), Place(path)) if start == vault.HEADER else None

    def offer(self, path: str) -> int:
        return self._offers.add(path)

    def offer_data(self, data: bytes) -> int:
        return self._offers.add(data)

    def variable(self, name: str) -> Any:
        scope = self._scope
        if delegate := self.delegate():
            hostvars = scope.written("hostvars")
            its_own = hostvars.get(delegate, {})
            if name in its_own or name in hostvars[self.target()]:
                return its_own.value(name) if name in its_own else None
        return scope.render(scope.written(name, None))

    def defaults_for(self, module: str) -> dict[str, Any]:
        given = self._scope.render(module_defaults(module, self._task.context)) or {}
        if not isinstance(given, dict):
            raise BadArgument(f"the module_defaults of {module} are {given!r:.60}, not a mapping")
        return {name: value for name, value in given.items() if value is not OMIT}

    def accept(self, path: str) -> int:
        return self._offers.accept(path, setting(self._keywords, "check_mode", self._scope, self._options.check))

    def project_path(self, name: str) -> str:
        return os.path.join(self._scope.value("playbook_dir"), os.path.expanduser(name))

    def target(self) -> str:
        return str(self._scope.value("inventory_hostname"))

    def delegate(self) -> str | None:
        return str(setting(self._keywords, "delegate_to", self._scope) or "") or None

    def build_job(self, playbook: str, variables: Mapping[str, Any]) -> dict[str, Any]:
        if self._options.build_job is None:
            return super().build_job(playbook, variables)
        return self._options.build_job(self._task, self._scope, playbook, variables)


def operation_of(
    task: Task, module: type[Module], scope: Scope, offers: OfferedFiles, options: Options, is_here: bool
) -> Operation:
    parsed, keywords = parse_arguments(_with_default_shell(task, module, scope), scope), task.context.settings
    limit, is_detached = setting(keywords, "async", scope, 0), setting(keywords, "poll", scope) == 0
    activations, environment = activations_of(task, scope, _environment)
    operation = Operation(
        module=module.import_path(),
        arguments={},
        check=setting(keywords, "check_mode", scope, options.check),
        diff=setting(keywords, "diff", scope, options.diff),
        is_alone="check_mode" in task.written,
        harmless=task.changed_when == (False,),
        environment=environment,
        activations=activations,
        umask=setting(keywords, "umask", scope),
        timeout=min(filter(None, [setting(keywords, "timeout", scope), 0 if is_detached else limit]), default=0),
        background=limit if is_detached else 0,
    )
    # Last, since rendering may send the batch, which closes the files that were opened for `fetch`.
    try:
        arguments = module.prepare(parsed, _ControllerFiles(task, scope, offers, options, is_here))
    except BadArgument as error:
        raise located(error, task) from None
    return operation._replace(arguments=_sendable(arguments))


def _with_default_shell(task: Task, module: type[Module], scope: Scope) -> Task:
    if module.__module__ != "provision.agent.modules.shell":
        return task
    shell = variable(scope, TEXT, "ansible_shell_executable", default=current_project().run_settings.shell)
    return replace(task, arguments=({"executable": shell}, *task.arguments)) if shell else task


def _sendable(value: Any) -> Any:
    if isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {key: _sendable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_sendable(item) for item in value]
    return str(value) if isinstance(value, datetime.date | datetime.time | datetime.timedelta) else value


def _environment(task: Task, scope: Scope) -> dict[str, str] | None:
    merged: dict[str, str] = {}
    for written in task.context.environment:
        # A play's environment often uses facts, which its first task has yet to gather.
        variables = _as_far_as_known(written, scope) if task.implied else scope.render(written)
        if variables is OMIT or variables is None:
            continue
        place = place_of(written, task.place)
        if not isinstance(variables, dict):
            raise InputError(f"environment: expected a mapping, got {variables!r:.60}", place)
        for name, value in variables.items():
            if not str(name) or "=" in str(name) or "\0" in f"{name}{value}":
                raise InputError(f"environment: {name!r} can't be set; check its name and value", place)
            merged[str(name)] = "" if value is None else str(value)
    return merged or None


def _as_far_as_known(written: Any, scope: Scope) -> Any:
    if isinstance(written, dict):
        known = ((name, _as_far_as_known(value, scope)) for name, value in written.items())
        return {name: value for name, value in known if value is not OMIT}
    try:
        return scope.render(written)
    except InputError:
        return OMIT


def run_action(task: Task, spec: type[Action], scope: Scope, host: Host) -> tuple[Reply, bool, bool]:
    """Its reply, whether that should be shown, and whether the variables that it sets are facts too."""
    action = spec(parse_arguments(task, scope), host)
    try:
        reply = Reply({"changed": False, "failed": False, **action.run(scope)})
        return reply, action.always_shown(), bool(action.values.get("cacheable"))
    except Failure as error:
        return Reply.failure(error.message, **error.fields), False, False
    except OSError as error:
        return Reply.failure(f"{error.filename}: {os.strerror(error.errno or 0)} on the controller"), False, False
