"""The variable `ansible_failed_task`, which a rescue sees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from provision.engine.host_state import TaskFailed
from provision.errors import InputError
from provision.playbook.argument_check import NotKnown
from provision.playbook.known_scope import KnownScope
from provision.playbook.model import Variables
from provision.source.values import plain

_OFF_BY_DEFAULT = ("any_errors_fatal", "become", "check_mode", "diff", "no_log")
_UNSET_BY_DEFAULT = (
    *("become_exe", "become_flags", "become_user", "delegate_facts", "delegate_to", "ignore_errors"),
    *("ignore_unreachable", "notify", "port", "remote_user", "run_once"),
)


def failed_task(failure: TaskFailed, layers: Sequence[Variables]) -> dict[str, Any]:
    """The task's keywords. A value stays as it was written if rendering it would fail, or run a lookup again."""
    task, context, scope = failure.task, failure.task.context, KnownScope(layers)

    def shown(value: Any) -> Any:
        try:
            return plain(scope.render(value))
        except (NotKnown, InputError):
            return plain(value)

    parts = [part for part in task.arguments if isinstance(part, dict) and not context.settings.get("no_log")]
    own_prefix = task.title.removesuffix(task.name or task.action)
    arguments = {str(name): shown(value) for part in parts for name, value in part.items() if name != "argument_spec"}
    if task.spec and task.spec.free_form in arguments and not isinstance(task.written.get(task.module), dict):
        arguments["_raw_params"] = arguments[task.spec.free_form]
    return {
        "name": failure.name.removeprefix(own_prefix) if task.name else "",
        "action": str(task.module or task.action),
        "args": arguments,
        "register": task.register,
        "tags": sorted(map(str, context.tags)),
        "when": plain(context.when),
        "changed_when": plain(task.changed_when),
        "failed_when": plain(task.failed_when),
        "until": plain(task.retry.until if task.retry else ()),
        "loop": task.loop and shown(task.loop.values),
        "loop_with": task.loop and plain(task.loop.lookup),
        **{name: shown(context.settings.get(name, False)) for name in _OFF_BY_DEFAULT},
        **{name: shown(context.settings.get(name)) for name in _UNSET_BY_DEFAULT},
    }
