import re
from typing import Optional

from provision.agent.failure import Failure
from provision.agent.fields import default, optional, required
from provision.agent.modules._shared.editing import EditingModule
from provision.agent.modules._shared.patterns import ENCODING, PATTERN, UNICODE
from provision.agent.steps import Steps
from provision.agent.view import View


class Replace(EditingModule):
    """Replace every match of a pattern in a file. Choose a pattern that the replacement no longer matches.

    Example:
        - replace: {path: ~/.bashrc, regexp: /old/scratch, replace: /scratch}
    """

    regexp = required(PATTERN, "What to replace. `^` and `$` match on each line.")
    replace = default(UNICODE, "", "What to put there, with \\1 and the like for groups.")
    after = optional(
        PATTERN, "Replace only after the first match of this pattern, in which `.` also matches line ends."
    )
    before = optional(
        PATTERN,
        "Replace only before the last match of this pattern. With `after`, only before the next match.",
    )
    encoding = default(ENCODING, "utf-8", "The file's encoding. Bytes that can't be decoded stay as they are.")

    def converge(self, view: View) -> Steps:
        if view.entry(self.path) is None:
            raise Failure(f"Path {self.path} does not exist !", rc=257)
        result = yield from self.apply(view)
        return {"rc": 0, **result}

    def edit_bytes(self, old: Optional[bytes]) -> Optional[bytes]:
        self.message = ""
        if old is None:
            return None
        section = f"{self.after or ''}(?P<subsection>.*{'?' * bool(self.after and self.before)}){self.before or ''}"
        try:
            text = old.decode(self.encoding, "surrogateescape")
            match = (re.search if self.after else re.match)(section, text, re.DOTALL)
            if match is None:
                self.message = f"Pattern for before/after params did not match the given file: {section}"
                return None
            start, end = match.span("subsection")
            new, count = re.subn(self.regexp, self.replace, text[start:end], flags=re.MULTILINE)
            if new == text[start:end]:
                return None
            self.message = f"{count} replacements made"
            return (text[:start] + new + text[end:]).encode(self.encoding, "surrogateescape")
        except (re.error, IndexError) as error:
            raise Failure(f"Unable to process replace due to error: {error}") from None
        except UnicodeError as error:
            raise Failure(f"{self.path}: {error}; is `encoding` right?") from None
