from __future__ import annotations

import re
import shlex
import sys

import click

from provision.cli import exec_output
from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.selection import chosen_or_all
from provision.cli.terminal import Terminal
from provision.engine.adhoc import AdHoc, ExecResult
from provision.errors import InputError
from provision.inventory.ranges import fold


@click.command("exec")
@click.argument("words", nargs=-1, metavar="-- COMMAND")
@click.option("--job", metavar="ID", help="Run on every node of this Slurm job, such as 1728318 or 1728318_2.")
@click.option("--output-dir", metavar="DIR", help="Also keep each node's or target's output here, in NAME.out.")
@target_flags
def command(flags: Flags, words: tuple[str, ...], job: str | None, output_dir: str | None) -> Exit:
    """Run a command on the chosen targets, or on every node of a job. Identical output is shown once.

    A single word is a script for sh. Several words are a program and its arguments, passed as they are.

    \b
    Examples:
      provision exec -l lab -- df -h /tmp
      provision exec -l lead@alpha --job 1728318_2 -- 'py-spy dump --pid $(pgrep -n python)'
    """
    if not "".join(words).strip():
        raise InputError("exec needs a command, as in `provision exec -l new_user -- uptime`")
    if job is not None and not re.fullmatch(r"[0-9]{1,10}([_+][0-9]{1,10})?", job):
        raise InputError(f"--job: expected a job id such as 1728318 or 1728318_2, got {job!r:.60}")
    inventory, names = chosen_or_all(flags)
    if job and len(names) != 1:
        raise InputError(f"--job needs exactly one target, the job's owner, but got {fold(names)}; add -l {names[0]}")
    if output_dir is not None:
        exec_output.make_folder(output_dir)
    context, answers = CommandContext(flags, inventory, options_of(flags, journal=False)), dict[str, ExecResult]()
    with context.connections() as pool:
        adhoc = AdHoc(pool, names)
        answers = adhoc.answers
        adhoc.run(words[0] if len(words) == 1 else shlex.join(words), job)
    answers = {name: answers[name] for name in names if name in answers}
    if flags.json:
        context.out.json(exec_output.document(answers, job))
    else:
        exec_output.print_outputs(context.out, answers, only_failures=flags.quiet)
    exec_output.print_problems(Terminal(sys.stderr), answers)
    if output_dir is not None:
        exec_output.keep(output_dir, answers)
    return Exit.INTERRUPTED if context.was_interrupted else _exit_code(list(answers.values()))


def _exit_code(answers: list[ExecResult]) -> Exit:
    if any(output.rc != 0 for answer in answers for output in answer.outputs.values()):
        return Exit.FAILED
    if any(answer.error for answer in answers):
        return Exit.UNREACHABLE if all(answer.unreachable for answer in answers if answer.error) else Exit.FAILED
    return Exit.ATTENTION if any(answer.attention for answer in answers) else Exit.DONE
