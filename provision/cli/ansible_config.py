"""`ansible.cfg` and the ANSIBLE_* variables, as far as they affect a run."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import Kind
from provision.errors import InputError, Place
from provision.source.files import read_text, shown

# Only one value of each is supported. Ignoring another would silently change the results.
_ONLY_SUPPORTED = {
    "hash_behaviour": ("replace", "merge with the combine filter"),
    "error_on_undefined_vars": ("true", "use the default filter"),
    "private_role_vars": ("false", "use include_role"),
}


def _find() -> Path | None:
    named = os.environ.get("ANSIBLE_CONFIG")
    candidates = [Path(named).expanduser(), Path(named).expanduser() / "ansible.cfg"] if named else []
    # In a world-writable folder, anyone could have planted the file.
    candidates += [] if os.stat(".").st_mode & 0o002 else [Path("ansible.cfg")]
    candidates += [Path(os.path.expanduser("~/.ansible.cfg")), Path("/etc/ansible/ansible.cfg")]
    return next((path for path in candidates if os.path.isfile(path)), None)


class AnsibleConfig:
    def __init__(self) -> None:
        self.path = _find()
        self._lines = read_text(self.path).split("\n") if self.path else []
        self._sections = self._parsed() if self.path else {}
        for name, (allowed, remedy) in _ONLY_SUPPORTED.items():
            value = (self.text(name) or allowed).lower()
            if {"yes": "true", "1": "true", "no": "false", "0": "false"}.get(value, value) != allowed:
                raise InputError(f"{name} = {value} is not supported; remove it, and {remedy}", self._origin(name))

    def _parsed(self) -> dict[str, dict[str, str]]:
        import configparser

        parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=(";",))
        try:
            parser.read_file(self._lines)
        except configparser.Error as error:
            line = getattr(error, "lineno", None) or getattr(error, "errors", [(0,)])[0][0]
            raise InputError("expected `[section]` or `name = value`", self._place(line)) from None
        return {name: dict(section) for name, section in parser.items()}

    @property
    def is_personal(self) -> bool:
        """Whether the file belongs to the user or the machine, and not to this project."""
        return str(self.path) in (os.path.expanduser("~/.ansible.cfg"), "/etc/ansible/ansible.cfg")

    def _place(self, line: int) -> Place:
        return Place(shown(self.path or Path()), line)

    def _origin(self, name: str) -> Place:
        if self.variable(name):
            return Place(f"ANSIBLE_{name.upper()}")
        return self._place(next((n for n, line in enumerate(self._lines, 1) if line.lstrip().startswith(name)), 0))

    def variable(self, name: str) -> str | None:
        return os.environ.get(f"ANSIBLE_{name.upper()}") or None

    def text(self, name: str, section: str = "defaults") -> str | None:
        value = self.variable(name) or self._sections.get(section, {}).get(name)
        return value.strip("\"'") if value else None

    def value(self, name: str, kind: Kind[Any], section: str = "defaults") -> Any:
        try:
            return None if (text := self.text(name, section)) is None else kind.parse(text)
        except BadArgument as error:
            raise InputError(f"{name}: {error.message}", self._origin(name)) from None

    def paths(self, name: str, separator: str = os.pathsep) -> list[Path]:
        """Those from the file are relative to it."""
        base = Path() if self.variable(name) or self.path is None else self.path.parent
        parts = (part.strip() for part in (self.text(name) or "").split(separator))
        return [base / os.path.expandvars(os.path.expanduser(part)) for part in parts if part]
