"""Recognises a command that has been run before, by its words alone, and starts the logins that it made then."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from provision.transport.early import EarlyLogins
    from provision.transport.endpoint import Endpoint
    from provision.transport.login_record import WatchedFiles

_COMMANDS = ("run", "exec", "undo", "history", "status", "publish", "schedule", "env")
# These don't change which targets a command logs in to.
_IDLE_FLAG = re.compile(r"-[CDqv]+|--(check|diff|json|quiet|verbose|prune|no-undo|fail-on-change|force-handlers)")
_CHANGING = ("_", "OLDPWD", "LINES", "COLUMNS")  # an inventory may look up any other variable


def _without_playbooks(words: Sequence[str]) -> list[str]:
    def is_playbook(before: str, word: str) -> bool:
        return word.endswith((".yml", ".yaml")) and word[0] != "-" and (before == "--me" or before[:1] != "-")

    return [word for before, word in zip(["", *words], words, strict=False) if not is_playbook(before, word)]


class CommandLogins:
    """Imports nothing heavy unless there is a login to start, and starts none for a command that is new."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._keys: list[str] = []  # of this command, and of any playbook with the same flags
        self._early: EarlyLogins | None = None
        words = [word for word in arguments if not _IDLE_FLAG.fullmatch(word)]
        words = words[: words.index("--")] if "--" in words else words
        if not words or words[0] not in _COMMANDS:
            return
        from provision.transport.login_folder import digest
        from provision.transport.login_record import recall_logins

        try:
            where = os.getcwd(), sorted(pair for pair in os.environ.items() if pair[0] not in _CHANGING)
        except OSError:
            return
        self._keys = [digest(where, words), *([digest(where, _without_playbooks(words))] if words[0] == "run" else [])]
        if recalled := next((found for found in map(recall_logins, self._keys) if found is not None), None):
            from provision.cli.prompts import has_terminal
            from provision.transport.early import EarlyLogins

            self._early = EarlyLogins(recalled, has_terminal())

    def early(self) -> EarlyLogins:
        from provision.transport.early import EarlyLogins

        self._early = self._early or EarlyLogins([], has_terminal=False)
        return self._early

    def record(self, wanted: Sequence[Endpoint], files: WatchedFiles, suits_any_playbook: bool) -> None:
        from provision.transport.login_record import record_logins

        for key in self._keys if suits_any_playbook and wanted else self._keys[:1]:
            record_logins(key, wanted, files)

    def close(self) -> None:
        if self._early:
            self._early.close()
