"""Adding and removing a schedule, as steps."""

import contextlib
import os
import time
from typing import Optional

from provision.agent import steps
from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.filesystem import beside
from provision.agent.modes import Mode
from provision.agent.schedules.requirements import cron_is_running, require_private
from provision.agent.schedules.schedule import JOB_FILE, MARKER, SETTINGS_FILE, NewerFormat, Schedule, dumps, is_overdue
from provision.agent.schedules.scrontab_entry import QueueEntry, SetEntry
from provision.agent.schedules.slurm_chain import QueueNextJob
from provision.agent.schedules.summary import last_summary
from provision.agent.steps import Attrs, Notice, StepGenerator, WriteOptions
from provision.agent.system.heartbeat import TimedOut
from provision.agent.system.locks import EXPIRY_SECONDS
from provision.agent.tools.cron.crontab import Crontab, NoCron
from provision.agent.tools.cron.table import Table
from provision.agent.view import View

_Steps = StepGenerator[None]

_FOLDER, _FILE, _IN_PLACE = Attrs(Mode(0o700)), Attrs(Mode(0o600)), WriteOptions(follow=False)


def installed(view: View, folder: str) -> Optional[Schedule]:
    path = os.path.join(folder, SETTINGS_FILE)
    entry = view.entry(path)
    if entry and (entry.uid != os.geteuid() or entry.mode & 0o022):  # it names programs that we run
        raise Failure(f"{path} is not private to this account; add the schedule again")
    return entry and Schedule.parse(view.content(path).read(), path)


def replaceable(view: View, folder: str) -> Optional[Schedule]:
    """What is installed. A damaged schedule counts as none."""
    try:
        return installed(view, folder)
    except NewerFormat:
        raise
    except Failure:
        return None


def schedule_digest(schedule: Schedule) -> str:
    """Of what a person chooses when adding it."""
    return Content.of(dumps([schedule.playbook, schedule.at, schedule.via])).sha1


def waiting_since(view: View, schedule: Schedule) -> float:
    """When the schedule was added or last started, whichever is later."""
    settings, last = view.entry(os.path.join(schedule.folder, SETTINGS_FILE)), last_summary(schedule)
    return max(settings.mtime_ns / 1e9 if settings else 0, last.since if last else 0)


def is_running(view: View, schedule: Schedule) -> bool:
    lock = view.entry(beside(schedule.last_file, "lock"))
    return lock is not None and time.time() - lock.mtime_ns / 1e9 < 2 * EXPIRY_SECONDS


def choose_via(view: View, asked: Optional[str], old: Optional[Schedule]) -> StepGenerator[str]:
    via = asked or (old.via if old else None)
    if via == "scrontab":
        return via
    if via != "sbatch":
        try:
            yield Crontab(lambda table: table)
        except NoCron as failure:
            if via or not view.which("sbatch"):
                remedy = "use --via sbatch" if view.which("sbatch") else "there is no sbatch either"
                raise Failure(f"{failure.message}; {remedy}") from None
            return "sbatch"
    elif not view.which("sbatch"):
        raise Failure(
            f"there is no sbatch on {os.uname().nodename}; use --via cron, or set login_env if a login shell has it"
        )
    return via or "cron"


def add(view: View, wanted: Schedule, old: Optional[Schedule], job: bytes) -> StepGenerator[Schedule]:
    if any(character in "".join(wanted.argv) for character in "\\\n\r"):
        raise Failure(f"cron and Slurm can't be given a backslash or line break, as in {wanted.folder}; set state_dir")
    require_private(view, wanted.state_dir)
    # Each login node has its own crontab. A schedule that works stays put when we connect to another node.
    is_same = old is not None and wanted._replace(node=old.node).token == old.token
    if old and is_same and not is_overdue(old.via, waiting_since(view, old), time.time()):
        wanted = wanted._replace(node=old.node)
    if view.entry(wanted.state_dir) is None:
        yield steps.Directory(os.path.dirname(wanted.state_dir), _above_state_dir(view, wanted.state_dir))
        yield steps.Directory(wanted.state_dir, _FOLDER)
    for folder in (os.path.dirname(wanted.folder), wanted.folder):
        yield steps.Directory(folder, _FOLDER)
    # The trigger first: if it is refused, the schedule that was there goes on as it was.
    try:
        yield from _add_trigger(view, wanted, old)
    except (Failure, TimedOut):
        if not view.names(wanted.folder):
            yield steps.Absent(wanted.folder)
        raise
    for name, data in ((JOB_FILE, job), (SETTINGS_FILE, dumps(wanted.record()))):
        yield steps.File(os.path.join(wanted.folder, name), Content.of(data), _FILE, _IN_PLACE)
    if old and old.token != wanted.token and not _shares_entry(old, wanted):
        yield from _remove_trigger(old)
    if old and old.summary_file() != wanted.summary_file():
        yield from _remove_summary(old)
    return wanted


