"""An account's record of what its playbooks ask for, and which of that they made. See docs/developers/formats.md."""

import json
import os
from typing import Callable, Dict, Iterable, List, NamedTuple, Optional, Tuple

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.filesystem import FILE, Metadata
from provision.agent.journal import claims
from provision.agent.system.typed_json import Malformed, from_json, to_json
from provision.agent.view import View

FORMAT = 1
MAX_ITEMS = 10000

_KINDS = (*claims.WHOLE_ENTRIES, *claims.FILE_PARTS, *claims.CRON_ENTRIES, claims.SCHEDULE)

Key = Tuple[str, str, str, str]


class Asker(NamedTuple):
    """A playbook that asks for an item on one target. Several targets may share a home."""

    playbook: str
    target: str
    tasks: List[str]
    dropped: bool = False  # its last complete run did not ask


class Item(NamedTuple):
    kind: str
    path: str
    name: str
    digests: List[str]  # the last few states that runs left, since undo may go back to one
    askers: List[Asker]
    made: str = ""  # the run that made it; empty if it is not ours
    ended: str = ""  # the run that removed it or gave it up, for as long as that can be undone
    hidden: bool = False

    @property
    def key(self) -> Key:
        return key_of(self.kind, self.path, self.name, self.digests[0] if self.digests else "")

    @property
    def is_wanted(self) -> bool:
        return not self.ended and any(not asker.dropped for asker in self.askers)


Items = Dict[Key, Item]


class UnreadableRecord(Failure):
    pass


def key_of(kind: str, path: str, name: str, digest: str) -> Key:
    return kind, path, name, digest if kind in claims.BY_VALUE else ""


def record_path(view: View) -> str:
    return os.path.join(view.resolve(view.state_dir), "prune.json")


def read_record(view: View) -> Optional[bytes]:
    path = record_path(view)
    entry = view.entry(path, follow=False)
    # Whoever can write it can have this account's files removed.
    if entry and (entry.kind != FILE or entry.uid != os.geteuid() or entry.mode & 0o022):
        raise UnreadableRecord(f"{path} is not a private file of this account; delete it to start a new record")
    return view.read(path)


def decode(data: Optional[bytes], path: str) -> Items:
    if data is None:
        return {}
    try:
        stored = json.loads(os.fsdecode(data))
        found = from_json(int, stored.get("format") if isinstance(stored, dict) else None, "format")
        if found > FORMAT:
            raise UnreadableRecord(f"{path} has format {found}, and this version reads {FORMAT}; upgrade provision")
        items = from_json(List[Item], stored.get("items"), "items")
        for number, item in enumerate(items):
            is_placed = item.kind in claims.CRON_ENTRIES or item.path.startswith("/")
            if item.kind not in _KINDS or not is_placed or "\0" in item.path + item.name:
                raise Malformed(f"items[{number}] has a wrong kind, path or name")
    except (Malformed, ValueError, RecursionError) as error:
        raise UnreadableRecord(f"{path} is damaged ({error}); delete it to start a new record") from None
    return {item.key: item for item in items}


def encode(items: Iterable[Item]) -> bytes:
    """An item on each line. Names are stored as their bytes, so the file means the same in every locale."""
    lines = (json.dumps(to_json(item), ensure_ascii=False) for item in sorted(items, key=lambda item: item.key))
    return os.fsencode(f'{{"format": {FORMAT}, "items": [\n' + ",\n".join(lines) + "\n]}\n")


class RewriteRecord(Action[None]):
    """Like a file's `Edit`, but with no journal or report: in the journal, it would tie the undo of all runs together.

    `edit` returns None to leave the record as it is.
    """

    def __init__(self, edit: Callable[[Optional[bytes]], Optional[bytes]]) -> None:
        self._edit = edit

    def preview(self, context: PreviewContext) -> None:
        self.apply(context)

    def apply(self, context: StepContext) -> None:
        view, path = context.view, record_path(context.view)
        # The journal makes the state folder, with the first change.
        old = read_record(view)
        new = self._edit(old)
        if new is None or view.entry(os.path.dirname(path)) is None:
            return
        with context.files.locked(path):
            current = read_record(view)
            new = new if current == old else self._edit(current)
            if new is not None:
                context.files.write_file(path, Content.of(new), Metadata(mode=0o600))
