"""Module help, read from the classes themselves."""

from __future__ import annotations

import inspect
import re
import textwrap
from dataclasses import dataclass
from typing import Any

from provision.agent.fields import Field
from provision.agent.module import Spec
from provision.playbook.catalog import find_module, module_names


@dataclass(frozen=True)
class ModuleHelp:
    name: str
    paragraphs: list[str]
    arguments: list[tuple[str, str, str]]  # name, type and default, help
    example: str

    @classmethod
    def of(cls, name: str, spec: type[Spec] | None = None) -> ModuleHelp:
        spec = spec or find_module(name)
        assert spec
        text, example, *_ = *re.split(r"(?m)^Examples?:\n", inspect.cleandoc(spec.__doc__ or "")), ""
        paragraphs = [" ".join(paragraph.split()) for paragraph in text.strip().split("\n\n")]
        arguments = [(field.name, _facts(field), field.help) for field in spec.fields.values()]
        return cls(name, paragraphs, arguments, textwrap.dedent(example).strip("\n"))

    @property
    def summary(self) -> str:
        return re.split(r"(?<=\.) ", self.paragraphs[0])[0]


def _facts(field: Field[Any]) -> str:
    facts = [", ".join(field.kind.choices) or field.kind.name]
    if field.required:
        facts.append("required")
    elif field.default not in (None, "", []):
        value = str(field.default).lower() if isinstance(field.default, bool) else str(field.default)
        facts.append(f"default {value if value.isprintable() else repr(value)[1:-1]}")
    return "; ".join([*facts, *([f"also {', '.join(field.aliases)}"] if field.aliases else [])])


def markdown() -> str:
    lines = [
        "# Modules",
        "",
        "Each task in a [playbook](playbooks.md) calls one module. This page lists the modules of provision, with",
        "an example and the arguments of each. `provision doc MODULE` shows the same text in your terminal. For a",
        "module that is not here, see [Ansible's modules](bridge.md). [The glossary](glossary.md) explains our terms.",
        "",
        'The column "Takes" gives the type or the choices of an argument, and its default. Any names after "also" are',
        "other names for that argument.",
        "",
        "`make docs` writes this page from the module classes, so don't edit it by hand.",
    ]
    for module in map(ModuleHelp.of, module_names()):
        lines += ["", f"## {module.name}", *(line for paragraph in module.paragraphs for line in ("", paragraph))]
        lines += ["", "```yaml", module.example, "```", "", "| Argument | Takes | Meaning |", "|---|---|---|"]
        for name, facts, text in module.arguments:
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{name}`", facts, text)) + " |")
    return "\n".join(lines) + "\n"
