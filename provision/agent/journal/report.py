"""What one operation reports: its changes, their diffs, and its notices."""

import os
from typing import List, Optional

from provision.agent.content import Content
from provision.agent.protocol import Change, Claim
from provision.agent.system.lines import split_lines

MAX_LISTED_CHANGES = 500
MAX_DIFF_BYTES = 256 * 1024


class Report:
    def __init__(self, wants_diff: bool) -> None:
        self.wants_diff = wants_diff
        self.count = 0
        self.changes: List[Change] = []
        self.warnings: List[str] = []
        self.attention: List[str] = []
        self.claims: List[Claim] = []

    def add(self, verb: str, path: str, detail: str = "", diff: str = "") -> None:
        self.count += 1
        if self.count <= MAX_LISTED_CHANGES:
            self.changes.append(Change(verb, path, detail, diff))

    def diff(self, old: Optional[Content], new: Content, private: bool) -> str:
        """Unified hunks, if asked for. A private file shows only the lines that change."""
        if not self.wants_diff or self.count >= MAX_LISTED_CHANGES:
            return ""
        if max(old.size if old else 0, new.size) > MAX_DIFF_BYTES:
            return f"(not shown: over {MAX_DIFF_BYTES >> 10} KB)\n"
        before, after = old.read() if old else b"", new.read()
        if b"\0" in before or b"\0" in after:
            return "(not shown: binary)\n"
        import difflib

        hunks = difflib.diff_bytes(difflib.unified_diff, split_lines(before), split_lines(after), n=0 if private else 3)
        lines = [line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in hunks]
        return os.fsdecode(b"".join(lines[2:]))
