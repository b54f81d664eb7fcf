"""Runs that changed the same files must be undone newest first."""

import contextlib
import os
from pathlib import PurePath
from typing import Iterator, List, Optional, Set

from provision.agent.failure import Failure
from provision.agent.filesystem import LINK
from provision.agent.journal.store import StoredRun
from provision.agent.view import View


def require_latest(run: str, stored: List[StoredRun], view: View) -> None:
    """Otherwise undo would keep the files that both runs changed, and remove those that they depend on."""
    runs = list(dict.fromkeys(part.id for part in stored))
    later = set(runs[runs.index(run) + 1 :])
    ours = {path for part in stored if part.id == run for path in _changed(part, view)}
    parents = {os.path.dirname(path) for path in ours} if later else set()
    folders = parents | {str(above) for parent in parents for above in PurePath(parent).parents}
    for part in reversed(stored):
        path = _first_shared(part, view, ours, folders) if part.id in later and not part.undone else None
        if path:
            raise Failure(
                f"run {run} was not undone, as the later run {part.id} ({part.header.get('playbook')}) "
                f"changed {path} again; undo that one first, with: provision undo {part.id}"
            )


def _changed(part: StoredRun, view: View) -> Iterator[str]:
    for record in part.records():
        if record["type"] in ("change", "renamed"):
            yield record["path"]
        elif record["type"] in ("adopted", "merged") and view.kind(record["path"], follow=False) in (None, LINK):
            yield record["path"]  # otherwise the move was announced, and failed


def _first_shared(part: StoredRun, view: View, ours: Set[str], folders: Set[str]) -> Optional[str]:
    with contextlib.suppress(Failure):  # a run that can't be read can't be undone first either
        return next((path for path in _changed(part, view) if path in ours or path in folders), None)
    return None