def _shares_entry(old: Schedule, wanted: Schedule) -> bool:
    """A table has one entry for each name, so the new one has replaced the old."""
    return old.via == wanted.via != "sbatch" and old.node == wanted.node


def _above_state_dir(view: View, state_dir: str) -> Attrs:
    return Attrs() if view.entry(os.path.dirname(state_dir)) else Attrs(Mode(0o755 & ~view.umask | 0o700))


def remove(view: View, folder: str, old: Optional[Schedule]) -> _Steps:
    if view.entry(folder) is None:
        return
    yield steps.Absent(folder)
    if old:
        yield from _remove_trigger(old)
        yield from _remove_summary(old)
    else:
        with contextlib.suppress(NoCron):
            yield _entry(os.path.basename(folder), None)
        try:
            yield SetEntry(os.path.basename(folder), [])
        except NoCron:
            pass
        except Failure as failure:
            yield Notice(f"if it has an entry in the scrontab, that stays, and now does nothing: {failure.message}")


def _entry(name: str, line: Optional[str], detail: str = "") -> Crontab:
    def edit(text: Optional[bytes]) -> Optional[bytes]:
        table = Table(text, MARKER)
        table.set_job(name, line)
        return table.text()

    return Crontab(edit, detail=detail)


def _add_trigger(view: View, schedule: Schedule, old: Optional[Schedule]) -> _Steps:
    if schedule.via == "sbatch":
        yield QueueNextJob(schedule, True)
    elif schedule.via == "scrontab":
        yield from _add_to_scrontab(view, schedule, old)
    elif schedule.node == os.uname().nodename:
        tables = yield from _entry(schedule.name, schedule.cron_line, f"(daily at {schedule.time})")
        if tables.new != tables.old and cron_is_running() is False:
            yield Notice("no cron daemon is running on this machine, and nothing starts the job until one is")


def _add_to_scrontab(view: View, schedule: Schedule, old: Optional[Schedule]) -> _Steps:
    try:
        yield QueueEntry(schedule)
    except Failure as failure:
        # A job that follows a team's releases adds the schedules again, from a node that may not reach Slurm.
        if old and old.token == schedule.token and _has_running_job(view, os.path.dirname(schedule.folder)):
            yield Notice(f"its entry in the scrontab needs no change, but could not be checked: {failure.message}")
        elif isinstance(failure, NoCron):
            hint = "" if view.which("scrontab") else ", or set login_env if a login shell has it"
            raise Failure(f"{failure.message}; use --via sbatch or --via cron{hint}") from None
        else:
            raise


def _has_running_job(view: View, folder: str) -> bool:
    for name in view.names(folder):
        with contextlib.suppress(Failure, OSError):
            schedule = installed(view, os.path.join(folder, name))
            if schedule and is_running(view, schedule):
                return True
    return False


def _remove_trigger(schedule: Schedule) -> _Steps:
    """Only cleanup: a trigger whose token is no longer in the home does nothing."""
    if schedule.via == "cron" and schedule.node != os.uname().nodename:
        yield Notice(f"the old entry stays in the crontab on {schedule.node}, where it now does nothing")
        return
    try:
        if schedule.via == "sbatch":
            yield QueueNextJob(schedule, False)
        else:
            yield SetEntry(schedule.name, []) if schedule.via == "scrontab" else _entry(schedule.name, None)
    except Failure as failure:
        yield Notice(f"the old trigger stays, and now does nothing: {failure.message}")


def _remove_summary(schedule: Schedule) -> _Steps:
    """Otherwise the team would see a schedule that has stopped."""
    path = schedule.summary_file()
    try:
        if path:
            yield steps.Absent(path)
    except (Failure, OSError):
        yield Notice(f"{path} can't be removed, so the team will see this schedule as stopped")
