"""Logs in, asks what must be chosen, writes the inventory and prints the next command."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from provision.agent.modules._internal.survey.facts import SiteFacts
from provision.agent.protocol import Operation
from provision.agent.system.typed_json import Malformed, from_json, to_json
from provision.cli import prompts
from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.selection import operator_name
from provision.cli.settings import DEFAULT_INVENTORY
from provision.cli.site_init import inventory_text
from provision.cli.site_init.access import Access, access_of
from provision.cli.site_init.choices import Choices, best_guess, choose
from provision.cli.site_init.project_folder import ProjectFolder
from provision.cli.terminal import Line, Terminal, escape_controls
from provision.engine.events import Activity
from provision.engine.pool import ConnectionPool
from provision.engine.variables import RunVariables
from provision.errors import AgentError, InputError, Place, Unreachable
from provision.inventory.builder import InventoryBuilder
from provision.inventory.model import Inventory
from provision.inventory.native import read_native
from provision.source.yaml_reader import parse_yaml
from provision.team.engine_archive import oldest_minor
from provision.transport.bootstrap import NoPython

_SURVEY = "provision.agent.modules._internal.survey.site:SurveySite"


def init_from(folder: Path, destination: str, **given: Any) -> Exit:
    login, at, _ = destination.rpartition("@")
    if at and given["user"] not in (None, login):
        raise InputError(f"it names the login {login}, and -u names {given['user']}; give only one", Place("--from"))
    # With an inventory named, a member's joined release stays out of this.
    invoke = click.get_current_context().invoke
    code: Exit = invoke(_with_settings, folder=folder, destination=destination, inventory=(DEFAULT_INVENTORY,), **given)
    return code


@click.command()
@target_flags
def _with_settings(flags: Flags, folder: Path, destination: str, **settings: Any) -> Exit:
    """A command of its own, so that ansible.cfg and the other flags' defaults apply as they will to the next one."""
    flags = flags._replace(become=False, ask_become_pass=False)
    access = access_of(destination, flags, **settings)
    project = ProjectFolder(folder, access.cluster)
    project.check()
    context = CommandContext(
        flags, _parsed(inventory_text.login_only(access), project.file), options_of(flags, journal=False)
    )
    found: list[SiteFacts] = []
    with context.connections() as pool:
        pool.each_target([access.target], lambda name: found.append(_survey(pool, name)), finish=True)
    report = {"target": access.target, "login": access.login, "unreachable": context.unreachable}
    if context.exit_code or not found:
        context.messages.line("Nothing was written.")
        if flags.json:
            context.out.json({**report, "file": None})
        return context.exit_code or Exit.FAILED
    [facts] = found
    can_ask = not flags.json and os.isatty(0) and prompts.has_terminal()
    choices, command = choose(facts, _ask if can_ask else best_guess), _next_command(folder, access, flags)
    has_moved = project.write(inventory_text.whole(access, facts, choices, command))
    command = command if folder == Path() else f"cd {shlex.quote(_for_cd(folder))} && {command}"
    notes = inventory_text.notes(facts, choices)
    if flags.json:
        moved = str(project.sandbox_aside) if has_moved else None
        written = {"file": str(project.file), "moved_sandbox": moved, "chosen": _chosen(choices), "next": command}
        context.out.json({**report, **written, "found": {**to_json(facts), "notes": notes}})
        return Exit.DONE
    for note in notes:
        Terminal(sys.stderr).warning(note)
    context.out.table(_summary(access, facts, choices))
    if has_moved:
        context.out.line(("move   ", "yellow"), f"{project.sandbox} to {project.sandbox_aside}, out of the way")
    context.out.line(("create ", "yellow"), str(project.file))
    context.out.line("Read it, and then preview: ", (command, "bold"))
    return Exit.DONE


