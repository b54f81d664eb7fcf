"""What a pip command line asks for, as far as that can be judged without an index."""

import json
import os
import re
import shlex
from typing import Dict, Iterator, List, NamedTuple, Sequence, Tuple
from urllib.parse import unquote_to_bytes, urlsplit

from provision.agent.filesystem import FILE
from provision.agent.system.wire_text import from_wire
from provision.agent.view import View

# These decide where packages come from and how they are built, but not whether an installed one will do.
_NEUTRAL_FLAGS = re.compile(
    r"-q+|-v+|--(quiet|verbose|user|pre|isolated|prefer-binary|require-hashes|require-virtualenv|use-pep517|compile"
    r"|break-system-packages|disable-pip-version-check|no-(index|cache-dir|cache|build-isolation|use-pep517|compile"
    r"|color|input|clean|warn-script-location|warn-conflicts))"
)
_NEUTRAL_OPTIONS = re.compile(
    r"-[ifC]|--(index-url|extra-index-url|find-links|trusted-host|no-binary|only-binary|cache-dir|log|proxy|retries"
    r"|timeout|cert|client-cert|config-settings|global-option|progress-bar|root-user-action|src|hash|exists-action)"
)
_FILES = {"-r": False, "--requirement": False, "-c": True, "--constraint": True}  # whether it only constrains
_MAX_DEPTH = 20


class PipRequirement(NamedTuple):
    requirement: str = ""  # such as numpy>=2
    path: str = ""  # of a project or an archive
    url: str = ""
    extras: Sequence[str] = ()
    editable: bool = False
    constrains: bool = False  # it holds only if the package is installed


class PipRequest:
    def __init__(self, view: View, cwd: str, words: Sequence[str]) -> None:
        self._view, self._cwd = view, cwd
        self.items: List[PipRequirement] = []
        self.is_understood = True  # otherwise only pip can tell whether there is something to do
        self.with_dependencies = True
        self._read(list(words), cwd, False, 0)

    def _read(self, words: List[str], folder: str, constrains: bool, depth: int) -> None:
        while words:
            word = words.pop(0)
            option, value = _option_in(word)
            if not word.startswith("-"):
                self.items.append(self._requirement(word, False)._replace(constrains=constrains))
            elif word == "--no-deps":
                self.with_dependencies = False
            elif option in _FILES or option in ("-e", "--editable") or _NEUTRAL_OPTIONS.fullmatch(option):
                value = value or (words.pop(0) if words else "")
                if option in _FILES:
                    self._read_file(os.path.join(folder, value), constrains or _FILES[option], depth)
                elif option in ("-e", "--editable"):
                    self.items.append(self._requirement(value, True))
            elif not _NEUTRAL_FLAGS.fullmatch(word):
                self.is_understood = False

    def _read_file(self, path: str, constrains: bool, depth: int) -> None:
        if depth > _MAX_DEPTH or self._view.kind(path) != FILE:
            self.is_understood = False
            return
        for line in _lines_of(decoded(self._view.content(path).read())):
            words = words_of(_expanded(line, self._view.environment))
            self._read(words, os.path.dirname(path), constrains, depth + 1)

    def _requirement(self, text: str, editable: bool) -> PipRequirement:
        named = re.fullmatch(r"[\w.-]+\s*(?:\[([^\]]*)\])?\s*@\s*(\w[\w+]*:\S+)", text)
        place, extras = (named.group(2), named.group(1)) if named else (text, None)
        ending = re.fullmatch(r"(.+)\[([^\]]*)\]", place)
        place, extras = ending.groups() if ending else (place, extras)
        item = PipRequirement(extras=re.findall(r"[\w.-]+", extras or ""), editable=editable)
        if place.startswith("file:"):
            return item._replace(
                path=self._view.resolve(os.fsdecode(unquote_to_bytes(os.fsencode(urlsplit(place).path))))
            )
        if re.match(r"[\w+]+://", place):
            return item._replace(url=place)
        if editable or "/" in place or place.startswith(".") or place.endswith((".whl", ".tar.gz", ".zip")):
            return item._replace(path=self._view.resolve(os.path.join(self._cwd, place)))
        return PipRequirement(text)


def decoded(data: bytes) -> str:
    """pip and conda go by a byte order mark, such as PowerShell's `>` writes."""
    return str(from_wire(data.decode(json.detect_encoding(data), "surrogateescape")))


def included_files(text: str) -> Iterator[str]:
    """What the `-r` and `-c` lines of a requirements file name."""
    for words in map(words_of, _lines_of(text)):
        for word, following in zip(words, [*words[1:], ""]):
            option, value = _option_in(word)
            if option in _FILES and (value or following):
                yield value or following


def _option_in(word: str) -> Tuple[str, str]:
    return word.partition("=")[::2] if word.startswith("--") else (word[:2], word[2:])


def _lines_of(text: str) -> List[str]:
    return [re.sub(r"(^|\s)#.*", "", line).strip() for line in re.sub(r"\\\r?\n", "", text).splitlines()]


def words_of(line: str) -> List[str]:
    """A line of a requirements file, as arguments."""
    requirement, *options = re.split(r"(?:^|\s+)(?=-)", " " + line.strip(), maxsplit=1)
    try:
        return [*filter(None, [requirement.strip()]), *shlex.split("".join(options))]
    except ValueError:
        return [line]


def _expanded(line: str, environment: Dict[str, str]) -> str:
    return re.sub(r"\$\{([A-Z0-9_]+)\}", lambda match: environment.get(match.group(1)) or match.group(), line)
