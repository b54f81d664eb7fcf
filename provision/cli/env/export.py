from __future__ import annotations

import os
from typing import Any

import click

from provision.agent.envs.export.omissions import NO_HASH, UNREACHABLE, Omission
from provision.agent.envs.layout import minor_of
from provision.agent.envs.model import CONDA
from provision.cli.env.context import EnvContext
from provision.cli.env.options import STORE, plain
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.terminal import counted, escape_controls
from provision.envs.export_folder import CONDA_LIST, README, REQUIREMENTS, require_ours, write_export
from provision.envs.files import open_source
from provision.envs.target import EnvRequestFailed, EnvTarget, typed

_MODULE = "provision.agent.modules._internal.env_lists:Lists"


@click.command()
@click.argument("source", metavar="SNAPSHOT_OR_PREFIX")
@click.option("-o", "--output", required=True, metavar="FOLDER", help="The local folder for the files.")
@click.option("--find-links", multiple=True, metavar="FOLDER", help="A folder on the target with pip's archives.")
@STORE
@target_flags
def export(flags: Flags, source: str, output: str, find_links: tuple[str, ...], store: str | None) -> Exit:
    """Write conda's explicit list and a requirements file, both with hashes, and say what they can't hold.

    The target downloads each pip package, to check that it holds the installed files. If the hash of any package
    is not available, the exit code is 3.

    \b
    Example:
      provision env export '$TEAM_WORK/conda/prod@last-good' -o prod-lock -l lead@alpha
    """
    opened = open_source(source)
    require_ours(output)
    context = EnvContext(flags, "export", store)

    def work(target: EnvTarget) -> Exit:
        given: dict[str, Any] = {"reference": target.path(opened)} if isinstance(opened, str) else {"src": opened}
        folders = list(map(target.path, find_links))
        result = target.ask(f"Export {source}", _MODULE, store=target.store, find_links=folders, **given)
        conda, pip = typed(list[str], result, "conda"), typed(list[str], result, "pip")
        omissions, is_conda = typed(list[Omission], result, "omissions"), typed(str, result, "kind") == CONDA
        is_short = any(one.kind == NO_HASH for one in omissions)
        if any(one.detail == UNREACHABLE for one in omissions) and os.path.exists(os.path.join(output, REQUIREMENTS)):
            raise EnvRequestFailed(f"an index could not be reached, so the earlier export in {output} stays as it is")
        count = sum(not line.startswith("--") for line in pip)
        commands = _commands(is_conda, typed(str, result, "python"), bool(pip), typed(bool, result, "sees_base"))
        lacks = [f"  {one.kind}: {one.name}" + f" ({one.detail})" * bool(one.detail) for one in omissions]
        said = ["To build it, in that folder:", *(f"  {command}" for command in commands)]
        lacking = ["These files can't hold the following, which `provision env snapshot` records:", *lacks] * bool(
            lacks
        )
        readme = [f"The packages of {typed(str, result, 'prefix')}.", *said, *lacking]
        files = {CONDA_LIST: ["@EXPLICIT", *conda]} if is_conda else {}
        written = write_export(output, {**files, REQUIREMENTS: pip, README: list(map(escape_controls, readme))})
        context.document.update(files=written, conda=len(conda), pip=count, commands=commands, omitted=plain(omissions))
        held = [counted(len(conda), "conda package")] * is_conda + [counted(count, "pip package")]
        context.show([[f"Wrote {' and '.join(held)} to ", (output, "bold")], *([line] for line in said)])
        context.show(([(line, "yellow")] for line in lacking), is_problem=is_short)
        return Exit.ATTENTION if is_short else Exit.DONE

    return context.run(work)


def _commands(is_conda: bool, python: str, has_pip_packages: bool, sees_base: bool) -> list[str]:
    """With --no-deps, since a dependency may be among what the files can't hold."""
    venv = f"python{minor_of(python)} -m venv {'--system-site-packages ' * sees_base}./env"
    install = f"./env/bin/python -m pip install --require-hashes --no-deps -r {REQUIREMENTS}"
    return [f"conda create -p ./env --file {CONDA_LIST}" if is_conda else venv, *[install] * has_pip_packages]
