from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path

import click

from provision.agent.failure import did_you_mean
from provision.cli import tab_completion
from provision.cli.exits import Exit
from provision.cli.settings import read_roles_path
from provision.cli.terminal import Terminal
from provision.errors import InputError
from provision.playbook.project_files import is_shipped
from provision.playbook.roles import has_tasks, own_role_folders, own_templates, role_names, shipped_roles
from provision.source.files import shown
from provision.source.project import current_project


@click.command("eject")
@click.argument("role", shell_complete=tab_completion.shipped_roles)
def command(role: str) -> Exit:
    """Copy a shipped ROLE into roles/, where it takes the shipped one's place.

    No existing file is replaced. The copy is yours, and no longer follows provision's updates.

    \b
    Example:
      provision eject shell
    """
    read_roles_path()
    if role not in (names := role_names([shipped_roles()])):
        raise InputError(f"there is no shipped role '{role}'{did_you_mean(role, names)}; `provision doc` lists them")
    source, folder = shipped_roles() / role, current_project().root.absolute() / "roles" / role
    if is_shipped(folder):
        raise InputError("this is the folder of the shipped playbooks; run it in your project")
    for own in filter(has_tasks, (place / role for place in own_role_folders())):
        raise InputError(f"the project already has the role {shown(own)}; move it away to get a new copy")
    # A template that the project has replaced stays in force.
    replaced = own_templates(source)
    shipped_files = sorted(path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    files = {path.relative_to(source): replaced.get(path, path) for path in shipped_files}
    kept = {name for name in files if os.path.lexists(folder / name)}
    try:
        _copy({name: path for name, path in files.items() if name not in kept}, folder)
    except OSError as error:
        raise InputError(f"can't write {shown(folder)}: {error.strerror}") from None
    terminal = Terminal(sys.stdout)
    for name, path in files.items():
        origin = "" if name in kept or is_shipped(path) else f"  from {shown(path)}, which this role no longer reads"
        terminal.line(("keep   ", "dim") if name in kept else ("create ", "yellow"), shown(folder / name), origin)
    terminal.line(f"Playbooks now use {shown(folder)}. Remove it to go back to the shipped role.")
    return Exit.DONE


def _copy(files: dict[Path, Path], folder: Path) -> None:
    """Half a role would take the shipped one's place, so all is written before anything gets its name."""
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".eject-", dir=folder.parent) as staging:
        for name, path in files.items():
            Path(staging, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, Path(staging, name))
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.rename(Path(staging, name), folder / name)
