"""Matches a folder's entries against the patterns of `exclude`, at next to no cost for those that don't match."""

import fnmatch
import re
from typing import Any, Callable, Iterable, List, Sequence, Set

from provision.agent.tools.walk.folders import Folder, Opener


def has_wildcard(pattern: str) -> bool:
    return bool(re.search(r"[*?[]", pattern))


class Exclusions:
    def __init__(self, patterns: Sequence[str], opener: Opener, ignore_case: bool = False) -> None:
        def matcher(chosen: Iterable[str]) -> Callable[[str], Any]:
            return re.compile("|".join(map(fnmatch.translate, chosen)) or "(?!)", re.IGNORECASE * ignore_case).match

        self._opener = opener
        self._by_name = matcher(pattern for pattern in patterns if "/" not in pattern)
        self._by_path = matcher(pattern for pattern in patterns if "/" in pattern)
        # In a path, a wildcard also matches slashes, so only a literal last part tells the name.
        parts = [pattern.rpartition("/") for pattern in patterns]
        names = ["*" if slash and has_wildcard(last) else last for _, slash, last in parts]
        self._literal = None if ignore_case or any(map(has_wildcard, names)) else frozenset(names)
        self._might_match = matcher(names)

    def among(self, folder: Folder, names: List[str]) -> Set[str]:
        likely = filter(self._might_match, names) if self._literal is None else self._literal.intersection(names)
        return {name for name in likely if name != "." and self._matches(folder, name)}

    def _matches(self, folder: Folder, name: str) -> bool:
        path = folder.path_of(name)
        return bool(
            self._by_name(name) or self._by_path(path) or self._by_path(self._opener.full_path(folder.root, path))
        )
