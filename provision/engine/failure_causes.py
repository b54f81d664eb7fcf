"""Finds the user's variables behind the failure of a shipped task, whose own file the user never wrote.

The best evidence wins: the message names the variable, or quotes its value, or the task reads only a few.
Nothing here waits for a target or runs a lookup, and no value is ever reported, since it may be a secret.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from provision.engine.events import Causes, ItemResult
from provision.engine.host_state import HostPlayState
from provision.errors import InputError, Place
from provision.playbook.argument_check import NotKnown
from provision.playbook.known_scope import KnownScope
from provision.playbook.model import Task, Variables
from provision.playbook.project_files import is_shipped
from provision.playbook.roles import read_meta, role_names, shipped_roles
from provision.source.values import LoginText, Text
from provision.templating.base_scope import RunContext
from provision.templating.markers import templates_in
from provision.templating.scope import Scope

_MAX_NAMED = 3
_NAME = re.compile(r"(?<![\w./$-])[A-Za-z_]\w*(?![\w/])")
_UNDEFINED = re.compile(r"'(\w+)' is undefined")


def failure_causes(task: Task, items: Sequence[ItemResult], host_state: HostPlayState) -> Causes:
    is_role_check = task.is_silent and is_shipped(task.context.roles[0].path)
    if not (task.place.is_shipped or is_role_check):
        return Causes()
    failed = [item for item in items if item.reply.result.get("failed")]
    if any("censored" in item.reply.result for item in failed):
        return Causes(True)  # without the message, any variable would be a guess
    message = "\n".join(str(item.reply.result.get("msg", "")) for item in failed)
    labels = "\n".join(item.label for item in failed if item.label)
    layers = host_state.variables.layers(task.context, as_target=host_state.name)  # without unfinished tasks
    variables = _Variables(layers, host_state.variables.memory.assigned, host_state.variables.known_login_env)
    if variables.are_located_in(message):
        return Causes(True)
    if undefined := _UNDEFINED.search(message):
        return Causes(True, remedy=_how_to_set(undefined.group(1)))
    # A single word, such as `backups`, may be plain English.
    named = [name for name in dict.fromkeys(_NAME.findall(message)) if "_" in name and name in variables.written]
    levels = variables.levels([*named, *_names_in([*task.arguments, task.loop and task.loop.values])])
    read = [name for level in levels for name in level]
    nearest = next(filter(None, map(variables.placed, levels)), [])
    found = variables.placed(named) or variables.quoted(variables.own, read, f"{labels}\n{message}")
    if found := found or (nearest if len(nearest) <= _MAX_NAMED else []):
        return Causes(True, found[:_MAX_NAMED])
    defaults = variables.quoted([name for name in read if variables.is_default(name)], read, message)
    return Causes(True, defaults=[name for name, _ in defaults if name not in named][:_MAX_NAMED])


def _how_to_set(name: str) -> str:
    """Nothing for one of our own variables, which is undefined only if an earlier task was left out."""
    if name.startswith("ansible_"):
        return f"{name} is a fact that was not gathered; write `gather_facts: true` in your play"
    for role in role_names([shipped_roles()]):
        if any(name in entry.options for entry in read_meta(shipped_roles() / role).entry_points.values()):
            return f"{name} is not set; set it in your inventory (`provision doc {role}` describes it)"
    return ""


def _names_in(value: Any) -> list[str]:
    tags = (tag for text in templates_in(value) for tag in re.findall(r"\{[{%].*?[%}]\}", text, re.DOTALL))
    return [name for tag in tags for name in _NAME.findall(tag)]


def _quotes(message: str, text: str) -> bool:
    """As a whole word, or as the start of a path. A message has the home's real path in place of `~`."""
    start, rest = (r"(?:~|/\S*)", text[1:]) if text.startswith("~/") else ("", text)
    return re.search(rf"(?<![\w./-]){start}{re.escape(rest)}(?![\w-]|\.\w)", message) is not None


