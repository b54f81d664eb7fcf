"""Paths on the controller. For a target's, use the stat module."""

from __future__ import annotations

import os

from provision.source.vault import HEADER
from provision.templating.pending_tasks import settled


def _is_vault(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(HEADER)) == HEADER


PROVIDES = {
    "vaulted_file": settled(_is_vault),
    **dict.fromkeys(["abs", "is_abs"], os.path.isabs),
    **dict.fromkeys(["directory", "is_dir"], settled(os.path.isdir)),
    **dict.fromkeys(["file", "is_file"], settled(os.path.isfile)),
    **dict.fromkeys(["link", "is_link"], settled(os.path.islink)),
    **dict.fromkeys(["mount", "is_mount"], settled(os.path.ismount)),
    **dict.fromkeys(["same_file", "is_same_file"], settled(os.path.samefile)),
    "exists": settled(os.path.exists),
    "link_exists": settled(os.path.lexists),
}
