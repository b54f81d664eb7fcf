"""The `provision` command: finds the subcommand, and turns every outcome into an exit code."""

from __future__ import annotations

import gc
import importlib
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import click

from provision import __version__
from provision.cli import streams
from provision.cli.early_login import CommandLogins
from provision.cli.exits import Exit
from provision.cli.groups import FlagsFirst

# Each is imported only when it is used, so the summaries are kept here.
_COMMANDS = {
    "run": "Run a playbook, or preview it with --check.",
    "undo": "Undo a run.",
    "history": "List the runs recorded on each target.",
    "exec": "Run a command on targets, or on every node of a Slurm job.",
    "env": "Snapshot, compare, diagnose, bisect and restore conda envs and venvs.",
    "schedule": "Add, list, run or remove daily jobs.",
    "publish": "Put a release of this project on the team's storage.",
    "update": "Apply the team's newest release to your own account.",
    "status": "Show who has the newest release, and what the nightly jobs found.",
    "disconnect": "End the logins that are being kept open.",
    "inventory": "List the targets; with -v, their variables.",
    "init": "Make a project, for the sandbox or from one login to a cluster.",
    "doc": "List the modules and roles, or describe one.",
    "eject": "Copy a shipped role into roles/, to change it.",
    "completion": "Print the Tab completion for bash, zsh or fish.",
}
_HIDDEN = ("apply-release",)


class _Commands(FlagsFirst):
    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        logins = extra.pop("logins", None)
        context = super().make_context(info_name, args, parent, **extra)
        context.meta[CommandLogins.__name__] = logins
        return context

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in (*_COMMANDS, *_HIDDEN):
            return None
        command: click.Command = importlib.import_module(f"provision.cli.commands.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*_COMMANDS, *_HIDDEN) and not args[0].startswith("-") and not ctx.resilient_parsing:
            from provision.agent.failure import did_you_mean

            is_playbook = args[0].endswith((".yml", ".yaml"))
            hint = f" (did you mean 'run {args[0]}'?)" if is_playbook else did_you_mean(args[0], _COMMANDS)
            ctx.fail(f"there is no command '{args[0]}'{hint}")
        return super().parse_args(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="provision")
def cli() -> None:
    """Run Ansible-style playbooks on clusters where you have no root: fast, with a true preview and undo.

    \b
    Example:
      provision init && provision run onboarding.yml -l new_user
    """


def invoke(arguments: Sequence[str], release: str | None = None, logins: CommandLogins | None = None) -> int:
    from provision.errors import InputError, Interrupted, ProvisionError

    warnings.showwarning = _show_warning
    try:
        code: Any = cli.main(list(arguments), "provision", standalone_mode=False, obj=release, logins=logins)
        return int(code or Exit.DONE)
    except click.ClickException as error:
        error.show()
        return Exit.BAD_INPUT
    except (click.Abort, KeyboardInterrupt, Interrupted):
        return Exit.INTERRUPTED
    except ProvisionError as error:
        _print_error(str(error))
        return Exit.BAD_INPUT if isinstance(error, InputError) else Exit.FAILED
    except ModuleNotFoundError as error:
        if release is None:
            raise
        _print_error(f"this needs {error.name}, which the team's copy of provision lacks; use a full install for it")
        return Exit.BAD_INPUT


def _show_warning(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
    from provision.cli.terminal import Terminal
    from provision.source.yaml_reader import SourceWarning

    if issubclass(category, SourceWarning):
        Terminal(sys.stderr).warning(str(message))


def _print_error(message: str) -> None:
    from provision.cli.terminal import Terminal

    Terminal(sys.stderr).error(message)


def main(release: str | None = None, logins: CommandLogins | None = None) -> None:
    """`release` is the folder of the unpacked release, if this is a member's command."""
    output = streams.replace_streams()
    if output is None:
        _print_error("standard output is closed, so nothing was done; to discard it, use >/dev/null")
        sys.exit(Exit.BAD_INPUT)
    # SIGTERM and a lost terminal stop the targets in the same way as Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    # Imports make many objects and no garbage, and at exit nothing needs collecting.
    gc.set_threshold(200_000)
    code = invoke(sys.argv[1:], release, logins)
    gc.freeze()
    sys.stdout.flush()
    if reason := output.loss():
        _print_error(
            f"can't write to standard output: {reason}. "
            f"The command continued, and its exit code would have been {code:d}"
        )
        code = code if code in (Exit.BAD_INPUT, Exit.INTERRUPTED) else Exit.FAILED
    sys.exit(code)
