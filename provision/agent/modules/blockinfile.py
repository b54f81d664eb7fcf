import os
import re
from typing import Any, ClassVar, List, Mapping, Sequence, Tuple

from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, Choice, default, optional
from provision.agent.journal import claims
from provision.agent.journal.claims import digest_of
from provision.agent.module import UNKNOWN
from provision.agent.modules._shared.editing import EditingModule
from provision.agent.modules._shared.patterns import ENCODING, LINE, REGEX
from provision.agent.protocol import Claim
from provision.agent.steps import BlockChange, Steps
from provision.agent.system.lines import Lines, texts_of
from provision.agent.view import View


class BlockInFile(EditingModule):
    """Keep a block of lines in a file, between two marker lines.

    Example:
        - blockinfile:
            path: ~/.bashrc
            marker: "# {mark} team"
            block: |
              umask 0007
              export PROD=$TEAM_WORK
    """

    unused_if_absent: ClassVar[Sequence[str]] = ("insertafter", "insertbefore")
    exclusive: ClassVar[Sequence[Sequence[str]]] = [("insertbefore", "insertafter")]
    creates_empty = True

    block = default(LINE, "", "The lines between the markers. If empty, the block is removed.", aliases=("content",))
    state = default(Choice("absent", "present"), "present", "Whether the block should be there.")
    marker = default(LINE, "# {mark} ANSIBLE MANAGED BLOCK", "The marker line. Each block in a file needs its own.")
    marker_begin = default(LINE, "BEGIN", "What {mark} becomes in the first marker.")
    marker_end = default(LINE, "END", "What {mark} becomes in the second marker.")
    insertafter = optional(REGEX, "A new block goes after the last match. With `EOF` or no match, at the end.")
    insertbefore = optional(REGEX, "A new block goes before the last match, or with `BOF` at the start.")
    prepend_newline = default(BOOL, False, "Keep a blank line before the block, unless it starts the file.")
    append_newline = default(BOOL, False, "Keep a blank line after the block, unless it ends the file.")
    create = default(BOOL, False, "Make the file and its folders if they are missing.")
    encoding = default(ENCODING, "utf-8", "The file's encoding.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        marker, block = arguments["marker"], arguments["block"]
        if marker is not UNKNOWN and b"{mark}" not in marker:
            raise BadArgument('marker: needs {mark} to tell the start from the end, as in "# {mark} team"', "marker")
        if UNKNOWN in (marker, arguments["marker_begin"], arguments["marker_end"]):
            return
        begin, end = _markers(arguments)
        if begin == end:
            raise BadArgument("marker_begin and marker_end must differ", "marker_end")
        if b"\n" in begin + end:
            raise BadArgument("marker: must be one line, or the block could not be found again", "marker")
        if block is not UNKNOWN and {begin, end} & set(texts_of(block)):
            raise BadArgument("block: contains one of its own marker lines; choose another marker", "block")

    def converge(self, view: View) -> Steps:
        if view.entry(self.path) is None:
            if not self.create:
                raise Failure(f"Path {self.path} does not exist !", rc=257)
            if self.state == "absent":
                return {"msg": f"File {self.path} not present"}
        return (yield from self.apply(view))

    def edit(self, lines: Lines, is_new: bool) -> str:
        begin, end = _markers(self.values)
        spans = self._spans(lines, begin, end)
        if self.state == "absent" or not self.block:
            for start, stop in reversed(spans):
                lines.replace(start, stop, [])
            return "File created" if is_new else "Block removed" if spans else ""
        start, stop = spans[-1] if spans else (self._place(lines),) * 2
        before = [b""] if self.prepend_newline and start and lines.texts[start - 1] else []
        after = [b""] if self.append_newline and stop < len(lines) and lines.texts[stop] else []
        self.block_change = BlockChange(lines.texts[start:stop], [*before, begin, *texts_of(self.block), end, *after])
        digest = digest_of(begin, *texts_of(self.block), end)
        self.parts = [Claim(claims.BLOCK, self.path, os.fsdecode(begin + b"\n" + end), digest, made=not spans)]
        changed = lines.replace(start, stop, self.block_change.new)
        return "File created" if is_new else "Block inserted" if changed else ""

    def _spans(self, lines: Lines, begin: bytes, end: bytes) -> List[Tuple[int, int]]:
        """Where the block is. With a marker missing, any guess at its extent could delete the user's own lines."""
        marks = [index for index, text in enumerate(lines.texts) if text in (begin, end)]
        for position in range(0, len(marks), 2):
            pair = [lines.texts[index] for index in marks[position : position + 2]]
            if pair != [begin, end]:
                missing = f"'{os.fsdecode(end)}' after" if pair[0] == begin else f"'{os.fsdecode(begin)}' before"
                raise Failure(
                    f"{self.path}:{marks[position] + 1}: '{os.fsdecode(pair[0])}' has no {missing} it; "
                    "put that line back, or delete this one"
                )
        return [(start, last + 1) for start, last in zip(marks[::2], marks[1::2])]

    def _place(self, lines: Lines) -> int:
        anchor, is_after = self.insertbefore or self.insertafter, self.insertafter is not None
        if anchor is None or anchor.pattern == (b"EOF" if is_after else b"BOF"):
            return 0 if self.insertbefore else len(lines)
        if anchor.flags & re.MULTILINE:
            text = b"".join(map(lines.subject, range(len(lines))))
            match = anchor.search(text)
            matches = [text.count(b"\n", 0, match.end() if is_after else match.start())] if match else []
        else:
            matches = lines.matching(anchor)
        return min(matches[-1] + is_after, len(lines)) if matches else len(lines)


def _markers(arguments: Mapping[str, Any]) -> Tuple[bytes, bytes]:
    begin, end = (arguments["marker"].replace(b"{mark}", arguments[name]) for name in ("marker_begin", "marker_end"))
    return begin.rstrip(b"\r\n"), end.rstrip(b"\r\n")
