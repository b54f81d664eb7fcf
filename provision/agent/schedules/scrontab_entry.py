"""A schedule as an entry in Slurm's scrontab. Slurm queues the job again after each run, so no node submits one."""

import re
import shlex
from typing import List, Optional

from provision.agent.apply.actions import ReadContext, StepContext
from provision.agent.failure import Failure
from provision.agent.journal.records import Record
from provision.agent.schedules.schedule import JOB_FILE, MARKER, Schedule
from provision.agent.schedules.slurm_queue import queued_jobs, why_none_starts
from provision.agent.steps import Notice, StepGenerator
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.cron.crontab import Tables
from provision.agent.tools.cron.scron_table import DISABLED, OPTIONS, ScronTable, enabled
from provision.agent.tools.cron.scrontab import Scrontab


def entry_lines(schedule: Schedule) -> List[str]:
    # scrontab splits options at spaces, and knows no quotes or comments.
    for flag in schedule.slurm:
        if not re.fullmatch(r"[^\s\0]+", flag):
            raise Failure(
                f"scrontab can't be given an empty option, or one with a space or line break, as in {flag!r}; "
                "change schedule_slurm, or use --via sbatch"
            )
    ours = ["--nodes=1", "--ntasks=1", "--chdir=/", "--output=/dev/null", f"--job-name={schedule.job_name}"]
    # The shell writes the output, as its path may have a space.
    command = f"{schedule.command} >{shlex.quote(schedule.slurm_output)} 2>&1"
    # scrontab replaces $NAME with a variable of the table even within quotes, where each $ of ours is.
    job = schedule.cron_time + " " + command.replace("$", "$''")
    return [MARKER + schedule.name, " ".join([OPTIONS, *schedule.slurm, *ours]), job]


def _table(text: Optional[bytes], name: str) -> ScronTable:
    options = rf"{OPTIONS} .*--job-name=provision-{re.escape(name)}-[0-9a-f]{{10}}(\s|$)"
    job = rf"test ! -f .*/schedules/{re.escape(name)}/{re.escape(JOB_FILE)}'? \|\| "
    return ScronTable(text, MARKER + name, f"{options}|{job}")


def _why_no_job(schedule: Schedule, heartbeat: Heartbeat) -> Optional[str]:
    """While the job runs, none waits: Slurm queues the same one again when it ends."""
    jobs = queued_jobs(schedule, heartbeat)
    waiting = [job for job in jobs if job.is_waiting]
    return None if jobs and not waiting else why_none_starts(waiting)


def why_entry_stopped(schedule: Schedule, context: ReadContext) -> Optional[str]:
    found = _table(Scrontab(lambda text: text).current(context), schedule.name).entry()
    if any(line.startswith(DISABLED) for line in found):
        return "its Slurm job was cancelled, which disabled its entry in the scrontab"
    if not set(entry_lines(schedule)[1:]) <= set(found):
        return "its entry in the scrontab was removed or changed"
    return _why_no_job(schedule, context.heartbeat)


class SetEntry(Scrontab):
    """The entry of this name has these lines; none removes it."""

    def __init__(self, name: str, lines: List[str], detail: str = "") -> None:
        super().__init__(self._edit, detail)
        self._name, self._lines = name, lines

    def _edit(self, text: Optional[bytes]) -> Optional[bytes]:
        return _table(text, self._name).with_entry(self._lines)

    def _write(self, context: StepContext, tables: Tables) -> None:
        old, new = (_table(text, self._name).entry() for text in tables)
        with context.recorder.announcing("scrontab", name=self._name, old=old, new=new):
            super()._write(context, tables)


class QueueEntry(SetEntry):
    """The schedule has its entry, and a job that can start. Only writing the table replaces a held or lost job."""

    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule.name, entry_lines(schedule), f"(daily at {schedule.time})")
        self._schedule = schedule

    def _needs_writing(self, context: ReadContext, tables: Tables) -> bool:
        return tables.new != tables.old or _why_no_job(self._schedule, context.heartbeat) is not None


class _RevertEntry(SetEntry):
    def __init__(self, record: Record) -> None:
        super().__init__(record["name"], record["old"])
        self._written = record["new"]

    def _edit(self, text: Optional[bytes]) -> Optional[bytes]:
        found = _table(text, self._name).entry()
        if found == self._lines:
            return text
        if list(map(enabled, found)) != list(map(enabled, self._written)):
            raise Failure("those lines were changed after the run")
        return super()._edit(text)


def revert_entry(record: Record) -> StepGenerator[None]:
    try:
        yield _RevertEntry(record)
    except Failure as failure:
        yield Notice(f"left as it is: the scrontab, for '{record['task']}': {failure.message}", attention=True)
