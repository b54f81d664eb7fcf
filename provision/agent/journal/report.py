"""What one operation reports: its changes, their diffs, and its notices."""

import os
from typing import Any, Dict, List, Optional

from provision.agent.content import Content
from provision.agent.protocol import Change, Claim, Versions
from provision.agent.system.lines import split_lines

MAX_LISTED_CHANGES = 500
MAX_COMPARED = 20
MAX_DIFF_BYTES = 256 * 1024


class Report:
    def __init__(self, wants_diff: bool) -> None:
        self.wants_diff = wants_diff
        self.count = 0
        self.changes: List[Change] = []
        self.warnings: List[str] = []
        self.attention: List[str] = []
        self.claims: List[Claim] = []
        self.versions: List[Versions] = []

    def add(self, verb: str, path: str, detail: str = "", diff: str = "") -> None:
        self.count += 1
        if self.count <= MAX_LISTED_CHANGES:
            self.changes.append(Change(verb, path, detail, diff))

    def compare(self, path: str, before: Dict[str, Any], after: Dict[str, Any]) -> None:
        if self.wants_diff and len(self.versions) < MAX_COMPARED:
            self.versions.append(Versions(path, before, after))

    def diff(self, old: Optional[Content], new: Content, private: bool, path: str = "") -> str:
        """Unified hunks, if asked for. A private file shows only the lines that change.

        With a `path`, the whole of both versions of any other file is kept too.
        """
        if not self.wants_diff or self.count >= MAX_LISTED_CHANGES:
            return ""
        if max(old.size if old else 0, new.size) > MAX_DIFF_BYTES:
            return f"(not shown: over {MAX_DIFF_BYTES >> 10} KB)\n"
        before, after = old.read() if old else b"", new.read()
        if b"\0" in before or b"\0" in after:
            return "(not shown: binary)\n"
        if path and not private:
            self.compare(path, {"content": os.fsdecode(before)}, {"content": os.fsdecode(after)})
        import difflib

        hunks = difflib.diff_bytes(difflib.unified_diff, split_lines(before), split_lines(after), n=0 if private else 3)
        lines = [line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in hunks]
        return os.fsdecode(b"".join(lines[2:]))
