"""Changing some lines of a file, and leaving every other byte as it is."""

import os
import re
from typing import Any, Generator, List, NamedTuple, Optional, Pattern, Sequence

from provision.agent import steps
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import PATH, Kind, Supply, required
from provision.agent.filesystem import DIRECTORY
from provision.agent.modules._files import WritingModule
from provision.agent.report import split_lines
from provision.agent.steps import Step
from provision.agent.view import View

_BOM = b"\xef\xbb\xbf"


class _Line(Kind[bytes]):
    name = "text"

    def parse(self, value: Any) -> bytes:
        return str(value).encode("utf-8", "surrogateescape")


class _Regex(Kind[Pattern[bytes]]):
    name = "regular expression"

    def parse(self, value: Any) -> bytes:
        pattern = str(value).encode("utf-8", "surrogateescape")
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise BadArgument(f"'{value}' is not a regular expression: {error}") from None
        return pattern

    def load(self, value: Any, view: View, supply: Supply) -> Pattern[bytes]:
        return re.compile(value)


LINE, REGEX = _Line(), _Regex()


def texts_of(data: bytes) -> List[bytes]:
    """Lines without their ends."""
    return [
        line[: -2 if line.endswith(b"\r\n") else -1 if line.endswith(b"\n") else None] for line in split_lines(data)
    ]


class Lines:
    """A file's lines. Each keeps its own end, and new ones get the end that most have."""

    def __init__(self, data: bytes) -> None:
        self._bom = _BOM if data.startswith(_BOM) else b""
        data = data[len(self._bom) :]
        self.texts = texts_of(data)
        self._ends = [line[len(text) :] for line, text in zip(split_lines(data), self.texts)]
        self._usual_end = b"\r\n" if self._ends.count(b"\r\n") > self._ends.count(b"\n") else b"\n"

    def __len__(self) -> int:
        return len(self.texts)

    def __bytes__(self) -> bytes:
        return self._bom + b"".join(text + end for text, end in zip(self.texts, self._ends))

    def subject(self, index: int) -> bytes:
        """A line as patterns see it: ending in a plain newline, so that `$` also works in a CRLF file."""
        return self.texts[index] + self._ends[index][-1:]

    def matching(self, pattern: Pattern[bytes]) -> List[int]:
        return [index for index in range(len(self)) if pattern.search(self.subject(index))]

    def replace(self, start: int, stop: int, texts: Sequence[bytes]) -> bool:
        """Put `texts` in the place of a slice of lines, and say whether that made a difference."""
        if self.texts[start:stop] == list(texts):
            return False
        if texts and start and not self._ends[start - 1]:
            self._ends[start - 1] = self._usual_end
        self.texts[start:stop] = texts
        self._ends[start:stop] = [self._usual_end] * len(texts)
        return True

    def insert(self, index: int, texts: Sequence[bytes]) -> bool:
        return self.replace(index, index, texts)


class Edited(NamedTuple):
    message: str
    backup_file: Optional[str]


class EditingModule(WritingModule):
    creates_empty = False  # whether `create` also makes a file that would hold nothing

    path = required(PATH, "The file to edit.", aliases=("dest", "destfile", "name"))

    def edit(self, lines: Lines, is_new: bool) -> str:
        """Change `lines`, and return the result's message. Called again if another run got in first."""
        raise NotImplementedError

    def apply(self, view: View, create: bool) -> Generator[Step[Any], Any, Edited]:
        message = ""

        def edit(old: Optional[bytes]) -> Optional[bytes]:
            nonlocal message
            if old is None and not create:
                return None
            lines = Lines(old or b"")
            message = self.edit(lines, old is None)
            return None if old is None and not lines and not self.creates_empty else bytes(lines)

        before, folder = view.entry(self.path), os.path.dirname(self.path)
        if before and before.kind == DIRECTORY:
            raise Failure(f"Path {self.path} is a directory !", rc=256)
        if before is None and view.entry(folder) is None and edit(None) is not None:
            yield steps.Directory(folder)
        written = yield from steps.Edit(self.path, edit, self.attrs, self.options)
        return Edited(message, written.backup_file)

    def apply_and_tell(self, view: View, create: bool) -> Generator[Step[Any], Any, Edited]:
        """Like `apply`, with a message that also tells of changed attributes."""
        before = view.entry(self.path)
        edited = yield from self.apply(view, create)
        after = view.entry(self.path)
        old = (before.mode, before.uid, before.gid) if before else (0o666 & ~view.umask, os.geteuid(), os.getegid())
        if after is None or self.attrs == steps.AS_IS or old == (after.mode, after.uid, after.gid):
            return edited
        parts = [edited.message, "ownership, perms or SE linux context changed"]
        return edited._replace(message=" and ".join(filter(None, parts)))