def _parsed(text: str, path: Path) -> Inventory:
    builder = InventoryBuilder()
    try:
        read_native([(path, parse_yaml(text, str(path)))], builder)
    except InputError as error:  # its place is in a file that does not exist
        raise InputError(error.message) from None
    return builder.finish([])


def _survey(pool: ConnectionPool, name: str) -> SiteFacts:
    destination = RunVariables(pool).destination(name)
    route = destination.connection.route
    hint = "check the name in USER@HOST, and give a password with -k or a key with --private-key"
    if route.endpoint.connection == "local":
        hint = "leave out the login, or leave out -c local"
    connection = pool.connection(replace(route, endpoint=replace(route.endpoint, refusal_hint=hint)))
    operation = Operation(_SURVEY, {"oldest_minor": oldest_minor()}, name="looking at the site")
    try:
        connection.greeting()
    except NoPython as error:
        raise Unreachable(f"{error.message.partition(';')[0]}; name one with --python PATH") from None
    pool.emit(Activity(name, operation.name))
    result = destination._replace(connection=connection).run_one(operation, lambda text: None).result
    if result.get("failed"):
        raise AgentError(str(result.get("msg")))
    try:
        return from_json(SiteFacts, result.get("facts"))
    except Malformed as error:
        raise AgentError(f"the agent's reply is invalid ({error})") from None


def _ask(question: str, answers: Sequence[str]) -> int:
    numbers = [str(number) for number in range(1, len(answers) + 1)]
    menu = "".join(f"  {number}. {escape_controls(answer)}\n" for number, answer in zip(numbers, answers, strict=True))
    typed = prompts.ask(f"{question}\n{menu}Number [1]: ", echo=True)
    while (number := typed.strip() or "1") not in numbers:
        typed = prompts.ask(f"Type a number from 1 to {len(answers)}, or Enter for 1: ", echo=True)
    return numbers.index(number)


def _next_command(folder: Path, access: Access, flags: Flags) -> str:
    """As it is typed in `folder`. It repeats the flags that belong to this machine, and not in a team's inventory."""
    words = ["provision", "run", "onboarding.yml"]
    words += ["--me"] if operator_name() in (access.user, access.login) else ["-l", access.user]
    if (folder / "ansible.cfg").exists() or {"ANSIBLE_CONFIG", "ANSIBLE_INVENTORY"} & set(os.environ):
        words += ["-i", DEFAULT_INVENTORY]  # those may name another
    config = flags.ssh_config and (flags.ssh_config if folder == Path() else os.path.abspath(flags.ssh_config))
    valued = {"--ssh-config": config, "--ssh-common-args": flags.ssh_common_args, "-T": flags.timeout}
    words += [word for flag, value in valued.items() if value for word in (flag, str(value))]
    return shlex.join([*words, *["-k"] * bool(flags.ask_pass), "--check"])


def _for_cd(folder: Path) -> str:
    return f"./{folder}" if str(folder).startswith("-") else str(folder)


def _chosen(choices: Choices) -> dict[str, str]:
    areas = {**choices.teams.get(choices.group, {}), **choices.personal}
    chosen = {"team_group": choices.group, **{variable: folders[0].path for variable, folders in areas.items()}}
    chosen["slurm_account"] = next(iter(choices.accounts), "")
    chosen["slurm_partition"] = next((partition.name for partition in choices.partitions), "")
    return {name: value for name, value in chosen.items() if value}


def _summary(access: Access, facts: SiteFacts, choices: Choices) -> list[Line]:
    rows = {"account": f"{facts.account} on {access.host}", "team_group": "none", **_chosen(choices)}
    usable = [trigger.name for trigger in facts.triggers if not trigger.problem] + ["sbatch"] * bool(facts.slurm)
    rows |= {
        "nightly jobs": ", ".join(usable) or "none",
        "conda": facts.conda or "none",
        "python": facts.python.version,
    }
    return [[(name.replace("_", " "), "dim"), value] for name, value in rows.items()]