def _key_evidence(value: Any, part: Any, message: str) -> int:
    """1 if the message also has the key that holds this part, -1 if it lacks that key, and 0 if there is none."""
    mappings = (one for one in _parts(value) if isinstance(one, dict))
    keys = [str(key) for mapping in mappings for key, item in mapping.items() if item is part]
    if not keys:
        return 0
    return 1 if any(_quotes(message, key) or _quotes(message, f"~/{key}") for key in keys) else -1


def _parts(value: Any) -> Iterator[Any]:
    """The value and all that it holds, keys included."""
    yield value
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _parts(item)


def _place(value: Any) -> Place | None:
    places = (getattr(part, "place", None) for part in _parts(value))
    return next((place for place in places if isinstance(place, Place)), None)


class _LoginContext(RunContext):
    def __init__(self, environment: Mapping[str, str] | None) -> None:
        self._environment = environment

    def login_env(self) -> Mapping[str, str] | None:
        return self._environment


class _ScopeWithLogin(KnownScope):
    def _render_text(self, text: Text) -> Any:
        return Scope._render_text(self, text) if isinstance(text, LoginText) else super()._render_text(text)


class _Variables:
    """The variables that were written in some file, as against facts and results."""

    def __init__(self, layers: Sequence[Variables], results: Variables, login_env: Mapping[str, str] | None) -> None:
        magic, *others = layers
        magic = {name: value for name, value in magic.items() if name != "hostvars"}  # reading it waits for the target
        self._scope = _ScopeWithLogin([magic, *others], run_context=_LoginContext(login_env))
        names = (name for layer in others for name in layer if isinstance(name, str) and name in self._scope)
        values = {str(name): self._scope.written(name) for name in names}
        self._places = {
            name: place for name, value in values.items() if name not in results and (place := _place(value))
        }
        self.written = {name: values[name] for name in self._places}
        self.own = [name for name, place in self._places.items() if not place.is_shipped]

    def is_default(self, name: str) -> bool:
        return self._places[name].is_shipped and Path(self._places[name].file).parent.name == "defaults"

    def are_located_in(self, message: str) -> bool:
        """Whether the message begins with one of the user's files already."""
        files = tuple({f"{self._places[name].file}:" for name in self.own})
        return any(line.startswith(files) for line in message.split("\n"))

    def placed(self, names: Iterable[str]) -> list[tuple[str, Place]]:
        return [(name, self._places[name]) for name in names if name in self.own]

    def levels(self, names: Iterable[str]) -> list[list[str]]:
        """These variables, then those that our own values of them read, and so on."""
        levels, seen = list[list[str]](), set[str]()
        while level := [name for name in dict.fromkeys(names) if name in self.written and name not in seen]:
            levels.append(level)
            seen.update(level)
            names = _names_in([self.written[name] for name in level if name not in self.own])
        return levels

    def quoted(self, names: Iterable[str], read: Sequence[str], message: str) -> list[tuple[str, Place]]:
        """Those of which the message quotes a part. If the task isn't seen to read one, only a path is evidence.

        Several variables may hold the same text. The message is then about the one whose key it has too.
        """
        matches = [
            (text, name, place, (name in read, _key_evidence(self.written[name], part, message)))
            for name in names
            for part, text, place in self._texts(name)
            if (name in read or "/" in text) and _quotes(message, text)
        ]
        found: dict[str, Place] = {}
        for text, name, place, rank in matches:
            if not any(its_rank > rank if other == text else text in other for other, _, _, its_rank in matches):
                found.setdefault(name, place)
        return [(name, place) for name, place in found.items() if name in read] or list(found.items())

    def _texts(self, name: str) -> Iterator[tuple[Any, str, Place]]:
        for part in _parts(self.written[name]):
            if not isinstance(part, dict | list) and (place := _place(part)):
                with contextlib.suppress(NotKnown, InputError):
                    if len(text := str(self._scope.render(part)).strip()) > 1:
                        yield part, text, place
