"""Files that could not be removed while a program had them open. A note in the state folder tells a later run."""

import contextlib
import json
import os
from typing import NamedTuple

from provision.agent.apply.source_removal import SourceRemoval
from provision.agent.content import Content
from provision.agent.failure import Failure, and_more
from provision.agent.filesystem import DIRECTORY, FileSystem, Leftover, Metadata
from provision.agent.journal.recorder import make_state_dir
from provision.agent.journal.store import LEFTOVERS
from provision.agent.system.removal import remove_entries
from provision.agent.view import View

FORMAT = 1


class LeftoverNote(NamedTuple):
    format: int
    node: str  # where the program runs
    path: str
    name: str
    copy: str
    since: int


def note(disk: FileSystem, view: View, path: str, leftover: Leftover) -> str:
    """Saves the note, and returns the warning for the user."""
    node = os.uname().nodename
    saved = LeftoverNote(FORMAT, node, path, leftover.name, leftover.copy, leftover.since)
    try:
        folder = os.path.join(view.resolve(view.state_dir, to_write=True), LEFTOVERS)
        make_state_dir(disk, view, os.path.dirname(folder))
        with contextlib.suppress(FileExistsError):
            disk.make_directory(folder, Metadata(mode=0o700))
        content = Content.of(os.fsencode(json.dumps(saved._asdict(), ensure_ascii=False)))
        disk.write_file(os.path.join(folder, f"{os.urandom(8).hex()}.json"), content, Metadata(mode=0o600))
        then = "a later run clears that once the program has ended"
    except (Failure, OSError):
        then = "remove that once the program has ended"
    more = and_more(len(leftover.in_use))
    writes = f"; what it writes there does not reach {leftover.copy}, so restart it" if leftover.copy else ""
    return f"a program on {node} holds {leftover.in_use[0]}{more} open, so it stays in {path}{writes}; {then}"


def read(disk: FileSystem, file: str) -> LeftoverNote:
    with contextlib.suppress(ValueError, TypeError):
        saved = LeftoverNote(**json.loads(os.fsdecode(disk.content(file).read())))
        if saved.format == FORMAT and list(map(type, saved)) == [int, str, str, str, str, int]:
            return saved
    raise Failure(f"{file} is damaged, or from a newer provision; remove it")


def clean_up(disk: FileSystem, view: View, file: str, saved: LeftoverNote) -> str:
    """Returns a message if something needs the user's attention."""
    path, is_here, trouble = view.resolve(saved.path, False, to_write=True), saved.node == os.uname().nodename, ""
    was_there = disk.entry(path) is not None
    if not is_here:
        # Only its own machine knows whether the program is still running. Empty folders can go from anywhere.
        remove_entries(disk, path, lambda name, entry: entry.kind != DIRECTORY)
    else:
        removal = SourceRemoval(disk, view, path, saved.name, saved.copy, saved.since)
        trouble = removal.keep_visibly() if removal.changed else ""
    if (was_there or is_here) and disk.entry(path) is None:
        disk.remove(file)
    return trouble
