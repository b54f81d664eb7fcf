from __future__ import annotations

import shlex
import sys
from pathlib import Path

import click

from provision.cli.exits import Exit
from provision.cli.terminal import Terminal
from provision.errors import InputError
from provision.playbook.files import shipped


@click.command("init")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> Exit:
    """Make a starter project in FOLDER: the sandbox inventory and an example of a real site.

    No existing file is replaced.

    \b
    Example:
      provision init && provision run onboarding.yml -l new_user
    """
    source, terminal = shipped("inventory"), Terminal(sys.stdout)
    files = {
        Path("inventory", path.relative_to(source)): path.read_bytes()
        for path in sorted(source.rglob("*"))
        if path.is_file()
    }
    own = [
        path for path in (folder / "inventory").glob("*") if path.is_file() and path.relative_to(folder) not in files
    ]
    if own:
        raise InputError(f"{own[0]} is an inventory already, and would mix with the sandbox; name another folder")
    try:
        for name, data in {**files, Path(".gitignore"): b".sandbox/\n"}.items():
            path = folder / name
            is_new = not path.exists() and not path.is_symlink()
            if is_new:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            terminal.line(("create ", "yellow") if is_new else ("keep   ", "dim"), str(path))
    except OSError as error:
        raise InputError(f"can't write {error.filename}: {error.strerror}; name another folder") from None
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    terminal.line("Try it on the sandbox: ", (f"{enter}provision run onboarding.yml -l new_user", "bold"))
    return Exit.DONE
