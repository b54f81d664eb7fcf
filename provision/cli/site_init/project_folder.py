"""The folder that gets the inventory. No file in it is ever replaced."""

from __future__ import annotations

import os
from pathlib import Path

from provision.cli.settings import DEFAULT_INVENTORY
from provision.errors import InputError, ProvisionError
from provision.inventory.load import is_inventory
from provision.inventory.vars_folders import list_folder
from provision.playbook.files import shipped

_SANDBOX = "sandbox.yml"


class ProjectFolder:
    def __init__(self, folder: Path, cluster: str) -> None:
        self._inventory = folder / DEFAULT_INVENTORY
        self.file = self._inventory / f"{cluster}.yml"
        self.sandbox, self.sandbox_aside = self._inventory / _SANDBOX, self._inventory / "examples" / _SANDBOX

    def check(self) -> None:
        """Raises InputError unless the new file can be written, and will be the only inventory there."""
        nearest = next(place for place in (self._inventory, *self._inventory.parents) if os.path.lexists(place))
        if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK | os.X_OK):
            problem = "is read-only" if os.path.isdir(nearest) else "is not a folder"
            raise InputError(f"can't write {self.file}: {nearest} {problem}; name another folder")
        if os.path.lexists(self.file):
            raise InputError(f"{self.file} exists already; to start again, remove it or name another folder")
        files = list_folder(self._inventory) if self._inventory.is_dir() else []
        for path in filter(is_inventory, files):
            if path.name != _SANDBOX:
                raise InputError(
                    f"{path} is an inventory already; name another folder, as in `provision init --from HOST FOLDER`. "
                    f"To have both in one project, then copy the new cluster into {path.name} "
                    "and add it to your accounts"
                )
            if not _is_starter(path):
                raise InputError(
                    f"{path} has changes of yours, and its users would mix with the real ones; "
                    f"move it out of {self._inventory}, or name another folder"
                )
            if os.path.lexists(self.sandbox_aside) and not _is_starter(self.sandbox_aside):
                raise InputError(f"{path} would mix with the real cluster; remove it, or name another folder")

    def write(self, text: str) -> bool:
        """Says whether the sandbox's inventory was moved aside."""
        self.check()  # the questions may have taken a while
        has_sandbox, is_made = os.path.lexists(self.sandbox), False
        try:
            self._inventory.mkdir(parents=True, exist_ok=True)
            with open(self.file, "x", encoding="utf-8") as file:
                is_made = True
                file.write(text)
            if has_sandbox:
                self.sandbox_aside.parent.mkdir(exist_ok=True)
                self.sandbox.rename(self.sandbox_aside)
        except OSError as error:
            if is_made:
                self.file.unlink()
            raise ProvisionError(f"can't write {error.filename or self.file}: {error.strerror}") from None
        return has_sandbox


def _is_starter(path: Path) -> bool:
    is_plain = path.is_file() and not path.is_symlink() and os.access(path, os.R_OK)
    return is_plain and path.read_bytes() == (shipped("inventory") / _SANDBOX).read_bytes()
