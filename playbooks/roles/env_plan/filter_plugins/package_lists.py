"""Finds the files on the controller that an env is built from."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from provision.agent.failure import Failure
from provision.agent.tools.conda.env_files import read_description
from provision.agent.tools.pip.requirements import decoded, included_files
from provision.errors import Place
from provision.source.vault import decrypt_if_vault


def package_lists(requirements: list[str], conda_file: str) -> dict[str, Any]:
    """Names these files, and those that they include, within one folder.

    They keep their relative paths, so that files with the same name don't clash and `-r ../base.txt` works.
    """
    sources = {os.path.abspath(path): path for path in [*requirements, conda_file] if path}
    places, given = list(sources), len(sources)
    for place in places:  # which grows
        source = sources[place]
        for name in _named_in(source, source == conda_file):
            inner, path = os.path.normpath(f"{place}/../{name}"), os.path.join(os.path.dirname(source), name)
            if not os.path.isfile(path):
                raise ValueError(f"{source} includes {name}, but there is no file {inner} on the controller")
            if inner not in sources:
                places.append(inner)
                sources[inner] = path
    top = os.path.commonpath(map(os.path.dirname, places)) if places else ""
    return {
        "files": {os.path.relpath(place, top): source for place, source in sources.items()},
        "requirements": [os.path.relpath(path, top) for path in requirements],
        "conda": conda_file and os.path.relpath(conda_file, top),
        "included": [sources[place] for place in places[given:]],
        "share_a_name": len({*map(os.path.basename, places[:given])}) < given,
    }


def _named_in(path: str, is_for_conda: bool) -> list[str]:
    """Not a URL, an absolute path or one with a variable: the target resolves those."""
    if not os.path.isfile(path):
        raise ValueError(f"there is no file {path} on the controller")
    data = decrypt_if_vault(Path(path).read_bytes(), Place(path))
    try:
        text = "\n".join(read_description(path, data).pip) if is_for_conda else decoded(data)
    except Failure as failure:
        raise ValueError(failure.message) from None
    return [name for name in included_files(text) if not (os.path.isabs(name) or "://" in name or "${" in name)]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"package_lists": package_lists}
