"""Which handlers a notification runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from provision.agent.failure import did_you_mean
from provision.errors import InputError
from provision.playbook.model import Block, Node, Task, tasks_in
from provision.source.values import place_of

NamedHandler = tuple[Task, str | None]  # with its rendered name


def handlers_in(nodes: Sequence[Node]) -> list[Task]:
    """A list's handlers. Each `block:` is one group, and so is each run of tasks between blocks."""
    groups: list[list[Task]] = [[]]
    for node in _without_imports(nodes):
        if isinstance(node, Block):
            groups += [tasks_in((node,)), []]
        else:
            groups[-1].append(node)
    return [replace(task, handler_group=group[0].place) for group in groups for task in group]


def _without_imports(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        yield from _without_imports(node.body) if isinstance(node, Block) and not node.is_written else [node]


def handler_names(handler: Task, name: str | None) -> set[str]:
    in_role = [f"{role.path.name} : {name}" for role in handler.context.roles[:1]]  # without its collection
    return {*handler.listen, *([name, handler.titled(name), *in_role] if name else [])}


def notified_by(wanted: str, handlers: Sequence[NamedHandler]) -> list[Task]:
    """The handler of that name, and all that listen to it.

    Of several with one name, Ansible runs one: that of the last group, and within a group the first.
    """
    matching = [(handler, name) for handler, name in handlers if wanted in handler_names(handler, name)]
    ranks = {handler.handler_group: index for index, (handler, _) in enumerate(matching)}
    chosen: dict[object, Task] = {}
    for handler, name in sorted(matching, key=lambda pair: -ranks[pair[0].handler_group]):
        chosen.setdefault((name or handler) if wanted in handler.listen else None, handler)
    return list(chosen.values())


def no_such_handler(wanted: str, handlers: Sequence[NamedHandler], task: Task) -> InputError:
    known = {word for handler, name in handlers for word in handler_names(handler, name)}
    hint = did_you_mean(wanted, known) or "; add it under `handlers:`"
    return InputError(f"notify: there is no handler '{wanted}'{hint}", place_of(wanted, task.place))
