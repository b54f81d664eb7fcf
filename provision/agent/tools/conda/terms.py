"""Miniconda's conda won't use Anaconda's own channels until their terms are accepted, which only the user may do."""

import glob
import os
import re
from typing import Sequence

from provision.agent.view import View

REFUSAL = re.compile(r"CondaToS(NonInteractive|Rejected)Error|conda tos accept")

_RECORDS = (
    *("/etc/conda", "/var/lib/conda", "$XDG_CONFIG_HOME/conda", "~/.config/conda", "~/.conda"),
    "$CONDA_PREFIX/conda-meta",
)


def awaits_acceptance(view: View, tool: str) -> bool:
    """Whether this conda asks for it, and has no answer on record."""
    meta = os.path.join(os.path.dirname(os.path.dirname(view.resolve(tool))), "conda-meta")
    if os.path.basename(tool) != "conda" or not view.glob(f"{glob.escape(meta)}/conda-anaconda-tos-*.json"):
        return False
    folders = [meta, *(view.expand(folder, strict=False) for folder in _RECORDS)]
    is_on_record = any(view.glob(f"{glob.escape(folder)}/tos/*/*.json") for folder in folders)
    return not (is_on_record or view.environment.get("CONDA_PLUGINS_AUTO_ACCEPT_TOS"))


def has_terms(channels: Sequence[str]) -> bool:
    return any(name == "defaults" or "pkgs/main" in name or name.rstrip("/").endswith("pkgs/r") for name in channels)


def terms_message(tool: str) -> str:
    return (
        "this conda won't use Anaconda's default channels until their terms of service are accepted; "
        f"name other `channels`, such as conda-forge, or read the terms and run `{tool} tos accept`"
    )
