"""For each kind of recorded item: whether it is still as we left it, and the steps that remove it."""

import os
import re
from typing import Any, Callable, List, NamedTuple, Optional

from provision.agent import steps
from provision.agent.content import Content
from provision.agent.filesystem import DIRECTORY, FILE, LINK
from provision.agent.guard.watched import is_only_key_file
from provision.agent.journal import claims
from provision.agent.journal.claims import text_digest
from provision.agent.prune import file_parts
from provision.agent.prune.record import Item
from provision.agent.schedules import install
from provision.agent.steps import StepGenerator
from provision.agent.system.lines import Lines
from provision.agent.tools.cron.crontab import Crontab
from provision.agent.tools.cron.table import Table
from provision.agent.tools.git.config import changed_config, config_values
from provision.agent.view import View

_CHANGED = "it was changed after the run that made it"
_MAX_BLANK_BYTES = 1024

Removal = Callable[[], StepGenerator[None]]


class Verdict(NamedTuple):
    """With neither field, nothing of ours is there."""

    removal: Optional[Removal] = None
    obstacle: str = ""


def described(item: Item) -> str:
    first, _, second = item.name.partition("\n")
    if item.hidden:
        return "something that a task with no_log made"
    if item.kind in claims.CRON_ENTRIES:
        return f"the {item.kind} '{item.name}'"
    return {
        claims.BLOCK: f"the block '{first}' in {item.path}",
        claims.LINE: f"a line in {item.path}",
        claims.INI_OPTION: f"the option {first + '.' if first else ''}{second} in {item.path}",
        claims.GIT_SETTING: f"the setting {item.name} in {item.path}",
        claims.SCHEDULE: f"the schedule '{os.path.basename(item.path)}'",
        claims.EDITED_FILE: f"the empty file {item.path}",
    }.get(item.kind, f"the {item.kind} {item.path}")


def examine(view: View, item: Item) -> StepGenerator[Verdict]:
    if item.kind in claims.CRON_ENTRIES:
        return (yield from _cron_entry(item))
    if item.kind == claims.SCHEDULE:
        return _schedule(view, item)
    if item.kind in claims.WHOLE_ENTRIES:
        return _entry(view, item)
    if view.kind(item.path) != FILE:
        return Verdict()
    if item.kind == claims.GIT_SETTING:
        return (yield from _git_setting(view, item))
    found = file_parts.find(item, Lines(view.read(item.path) or b""))
    if not found.is_intact:
        return Verdict(obstacle=_CHANGED if found.places else "")
    return Verdict(_taking(steps.Edit(item.path, lambda old: old and file_parts.without(item, old))))


def _taking(step: steps.Step[Any]) -> Removal:
    def removal() -> StepGenerator[None]:
        yield step

    return removal


def _entry(view: View, item: Item) -> Verdict:
    entry = view.entry(item.path, follow=False)
    if entry is None:
        return Verdict()
    if item.kind == claims.EDITED_FILE:
        # It was made to hold a block or setting. With anything else in it, it is the user's.
        if entry.kind != FILE or entry.size > _MAX_BLANK_BYTES or view.content(item.path).read().strip():
            return Verdict()
    elif item.kind == claims.FOLDER and entry.kind == DIRECTORY:
        if view.names(item.path):
            return Verdict(obstacle="it is not empty")
    elif item.kind == claims.LINK and entry.kind == LINK:
        if text_digest(entry.target) not in item.digests:
            return Verdict(obstacle=_CHANGED)
    elif item.kind != claims.FILE or entry.kind != FILE or view.content(item.path).sha1 not in item.digests:
        return Verdict(obstacle=_CHANGED)
    if entry.uid != os.geteuid() and os.geteuid() != 0:
        return Verdict(obstacle="it now belongs to someone else")
    if is_only_key_file(view, view.resolve(item.path, follow=False)):
        return Verdict(obstacle="without it no key could log in")
    return Verdict(_taking(steps.Absent(item.path, only_empty=True)))


def _git_setting(view: View, item: Item) -> StepGenerator[Verdict]:
    def our_values() -> StepGenerator[List[str]]:
        values = yield from config_values(view.read(item.path), item.name, item.path)
        return [value for value in values if text_digest(value) in item.digests]

    def removal() -> StepGenerator[None]:
        yield steps.Exclusive(item.path, follow=True)  # machines with homes of their own may share the file
        for value in (yield from our_values())[:1]:
            pattern = "^" + re.sub(r"[\\.\[(){*+?|^$]", r"\\\g<0>", value) + "$"  # --fixed-value needs git 2.30
            unset = ["--unset", "--", item.name, pattern]
            new = yield from changed_config(view.read(item.path) or b"", unset, item.path)
            yield steps.File(item.path, Content.of(new))

    ours = yield from our_values()
    return Verdict(removal) if len(ours) == 1 else Verdict(obstacle=_CHANGED if ours else "")


def _cron_entry(item: Item) -> StepGenerator[Verdict]:
    def line_in(table: Table) -> Optional[str]:
        return table.job(item.name) if item.kind == claims.CRON_JOB else table.variable(item.name)

    def edit(text: Optional[bytes]) -> Optional[bytes]:
        table = Table(text)
        if text_digest(line_in(table) or "") not in item.digests:
            return text
        if item.kind == claims.CRON_JOB:
            table.set_job(item.name, None)
        else:
            table.set_variable(item.name, None, None, None)
        return table.text()

    text = (yield from Crontab(lambda text: text)).old
    if edit(text) == text:
        return Verdict(obstacle=_CHANGED if line_in(Table(text)) else "")
    return Verdict(_taking(Crontab(edit)))


def _schedule(view: View, item: Item) -> Verdict:
    schedule = install.installed(view, item.path)
    if schedule is None:
        return Verdict()
    if install.schedule_digest(schedule) not in item.digests:
        return Verdict(obstacle=_CHANGED)
    return Verdict(lambda: install.remove(view, item.path, schedule))
