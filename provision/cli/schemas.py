"""JSON Schemas for editors, made from the classes and keyword tables that the readers use."""

from __future__ import annotations

from typing import Any

from provision.agent.fields import Field, Kind
from provision.agent.module import Spec
from provision.cli.reference import ModuleHelp
from provision.inventory import clusters, roster_export, users
from provision.playbook import keywords
from provision.playbook.activation import Activate
from provision.playbook.catalog import find_module, module_names
from provision.playbook.slurm import Slurm

Schema = dict[str, Any]

_DIALECT = "http://json-schema.org/draft-07/schema#"
_TASK_LISTS = ("pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always")


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _value(kind: Kind[Any]) -> Schema:
    if kind.choices:
        return {"anyOf": [{"enum": list(kind.choices)}, _ref("later")]}
    return _ref(kind.name) if kind.name in ("boolean", "integer") else {}


def _argument(field: Field[Any]) -> Schema:
    value = _value(field.kind)
    # Beside $ref, this dialect ignores a description.
    return {"description": field.help, **({"allOf": [value]} if "$ref" in value else value)}


def _closed(properties: Schema, *others: str) -> Schema:
    return {"type": ["object", *others], "properties": properties, "additionalProperties": False}


def _arguments(spec: type[Spec], *others: str) -> Schema:
    """None is required, as `args` and `module_defaults` may give it."""
    named = {name: _argument(field) for field in spec.fields.values() for name in (field.name, *field.aliases)}
    schema = _closed({**named, **{name: {} for name in spec.idle}}, "string", "null", *others)
    return {**schema, "additionalProperties": spec.open_ended}


def _keywords(names: frozenset[str]) -> Schema:
    known = {name: _value(kind) for name, kind in keywords.SETTINGS.items()}
    known |= {name: _ref("tasks") for name in _TASK_LISTS} | {name: _ref(name) for name in ("activate", "slurm")}
    known["loop_control"] = _closed({name: {} for name in sorted(keywords.LOOP_CONTROL)})
    return {name: known.get(name, {}) for name in sorted(names)}


def playbook() -> Schema:
    """Also for a role's files of tasks."""
    modules, calls = {}, {}
    for name in module_names():
        spec = find_module(name)
        assert spec
        free_form = ("boolean", "number") if spec.free_form else ()
        modules[f"module.{name}"] = {"description": ModuleHelp.of(name).summary, **_arguments(spec, *free_form)}
        calls[name] = calls[f"ansible.builtin.{name}"] = _ref(f"module.{name}")
    truths = ["yes", "no", "on", "off", "true", "false"]
    words = [spelling for word in truths for spelling in (word, word.title(), word.upper())]
    definitions = {
        "later": {"type": ["string", "null"], "pattern": r"\{[{%]"},
        "boolean": {"anyOf": [{"type": "boolean"}, {"enum": [*words, 0, 1]}, _ref("later")]},
        "integer": {"anyOf": [{"type": "integer"}, {"type": "string", "pattern": r"^-?\d+$"}, _ref("later")]},
        "activate": _arguments(Activate),
        "slurm": _arguments(Slurm, "boolean"),
        "play": _closed(_keywords(keywords.PLAY)),
        # Open, since any other key may be a module of the team's own.
        "task": {"type": "object", "properties": {**_keywords(keywords.TASK | keywords.BLOCK), **calls}},
        "tasks": {"type": ["array", "null"], "items": _ref("task")},
        **modules,
    }
    item = {"if": {"required": ["hosts"]}, "then": _ref("play"), "else": _ref("task")}
    about = {"$schema": _DIALECT, "title": "A provision playbook, or a file of tasks"}
    return {**about, "type": "array", "items": item, "definitions": definitions}


def inventory() -> Schema:
    def described(keys: dict[str, str]) -> Schema:
        return {key: {"description": text} for key, text in keys.items()}

    cluster, user = described(clusters.KEYS), described(users.KEYS)
    cluster["connection"]["anyOf"] = [{"enum": list(clusters.CONNECTIONS)}, {"type": "string", "pattern": r"\{\{"}]
    cluster["login_env"]["type"] = "boolean"
    cluster["slurm"] |= _closed({name: {"description": field.help} for name, field in Slurm.fields.items()}, "null")
    properties = {
        "clusters": {"type": ["object", "null"], "additionalProperties": _closed(cluster)},
        "users": {
            "description": "Users by name, the path of a CSV roster, or a roster with its columns.",
            "type": ["object", "string", "null"],
            "if": {"required": ["roster"], "properties": {"roster": {"type": "string"}}},
            "then": {**_closed(described(roster_export.KEYS), "string", "null"), "required": ["accounts"]},
            "else": {"additionalProperties": {**_closed(user), "required": ["accounts"]}},
        },
    }
    return {"$schema": _DIALECT, "title": "A provision inventory of clusters and users", **_closed(properties)}


SCHEMAS = {"playbook": playbook, "inventory": inventory}
