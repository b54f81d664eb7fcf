"""Reverses a run's edits of one file: together, or block by block if someone has edited it since."""

import os
from typing import Dict, List, Optional

from provision.agent import steps
from provision.agent.content import Content
from provision.agent.journal.records import Record
from provision.agent.modes import Mode
from provision.agent.steps import Attrs, BlockChange, Notice, WriteOptions
from provision.agent.system.lines import Lines
from provision.agent.undo.state import Reversal, UndoState

_EMPTY = Content.of(b"").sha1


def fold_edits(records: List[Record]) -> List[Record]:
    """Merges each `edited` record into the `change` that has the file's old copy. `blocks` gets one item per edit."""
    folded: List[Record] = []
    latest: Dict[str, Record] = {}
    for record in records:
        if record["type"] == "edited":
            first = latest[record["path"]]
            # A killed run may have announced its last edit and never made it.
            previous = None if records[-1]["type"] == "end" else first["after"]["sha1"]
            first["after"] = {**first["after"], "sha1": record["sha1"], "previous_sha1": previous}
            first["blocks"].append(record.get("block"))
            continue
        if record["type"] == "change":
            made_empty = record["before"] is None and (record["after"] or {}).get("sha1") == _EMPTY
            record = latest[record["path"]] = {**record, "blocks": [] if made_empty else [record.get("block")]}
        folded.append(record)
    return folded


def revert_blocks(state: UndoState, record: Record, mode: Optional[Mode]) -> Reversal:
    """For a file that was edited after the run. A block is reverted only if it is exactly as the run left it."""
    path, blocks = record["path"], [_block(block) for block in record["blocks"] if block]
    stuck: List[BlockChange] = []

    def edit(old: Optional[bytes]) -> Optional[bytes]:
        lines = Lines(old or b"")
        stuck[:] = [block for block in reversed(blocks) if not _revert(lines, block)]
        return old and bytes(lines)

    written = yield from steps.Edit(path, edit, Attrs(mode), WriteOptions(follow=False))
    if stuck:
        yield from state.leave(record, f"the block '{os.fsdecode(_marker(stuck[0]))}' was changed after the run")
    elif len(blocks) < len(record["blocks"]):
        yield from state.leave(record, "it was changed after the run, so only the run's blocks were taken out")
    elif written.changed:
        yield Notice(f"{path} was edited after the run; the run's blocks were taken out, and the rest was kept")


def _block(stored: Record) -> BlockChange:
    return BlockChange(*([os.fsencode(text) for text in stored[name]] for name in BlockChange._fields))


def _marker(block: BlockChange) -> bytes:
    return next(filter(None, block.new), b"")


def _revert(lines: Lines, block: BlockChange) -> bool:
    """False if the block is neither as the run left it nor as it was before."""
    places = lines.find(block.new) if block.new else []
    if len(places) == 1:
        lines.replace(places[0], places[0] + len(block.new), block.old)
        return True
    return bool(lines.find(block.old)) if block.old else _marker(block) not in lines.texts
