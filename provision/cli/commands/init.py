from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from provision.cli.exits import Exit
from provision.cli.terminal import Terminal
from provision.errors import InputError
from provision.playbook.files import shipped

_FILE = click.Path(exists=True, dir_okay=False)


@click.command("init")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--from", "destination", metavar="[USER@]HOST", help="Log in there once, and write its inventory.")
@click.option("-p", "--port", type=click.IntRange(1, 65535), metavar="PORT", help="The ssh port.")
@click.option("--jump", metavar="HOST", help="A jump host, as for ssh -J.")
@click.option("--python", metavar="PATH", help="The target's Python, if it has no usual name or place.")
@click.option("-c", "--connection", type=click.Choice(["ssh", "fabric", "local"]), help="On a login node: local.")
@click.option("--ssh-config", type=_FILE, help="Use this instead of ~/.ssh/config.")
@click.option("--ssh-common-args", metavar="ARGS", help="More arguments for ssh.")
@click.option("-u", "--user", metavar="USER", help="The login name. Default: the one that ssh would use.")
@click.option("--private-key", "--key-file", type=_FILE, help="The key to log in with.")
@click.option("-k", "--ask-pass", is_flag=True, help="Ask for the login password.")
@click.option("-T", "--timeout", type=click.IntRange(1), metavar="SECONDS", help="How long to try the login node.")
@click.option("--json", is_flag=True, help="Print one JSON document, and nothing else, on stdout.")
def command(folder: Path, destination: str | None, **login: Any) -> Exit:
    """Make a starter project in FOLDER: the sandbox inventory and examples of real sites.

    With --from, log in to your own cluster instead, change nothing there, and write a commented inventory from what is
    found. The other flags are for that login. No existing file is replaced.

    \b
    Examples:
      provision init && provision run onboarding.yml -l new_user
      provision init --from ual42@login.example.org
    """
    if destination is not None:
        from provision.cli.site_init.command import init_from

        return init_from(folder, destination, **login)
    if given := [flag for flag, value in login.items() if value]:
        raise InputError(f"--{given[0].replace('_', '-')} is for a login; add --from HOST, or leave it out")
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
