"""The flags of every command that reaches targets."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import click

from provision.cli import tab_completion
from provision.cli.settings import apply_settings


class Flags(NamedTuple):
    inventory: tuple[str, ...] = ()
    limit: str | None = None
    me: bool = False
    extra_vars: tuple[str, ...] = ()
    connection: str | None = None
    ssh_config: str | None = None
    user: str | None = None
    private_key: str | None = None
    ssh_common_args: str | None = None
    ssh_extra_args: str | None = None
    ask_pass: bool = False
    timeout: int | None = None
    forks: int | None = None
    become: bool = False
    become_user: str | None = None
    ask_become_pass: bool = False
    json: bool = False
    verbose: int = 0
    quiet: bool = False

    @property
    def verbosity(self) -> int:
        return -1 if self.quiet else self.verbose


_SETTINGS_ONLY = (
    "become_method",
    "vault_password_file",
    "vault_id",
    "ask_vault_pass",
    "flush_cache",
    "module_path",
    "connection_password_file",
    "become_password_file",
)
_FILE = click.Path(exists=True, dir_okay=False)
_OPTIONS = [
    click.option(
        "-i",
        "--inventory",
        "--inventory-file",
        multiple=True,
        type=click.Path(readable=False),
        help="An inventory file or folder, or `host,`. Default: inventory/.",
    ),
    click.option(
        "-l",
        "--limit",
        metavar="PATTERN",
        help="Only these users, clusters, groups or targets.",
        shell_complete=tab_completion.targets,
    ),
    click.option("--me", is_flag=True, help="Only your own accounts, found by your login name or PROVISION_USER."),
    click.option(
        "-e", "--extra-vars", multiple=True, metavar="VARS", help="Set variables: name=value, YAML, JSON or @file."
    ),
    click.option("-c", "--connection", type=click.Choice(["ssh", "fabric", "local"]), help="How to reach the targets."),
    click.option("--ssh-config", type=_FILE, help="Use this instead of ~/.ssh/config."),
    click.option("-u", "--user", metavar="USER", help="The login name, if the inventory gives none."),
    click.option("--private-key", "--key-file", type=_FILE, help="The SSH key, if the inventory gives none."),
    click.option("-k", "--ask-pass", is_flag=True, help="Ask once for the login password."),
    click.option("-T", "--timeout", type=click.IntRange(1), metavar="SECONDS", help="How long to try each login node."),
    click.option(
        "-f", "--forks", type=click.IntRange(1), metavar="N", help="How many targets to work on at once. Default: 32."
    ),
    click.option("-b", "--become", is_flag=True, help="Run tasks through sudo."),
    click.option("--become-user", metavar="USER", help="The user to become. Default: root."),
    click.option("-K", "--ask-become-pass", is_flag=True, help="Ask once for the sudo password."),
    click.option("--connection-password-file", "--conn-pass-file", type=_FILE, hidden=True),
    click.option("--become-password-file", "--become-pass-file", type=_FILE, hidden=True),
    click.option("-M", "--module-path", multiple=True, hidden=True),
    click.option("--flush-cache", is_flag=True, hidden=True),
    click.option("--become-method", type=click.Choice(["sudo"]), hidden=True),
    click.option("--ssh-common-args", metavar="ARGS", help="More arguments for ssh."),
    click.option("--ssh-extra-args", hidden=True),
    click.option(
        "--vault-password-file",
        "--vault-pass-file",
        multiple=True,
        metavar="FILE",
        help="A file that holds a vault password, or a script that prints one.",
    ),
    click.option(
        "--vault-id", multiple=True, metavar="[ID@]FILE", help="Like --vault-password-file; FILE may be `prompt`."
    ),
    click.option("-J", "--ask-vault-pass", "--ask-vault-password", is_flag=True, help="Ask for the vault password."),
    click.option("--json", is_flag=True, help="Print one JSON document, and nothing else, on stdout."),
    click.option("-v", "--verbose", count=True, help="Show every task. Repeat it for more detail."),
    click.option("-q", "--quiet", is_flag=True, help="Show only what went wrong."),
]


def target_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets them as its first argument."""

    @functools.wraps(command)
    def configured(**given: Any) -> Any:
        apply_settings(given)
        flags = Flags(**{name: given.pop(name) for name in Flags._fields})
        return command(flags, **{name: value for name, value in given.items() if name not in _SETTINGS_ONLY})

    decorated: Callable[..., Any] = configured
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
