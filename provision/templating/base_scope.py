"""The part of a scope that filters and lookups use. `Scope` adds the rendering, which calls them."""

from __future__ import annotations

import datetime
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from provision.errors import TemplateError
from provision.source.files import shown
from provision.source.project import current_project
from provision.templating.markers import OMIT


class RunContext:
    """What a template may need from the run. These defaults suit a scope with no target behind it."""

    def flush(self) -> None:
        """Wait for unfinished tasks. Called before anything that could see their effects."""

    def note_outside_read(self) -> None:
        """For what the project doesn't hold, and no task can change."""

    def login_env(self) -> Mapping[str, str] | None:
        """The target's login variables, or None if there is no target to ask."""
        return None

    def connection(self) -> Mapping[str, Any]:
        """`ansible_host` and the like as they are in effect, for where no variable sets them."""
        return {}


class BaseScope(Mapping[str, Any]):
    def __init__(
        self,
        layers: Sequence[Mapping[str, Any]],
        search_path: Sequence[Path] = (),
        run_context: RunContext | None = None,
    ) -> None:
        self._layers = layers
        self.search_path = search_path  # where tasks' files are looked for: roles first, the playbook's folder last
        self._run_context = run_context or RunContext()
        self._rendering: list[int] = []

    def flush(self) -> None:
        self._run_context.flush()

    def note_outside_read(self) -> None:
        self._run_context.note_outside_read()

    def written(self, name: str, default: Any = None) -> Any:
        """A variable's value before rendering."""
        for layer in self._layers:
            if name in layer:
                return layer[name]
        return default

    def __contains__(self, name: object) -> bool:
        for layer in self._layers:  # noqa: SIM110 (any() takes twice as long, and each task asks often)
            if name in layer:
                return True
        return False

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for layer in reversed(self._layers) for name in layer))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(to_plain_data(self))

    def candidates(self, name: str, folder: str) -> list[Path]:
        """Where a task's file may be, in order. `folder` is such as "files" or "templates"."""
        if not isinstance(name, str):
            raise TemplateError(f"expected the name of a file, got {name!r:.60}")
        path = Path(name).expanduser() if name == "~" or name.startswith("~/") else Path(name)
        bases = [base / inner for base in self.search_path or [Path.cwd()] for inner in (folder, "")]
        if path.is_absolute():
            return [path]
        if folder != "templates":
            return list(dict.fromkeys(base / path for base in bases))
        project = current_project()
        found = (base / path for base in [*bases, *project.shared_templates])
        return list(dict.fromkeys(project.replaced_templates.get(file, file) for file in found))

    def find(self, name: str, folder: str) -> Path:
        candidates = self.candidates(name, folder)
        found = next((path for path in candidates if path.exists()), None)
        if found is None:
            looked = ", ".join(map(shown, candidates))
            raise TemplateError(
                f"Could not find or access '{name}' on the controller (looked for {looked})",
                getattr(name, "place", None),
            )
        return found

    @abstractmethod
    def overlaid(self, variables: Mapping[str, Any]) -> BaseScope: ...

    @abstractmethod
    def render_file(self, path: Path, options: Mapping[str, Any] | None = None) -> str: ...


def to_plain_data(value: Any) -> Any:
    if value is None or value is OMIT or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, BaseScope):
        items = ((name, value[name]) for name in value if name != "hostvars")
        return {name: to_plain_data(item) for name, item in items if not isinstance(item, jinja2.Undefined)}
    if isinstance(value, Mapping):
        return {key: to_plain_data(item) for key, item in value.items() if item is not OMIT}
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if hasattr(value, "__iter__"):
        return [to_plain_data(item) for item in value if item is not OMIT]
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return value
    if callable(value):
        name = getattr(value, "__name__", "it")
        raise TypeError(f"'{name}' is a function; call it with (), or write ['{name}'] for a key of that name")
    return str(value)
