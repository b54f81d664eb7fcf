"""Follows a command's events, to learn which of its logins depend on nothing that it does first."""

from __future__ import annotations

import os
import re

import click

from provision.cli.early_login import CommandLogins
from provision.cli.flags import Flags
from provision.engine import events
from provision.engine.options import Options
from provision.inventory.model import Inventory
from provision.source.project import current_project
from provision.transport.login_record import WatchedFiles


class EarlyWatch:
    def __init__(self, logins: CommandLogins, flags: Flags, inventory: Inventory, options: Options) -> None:
        self.early, self._logins, self._forks = logins.early(), logins, options.forks
        self._is_chosen = bool(flags.limit or flags.me) or len(inventory.targets) == 1
        playbooks = [] if self._is_chosen else options.playbook.split(" ")
        self._files = WatchedFiles.now(_files_that_choose_logins(flags, playbooks))
        self._first_targets: set[str] = set()  # of the plays up to the first that ran a task
        self._has_run_a_task = False

    @classmethod
    def of_this_command(cls, flags: Flags, inventory: Inventory, options: Options) -> EarlyWatch | None:
        invocation = click.get_current_context(silent=True)
        logins = invocation.meta.get(CommandLogins.__name__) if invocation else None
        return cls(logins, flags, inventory, options) if logins else None

    def __call__(self, event: events.Event) -> None:
        """A task may renew a key, open a tunnel or add a group, even if it reports no change."""
        match event:
            case events.PlayStarted() if not self._has_run_a_task:
                self._first_targets.update(event.targets)
            case events.PlayStarted() | events.Activity(is_pause=True):
                self.early.drop()
            case events.TaskFinished() if event.home:
                self._has_run_a_task = True
                # If the target has no login yet, its task ran somewhere else, perhaps for all of them.
                self.early.drop(event.target if self.early.was_asked_for(event.target) else None)

    def record(self) -> None:
        wanted = [one for one in self.early.wanted if one.name in self._first_targets or not self._first_targets]
        self._logins.record(wanted[: self._forks], self._files, suits_any_playbook=self._is_chosen)


def _files_that_choose_logins(flags: Flags, playbooks: list[str]) -> list[str]:
    settings = current_project().settings
    sources = [source for source in settings.get("DEFAULT_HOST_LIST", []) if os.path.isabs(source)]
    folders = dict.fromkeys([*map(os.path.dirname, [*sources, *playbooks]), ""])
    variables = [os.path.join(folder, name) for folder in folders for name in ("group_vars", "host_vars")]
    configs = [settings.get("CONFIG_FILE") or "ansible.cfg", flags.ssh_config or os.path.expanduser("~/.ssh/config")]
    given = [*flags.extra_vars, *re.split("[,:]", flags.limit or "")]
    named = [os.path.expanduser(text[1:]) for text in given if text.startswith("@")]
    found = [os.path.join(folder, name) for name in filter(None, playbooks) for folder in ("", "playbooks")]
    return [*sources, *variables, *configs, *named, *found]
