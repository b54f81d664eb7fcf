"""Files on the controller, looked for in the role and then beside the playbook."""

from __future__ import annotations

import glob
import grp
import os
import pwd
import re
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2

from provision.errors import Place
from provision.source.files import MAX_FILE_BYTES, shown
from provision.source.vault import decrypt_if_vault
from provision.templating.base_scope import BaseScope
from provision.templating.lookups.options import is_on, known_options

_STATES = {stat.S_IFLNK: "link", stat.S_IFDIR: "directory", stat.S_IFREG: "file"}


def file(scope: BaseScope, terms: list[Any], *, lstrip: bool = False, rstrip: bool = True) -> Iterator[str]:
    scope.flush()
    for term in terms:
        with open(scope.find(term, "files"), "rb") as opened:
            data = decrypt_if_vault(opened.read(MAX_FILE_BYTES + 1), Place(str(term)))
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"{term} is larger than the limit of {MAX_FILE_BYTES >> 20} MB; use the copy module")
        text = data.decode("utf-8", "surrogateescape")
        text = text.lstrip() if is_on(lstrip) else text
        yield text.rstrip() if is_on(rstrip) else text


def unvault(scope: BaseScope, terms: list[Any]) -> Iterator[str]:
    return file(scope, terms, rstrip=False)


def template(
    scope: BaseScope,
    terms: list[Any],
    *,
    template_vars: Mapping[str, Any] | None = None,
    trim_blocks: bool = True,
    variable_start_string: str | None = None,
    variable_end_string: str | None = None,
    comment_start_string: str | None = None,
    comment_end_string: str | None = None,
    convert_data: bool | None = None,
    jinja2_native: bool | None = None,
) -> list[str]:
    """The result is always text, so convert_data and jinja2_native change nothing."""
    scope.flush()
    options: dict[str, Any] = {
        "trim_blocks": is_on(trim_blocks),
        "variable_start_string": variable_start_string,
        "variable_end_string": variable_end_string,
        "comment_start_string": comment_start_string,
        "comment_end_string": comment_end_string,
    }
    if not isinstance(template_vars or {}, Mapping):
        raise TypeError(f"template_vars is a mapping, not {template_vars!r:.60}")
    inner = scope.overlaid(template_vars or {})
    return [inner.render_file(scope.find(term, "templates"), {**options, "src": term}) for term in terms]


def fileglob(scope: BaseScope, terms: list[Any]) -> Iterator[str]:
    scope.flush()
    for term in terms:
        folder, pattern = os.path.split(term)
        for base in scope.candidates(folder or ".", "files"):
            # Only the term is a pattern; the playbook's own path may hold brackets.
            start = base if os.path.isabs(folder) else glob.escape(_as_spelt(base, folder))
            if found := sorted(filter(os.path.isfile, glob.glob(os.path.join(start, pattern)))):
                yield from found
                break


def _as_spelt(found: Path, folder: str) -> str:
    """Ansible keeps the `./` of a folder, and a link that is made to a file in it shows that."""
    plain = str(Path(folder))
    if not folder.startswith(".") or not (plain == "." or str(found).endswith(f"/{plain}")):
        return str(found)
    return os.path.join(found if plain == "." else str(found).removesuffix(plain), folder)


def first_found(
    scope: BaseScope, terms: list[Any], *, files: Any = (), paths: Any = (), skip: bool = False, subfolder: str = ""
) -> list[str]:
    """`subfolder` is where the looping task keeps its files, such as "templates"; without it, any will do."""
    scope.flush()
    names: list[str] = []
    for term in _defined(terms) or [{}]:
        if isinstance(term, bool):
            raise TypeError(f"it takes names, or mappings with files and paths, not {term!r:.60}")
        search: Mapping[str, Any] = term if isinstance(term, Mapping) else {"files": term}
        search = known_options(search, ("files", "paths", "skip"), "first_found")
        skip = search.get("skip", skip)
        folders = _split(search.get("paths", paths), "[,:;]") or [""]
        listed = _split(search.get("files", files), "[,;]")
        names += [os.path.join(folder, name) for folder in folders for name in listed]
    for inners in [[subfolder]] if subfolder else [[""], ["files", "templates", "vars"]]:
        candidates = (path for name in names for inner in inners for path in scope.candidates(name, inner))
        if found := next((path for path in candidates if path.exists()), None):
            return [str(found)]
    if is_on(skip):
        return []
    raise ValueError(f"none of these is on the controller: {', '.join(names)}; add one, or set skip=true")


def _defined(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [item for inner in value for item in _defined(inner)]
    return [] if value is None or isinstance(value, jinja2.Undefined) else [value]


def _split(value: Any, separators: str) -> list[str]:
    return [part.strip() for item in _defined(value) for part in re.split(separators, str(item)) if part.strip()]


def filetree(scope: BaseScope, terms: list[Any]) -> list[dict[str, Any]]:
    """Every entry below each folder, parents first. Where two folders have the same path, the first wins."""
    scope.flush()
    entries: dict[str, dict[str, Any]] = {}
    for term in terms:
        root = next((path for path in scope.candidates(term, "files") if path.is_dir()), None)
        for folder, folders, names in os.walk(root, onerror=_unreadable) if root else ():
            folders.sort()
            for path in (Path(folder, name) for name in [*folders, *sorted(names)]):
                relative = os.path.relpath(path, root)
                if relative not in entries:
                    entries[relative] = {"root": str(root), "path": relative, **_describe(path)}
    return list(entries.values())


def _unreadable(error: OSError) -> None:
    raise error


def _describe(path: Path) -> dict[str, Any]:
    status = path.lstat()
    state = _STATES.get(stat.S_IFMT(status.st_mode))
    if state is None:
        raise ValueError(f"{shown(path)} is not a file, folder or link; move it out of the tree")
    source = {} if state == "directory" else {"src": os.readlink(path) if state == "link" else str(path)}
    return {
        "state": state,
        **source,
        "uid": status.st_uid,
        "gid": status.st_gid,
        "owner": _name(pwd.getpwuid, status.st_uid),
        "group": _name(grp.getgrgid, status.st_gid),
        "mode": f"0{stat.S_IMODE(status.st_mode):03o}",
        "size": status.st_size,
        "mtime": status.st_mtime,
        "ctime": status.st_ctime,
    }


def _name(database: Any, number: int) -> Any:
    try:
        return database(number)[0]
    except KeyError:
        return number


PROVIDES = {
    "unvault": unvault,
    "file": file,
    "fileglob": fileglob,
    "filetree": filetree,
    "first_found": first_found,
    "template": template,
}
