import re
from typing import Any, ClassVar, List, Mapping, Sequence

from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import BOOL, Choice, default, optional
from provision.agent.journal import claims
from provision.agent.journal.claims import value_claims
from provision.agent.modules._shared.editing import EditingModule
from provision.agent.modules._shared.patterns import ENCODING, LINE, REGEX
from provision.agent.steps import Notice, Steps
from provision.agent.system.lines import Lines, texts_of
from provision.agent.view import View


class LineInFile(EditingModule):
    """Make sure that a line is in a file, or that it is not.

    Example:
        - lineinfile: {path: ~/.bashrc, regexp: "^umask ", line: umask 0007, create: true}
    """

    unused_if_absent: ClassVar[Sequence[str]] = ("insertafter", "insertbefore")
    exclusive: ClassVar[Sequence[Sequence[str]]] = [("insertbefore", "insertafter"), ("regexp", "search_string")]

    line = optional(LINE, "The line to put in, or with `absent` to take out.", aliases=("value",))
    state = default(Choice("absent", "present"), "present", "Whether the line should be there.")
    regexp = optional(
        REGEX, "Replace the last line that matches. With `absent`, remove every line that matches.", aliases=("regex",)
    )
    search_string = optional(LINE, "Like `regexp`, but plain text to find within a line.")
    backrefs = default(BOOL, False, "Fill in \\1 and the like in `line`. If `regexp` matches nothing, add nothing.")
    insertafter = optional(REGEX, "A new line goes after the last match. With `EOF` or no match, at the end.")
    insertbefore = optional(REGEX, "A new line goes before the last match, or with `BOF` at the start.")
    firstmatch = default(BOOL, False, "Use the first match, not the last.")
    create = default(BOOL, False, "Make the file and its folders if they are missing.")
    encoding = default(ENCODING, "utf-8", "The file's encoding.")

    _found = 0

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if arguments["state"] == "present" and "line" not in arguments:
            raise BadArgument("line is required with state=present")
        if arguments["state"] == "present" and arguments["backrefs"] is True and "regexp" not in arguments:
            raise BadArgument("regexp is required with backrefs=true", "backrefs")
        if not {"line", "regexp", "search_string"} & set(arguments):
            raise BadArgument("one of line, search_string, or regexp is required with state=absent")

    def converge(self, view: View) -> Steps:
        if view.entry(self.path) is None:
            if self.state == "absent":
                return {"msg": "file not present"}
            if not self.create:
                raise Failure(f"Destination {self.path} does not exist !", rc=257)
        if self.search_string == b"" or (self.regexp and not self.regexp.pattern):
            yield Notice("an empty regexp or search_string matches every line; if that is meant, write regexp: '^'")
        result = yield from self.apply(view)
        found = {"found": self._found} if self.state == "absent" else {}
        return {"msg": result["msg"], "backup": result.get("backup_file", ""), **found}

    def edit(self, lines: Lines, is_new: bool) -> str:
        wanted = texts_of(self.line or b"") or [b""]
        size = len(wanted)
        copies = [index for index in range(len(lines)) if lines.texts[index : index + size] == wanted]
        pattern = self.regexp if self.search_string is None else re.compile(re.escape(self.search_string))
        matches = lines.matching(pattern) if pattern else []
        if self.state == "absent":
            to_remove = matches if pattern else sorted({index + step for index in copies for step in range(size)})
            for index in reversed(to_remove):
                lines.replace(index, index + 1, [])
            self._found = len(to_remove)
            return f"{len(to_remove)} line(s) removed" if to_remove else ""
        if self.backrefs:
            return self._expand(lines, self._pick(matches)) if matches else ""
        if not matches and not copies:
            self._claim(wanted, [])
            lines.insert(self._place(lines), wanted)
            return "line added"
        # The line itself counts as a match, or each run would replace one more line.
        index = self._pick(sorted(matches + copies))
        if any(start <= index < start + size for start in copies):
            self._claim(wanted, wanted)
            return ""
        self._claim(wanted, [lines.texts[index]])
        lines.replace(index, index + 1, wanted)
        return "line replaced"

    def _claim(self, wanted: List[bytes], before: List[bytes]) -> None:
        """Of several lines, the user may have edited one, and the rest make no sense alone. So they are never ours."""
        self.parts = value_claims(claims.LINE, self.path, "", wanted, before if len(wanted) == 1 else wanted, True)

    def _pick(self, indexes: List[int]) -> int:
        return indexes[0 if self.firstmatch else -1]

    def _expand(self, lines: Lines, index: int) -> str:
        match = self.regexp and self.regexp.search(lines.subject(index))
        assert match
        try:
            expanded = match.expand(self.line or b"")
        except (re.error, IndexError) as error:
            raise Failure(f"line: {error}; with backrefs, write a plain backslash twice") from None
        return "line replaced" if lines.replace(index, index + 1, texts_of(expanded) or [b""]) else ""

    def _place(self, lines: Lines) -> int:
        anchor = self.insertbefore or self.insertafter
        if anchor and anchor.pattern == b"BOF":
            return 0
        matches = lines.matching(anchor) if anchor and anchor.pattern not in (b"EOF", b"") else []
        return self._pick(matches) + (anchor is self.insertafter) if matches else len(lines)
