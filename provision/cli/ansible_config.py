"""`ansible.cfg` and the ANSIBLE_* variables, as far as they affect a run."""

from __future__ import annotations

import os
import re
import warnings
from pathlib import Path
from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL
from provision.cli.ansible_settings import HONOURED, NAMES, REFUSED, VARS_PLUGINS
from provision.errors import InputError, Place
from provision.source.files import read_text, shown
from provision.source.yaml_reader import SourceWarning

READ = {
    **HONOURED,
    **VARS_PLUGINS,
    **{name: refusal.setting for table in REFUSED.values() for name, refusal in table.items()},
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
        self._found = {name: found for name in READ if (found := self._look_up(name))}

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

    def _look_up(self, name: str) -> tuple[str, str, str] | None:
        """The section, which is empty for a variable, the key or variable, and its text."""
        keys = (key.rpartition(".") for key in READ[name].keys.split())
        places = [(section or "defaults", key) for section, _, key in keys]
        places += [("", f"ANSIBLE_{variable}") for variable in READ[name].variables.split()]
        for section, key in reversed(places):
            text = (self._sections.get(section, {}) if section else os.environ).get(key, "")
            # Only quotes around the whole: `-o ProxyCommand="ssh gate"` ends with one.
            if text := re.sub(r"""(?s)^(["'])((?:(?!\1).)*)\1$""", r"\2", text):
                return section, key, text
        return None

    def is_from_variable(self, name: str) -> bool:
        return name in self._found and not self._found[name][0]

    def origin(self, name: str) -> Place:
        section, key, _ = self._found[name]
        if not section:
            return Place(key)
        start = next((n for n, line in enumerate(self._lines) if line.strip().startswith(f"[{section}]")), 0)
        lines = enumerate(self._lines[start:], start + 1)
        return self._place(next((n for n, line in lines if re.match(rf"(?i)\s*{key}\s*[=:]", line)), 0))

    def as_written(self, name: str) -> str:
        """A variable's value is left out, since it may be a key."""
        section, key, text = self._found[name]
        return f"{key} = {text}" if section else "this variable"

    def warn(self, name: str, message: str) -> None:
        warnings.warn(SourceWarning(f"{self.origin(name)}: {message}"), stacklevel=1)

    def value(self, name: str) -> Any:
        setting = READ[name]
        if name not in self._found:
            return setting.default
        _, key, text = self._found[name]
        if setting.kind is NAMES:
            return [word for part in text.strip("[]").split(",") if (word := part.strip().strip("\"'"))]
        try:
            return setting.kind.parse(text)
        except BadArgument as error:
            if setting.kind is not BOOL:
                raise InputError(f"{key}: {error.message}", self.origin(name)) from None
            self.warn(name, f"{key}: {error.message}; it counts as false, as in Ansible")
            return False

    def is_changed(self, name: str) -> bool:
        return bool(self.value(name) != READ[name].default)

    def changed_value(self, name: str) -> Any:
        return self.value(name) if self.is_changed(name) else None

    def located(self, name: str, text: str) -> Path:
        """A path from the file is relative to it."""
        base = Path() if self.is_from_variable(name) or self.path is None else self.path.parent
        return base / os.path.expandvars(os.path.expanduser(text.replace("{{CWD}}", os.getcwd())))

    def paths(self, name: str, separator: str = os.pathsep) -> list[Path]:
        parts = (part.strip() for part in (self.value(name) or "").split(separator))
        return [self.located(name, part) for part in parts if part]

    def path_of(self, name: str) -> Path | None:
        return next(iter(self.paths(name, "\0")), None)
