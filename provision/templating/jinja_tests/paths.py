"""Paths on the controller. For a target's, use the stat module."""

from __future__ import annotations

import os

from provision.source.vault import HEADER
from provision.templating.pending_tasks import after_pending_tasks


def _is_vault(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(HEADER)) == HEADER


PROVIDES = {
    "vaulted_file": after_pending_tasks(_is_vault),
    **dict.fromkeys(["abs", "is_abs"], os.path.isabs),
    **dict.fromkeys(["directory", "is_dir"], after_pending_tasks(os.path.isdir)),
    **dict.fromkeys(["file", "is_file"], after_pending_tasks(os.path.isfile)),
    **dict.fromkeys(["link", "is_link"], after_pending_tasks(os.path.islink)),
    **dict.fromkeys(["mount", "is_mount"], after_pending_tasks(os.path.ismount)),
    **dict.fromkeys(["same_file", "is_same_file"], after_pending_tasks(os.path.samefile)),
    "exists": after_pending_tasks(os.path.exists),
    "link_exists": after_pending_tasks(os.path.lexists),
}
