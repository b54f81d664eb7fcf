import codecs
import fnmatch
import os
import re
import time
from typing import Any, Iterator, List, Mapping, Optional, Tuple

from provision.agent import steps
from provision.agent.failure import BadArgument, Failure, explain
from provision.agent.fields import BOOL, INT, MODE, TEXT, Choice, Kind, ListOf, default, optional, required
from provision.agent.filesystem import DIRECTORY, FILE, Entry
from provision.agent.module import UNKNOWN, Module
from provision.agent.modules._shared.patterns import ENCODING, PATTERN
from provision.agent.modules.stat import ALGORITHMS, PATH_OR_EMPTY, fields_of
from provision.agent.protocol import Result
from provision.agent.steps import Sleep, Steps
from provision.agent.view import View


class _Amount(Kind[int]):
    name = "text"

    def __init__(self, **units: int) -> None:
        self._units = {"": 1, **units}

    def parse(self, value: Any) -> int:
        match = re.fullmatch(r"(-?\d+)([a-z]?)", str(value).lower())
        if not match or match.group(2) not in self._units:
            raise BadArgument(
                f"expected a whole number and optionally one of {' '.join(self._units).strip()}; got {value!r}"
            )
        return int(match.group(1)) * self._units[match.group(2)]


def _reaches(found: float, bound: Optional[int]) -> bool:
    return bound is None or (found >= bound if bound >= 0 else found <= -bound)


class Find(Module):
    """List what is in folders. The result's `files` has each match's `path` and the fields that `stat` gives.

    Example:
        - find: {paths: ~/logs, patterns: "slurm-*.out", age: 4w, recurse: true}
          register: old_logs
    """

    paths = required(ListOf(PATH_OR_EMPTY, commas=True), "The folders.", aliases=("name", "path"))
    patterns = default(ListOf(TEXT, commas=True), [], "Globs, one of which the name must match.", aliases=("pattern",))
    excludes = default(ListOf(TEXT, commas=True), [], "Globs that the name must not match.", aliases=("exclude",))
    use_regex = default(BOOL, False, "The patterns are regular expressions, matched from the name's start.")
    file_type = default(Choice("any", "directory", "file", "link"), "file", "What to list.")
    hidden = default(BOOL, False, "Also list names that start with a dot.")
    recurse = default(BOOL, False, "Go into folders, hidden ones too.")
    depth = optional(INT, "With `recurse`, how many levels to list.")
    follow = default(BOOL, False, "Go into folders that links point to.")
    age = optional(
        _Amount(s=1, m=60, h=3600, d=86400, w=604800),
        "Only entries at least this old, such as 2d. With a minus sign, at most this old.",
    )
    age_stamp = default(Choice("atime", "ctime", "mtime"), "mtime", "The timestamp that `age` uses.")
    size = optional(
        _Amount(b=1, k=2**10, m=2**20, g=2**30, t=2**40),
        "Only files of at least this size. With a minus sign, at most this size.",
    )
    mode = optional(MODE, "Only entries with these permissions.")
    exact_mode = default(BOOL, True, "With false, any one of those permissions is enough.")
    contains = optional(PATTERN, "Only files with a line that starts with a match.")
    read_whole_file = default(BOOL, False, "Look for `contains` anywhere, also across lines.")
    encoding = default(ENCODING, "utf-8", "The encoding of the files that `contains` reads.")
    limit = optional(INT, "Stop after this many matches.")
    get_checksum = default(BOOL, False, "Give each file's `checksum`.")
    checksum_algorithm = default(ALGORITHMS, "sha1", "The checksum's algorithm.", aliases=("checksum", "checksum_algo"))

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if isinstance(arguments.get("limit"), int) and arguments["limit"] < 1:
            raise BadArgument("limit: expected at least 1; leave it out for no limit", "limit")
        for name in ("patterns", "excludes") if arguments["use_regex"] is True else ():
            for pattern in [] if arguments[name] is UNKNOWN else arguments[name]:
                PATTERN.parse(pattern)

    def run(self, view: View) -> Steps:
        files: List[Result] = []
        self._skipped: Result = {}
        examined, now = 0, time.time()
        for folder, entries in self._listings(view):
            yield Sleep(0, folder)
            for name, entry in entries:
                examined += 1
                path = os.path.join(folder, name)
                try:
                    files += self._matched(view, path, entry, now)
                except (OSError, Failure) as error:
                    self._skipped[path] = explain(error) if isinstance(error, OSError) else str(error)
                if len(files) == self.limit:
                    break
            if len(files) == self.limit:
                break
        for path, reason in list(self._skipped.items())[:20]:
            yield steps.Notice(f"skipped {path}: {reason}")
        message = "Not all paths examined, check warnings for details" if self._skipped else "All paths examined"
        message = "Limit of matches reached" if len(files) == self.limit else message
        counts = {"matched": len(files), "examined": examined}
        return {"files": files, **counts, "skipped_paths": self._skipped, "msg": message}

    def _listings(self, view: View) -> Iterator[Tuple[str, List[Tuple[str, Entry]]]]:
        pending: List[Tuple[str, Tuple[str, ...]]] = [(path, ()) for path in reversed(self.paths)]
        while pending:
            folder, above = pending.pop()
            try:
                real = view.resolve(folder)
                if not folder or view.kind(real) != DIRECTORY:
                    self._skipped.update({} if above else {folder: f"'{folder}' is not a directory"})
                    continue
                found = [] if real in above else list(view.entries(real))
            except OSError as error:
                self._skipped[folder] = error.strerror
                continue
            yield folder, found
            if self.recurse and len(above) + 1 != self.depth:
                inner = [name for name, entry in found if entry.kind == DIRECTORY or (self.follow and entry.target)]
                pending += [(os.path.join(folder, name), (*above, real)) for name in reversed(inner)]

    def _matched(self, view: View, path: str, entry: Entry, now: float) -> List[Result]:
        name, is_file = os.path.basename(path), entry.kind == FILE
        if self.file_type not in ("any", entry.kind) or (name.startswith(".") and not self.hidden):
            return []
        if (self.patterns and not self._fits(name, self.patterns)) or self._fits(name, self.excludes):
            return []
        age = now - getattr(entry, f"{self.age_stamp}_ns") / 10**9
        if not _reaches(age, self.age) or (is_file and not _reaches(entry.size, self.size)):
            return []
        bits = self.mode.apply(0, entry.kind == DIRECTORY, 0) if self.mode else None
        if bits is not None and not (entry.mode == bits if self.exact_mode else entry.mode & bits):
            return []
        if self.file_type == "file" and not self._contains(view, path):
            return []
        found = {"path": path, "pw_name": "", "gr_name": "", **fields_of(entry)}
        found = {name: value for name, value in found.items() if name not in ("blocks", "block_size", "device_type")}
        if self.get_checksum and is_file:
            found["checksum"] = view.content(path).digest(self.checksum_algorithm)
        return [found]

    def _fits(self, name: str, patterns: List[str]) -> bool:
        return any(re.match(text, name) if self.use_regex else fnmatch.fnmatchcase(name, text) for text in patterns)

    def _contains(self, view: View, path: str) -> bool:
        if self.contains is None:
            return True
        pattern, rest = re.compile(self.contains), ""
        texts = codecs.iterdecode(view.content(path).chunks(), self.encoding, "replace")
        if self.read_whole_file:
            return bool(pattern.search("".join(texts).replace("\r\n", "\n")))
        for text in texts:
            *lines, rest = (rest + text).replace("\r\n", "\n").split("\n")
            if any(pattern.match(line + "\n") for line in lines):
                return True
        return bool(rest and pattern.match(rest))
