"""The project's own folders, as against the shipped ones."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from provision.playbook.files import shipped
from provision.source.project import current_project

_WITH_TEMPLATES = ("roles", "tasks", "handlers", "templates", "vars", "group_vars", "host_vars", "inventory")
_MAX_READ_BYTES = 1024 * 1024


def is_shipped(path: Path) -> bool:
    return f"{os.path.abspath(path)}/".startswith(f"{shipped('playbooks')}/")


def project_folders(playbook_dirs: Iterable[Path] = ()) -> list[Path]:
    """Where the project keeps `roles/` and `templates/`. In our own checkout, `playbooks/` is not one of them."""
    root = current_project().root.absolute()
    return [folder for folder in dict.fromkeys([*playbook_dirs, root, root / "playbooks"]) if not is_shipped(folder)]


def used_words(words: Collection[str], folders: Collection[Path], more: Iterable[Path] = ()) -> set[str]:
    """Those that the project's files use, as against define. It reads them all, so ask only when it matters."""
    pattern = re.compile(rf"(?<![\w.-])({'|'.join(map(re.escape, words))})(?![\w-]|[\"']?\s*(?::\s|=[^=]))")
    files = [file for folder in folders for file in folder.glob("*.y*ml")]
    files += [file for folder in folders for name in _WITH_TEMPLATES for file in _files_under(folder / name)]
    files += [file for path in more if not is_shipped(path) for file in _files_under(path)]
    found: set[str] = set()
    for file in dict.fromkeys(files):
        with contextlib.suppress(OSError), open(file, encoding="utf-8", errors="replace") as opened:
            # A comment uses nothing, unless it is part of a template.
            found.update(pattern.findall(re.sub(r"(?m)(^|\s)#[^{}\n]*$", "", opened.read(_MAX_READ_BYTES))))
    return found


def _files_under(path: Path) -> Iterator[Path]:
    if os.path.isfile(path):
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name != "files" and not name.startswith(".")]
        files = (Path(parent, name) for name in names if name != "argument_specs.yml")
        yield from filter(os.path.isfile, files)
