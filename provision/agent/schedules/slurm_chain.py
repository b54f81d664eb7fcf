"""A schedule without cron: a Slurm job that first submits its successor, for the same clock time."""

import os
import time
from typing import List, Optional

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.failure import Failure, explain
from provision.agent.journal.records import Record
from provision.agent.schedules.schedule import Schedule, add_command
from provision.agent.schedules.slurm_queue import QueuedJob, queued_jobs, slurm_environment, why_none_starts
from provision.agent.schedules.summary import CHAIN_TASK, last_summary
from provision.agent.steps import Notice, StepGenerator
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.process import run_process
from provision.agent.system.program_errors import error_line

# A node's clock may lag the controller's, and "the next 03:00" would then be today's again.
_CLOCK_SKEW_SECONDS = 600
_REASON_LENGTH = 200  # a summary cuts a message short, and the remedy comes last


def chain_ended(schedule: Schedule, reason: str) -> str:
    command = add_command(schedule.playbook, schedule.at, schedule.name, "scrontab")
    return (
        f"the next job could not be submitted ({reason[:_REASON_LENGTH]}); "
        f"if compute nodes can't submit jobs here, run: {command}"
    )


class Chain:
    def __init__(self, schedule: Schedule, heartbeat: Heartbeat) -> None:
        self._schedule, self._heartbeat = schedule, heartbeat
        self._environment = slurm_environment(schedule)

    def _call(self, program: str, words: List[str], stdin: Optional[bytes] = None) -> None:
        try:
            ran = run_process([program, *words], "/", self._environment, stdin, self._heartbeat)
        except OSError as error:
            raise Failure(f"can't run {explain(error)}; is this a Slurm cluster?") from None
        if ran.rc:
            raise Failure(f"{program} failed: {error_line(ran)}")

    def waiting(self) -> List[QueuedJob]:
        return [job for job in queued_jobs(self._schedule, self._heartbeat) if job.is_waiting]

    def why_ended(self) -> Optional[str]:
        """What the last job said, if it could not submit its successor and nobody has since."""
        last = last_summary(self._schedule)
        said = next((trouble.message for trouble in last.troubles if trouble.task == CHAIN_TASK), "") if last else ""
        if not said or self.waiting():
            return None
        # A job that an earlier release installed gave only the reason and this advice.
        reason, is_earlier, _ = said.partition("; the schedule has stopped, so add it again")
        return chain_ended(self._schedule, reason) if is_earlier else said

    def why_stopped(self) -> Optional[str]:
        return self.why_ended() or why_none_starts(self.waiting())

    def submit(self, begin: Optional[str] = None) -> None:
        schedule = self._schedule
        output = schedule.slurm_output.replace("%", "%%")
        ours = [f"--job-name={schedule.job_name}", f"--begin={begin or schedule.time}", "--dependency=singleton"]
        ours += ["--nodes=1", "--ntasks=1", "--export=ALL", "--chdir=/", f"--output={output}", "--open-mode=truncate"]
        self._call("sbatch", [*schedule.slurm, *ours], os.fsencode(f"#!/bin/sh\n{schedule.command}\n"))

    def cancel(self, jobs: List[QueuedJob]) -> None:
        if jobs:
            self._call("scancel", [job.id for job in jobs])

    def extend(self) -> None:
        """Called by the running job. A requeued job finds its successor already queued."""
        if not self.waiting():
            begin = self._schedule.next_time(time.time() + _CLOCK_SKEW_SECONDS)
            self.submit(time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(begin)))


class QueueNextJob(Action[bool]):
    """The schedule's next job waits in Slurm's queue, or none does."""

    def __init__(self, schedule: Schedule, is_wanted: bool) -> None:
        self.schedule, self.is_wanted = schedule, is_wanted

    def preview(self, context: PreviewContext) -> bool:
        waiting = Chain(self.schedule, context.heartbeat).waiting()
        return not self._is_right(waiting) and self._report(context)

    def apply(self, context: StepContext) -> bool:
        chain = Chain(self.schedule, context.heartbeat)
        waiting = chain.waiting()
        if self._is_right(waiting):
            return False
        kept = [job for job in waiting if self.is_wanted and not job.cannot_start][:1]
        with context.recorder.announcing("queue", schedule=self.schedule.record(), was_queued=bool(waiting)):
            if self.is_wanted and not kept:
                chain.submit()
            chain.cancel([job for job in waiting if job not in kept])
        return self._report(context)

    def _is_right(self, waiting: List[QueuedJob]) -> bool:
        return [job.cannot_start for job in waiting] == ([False] if self.is_wanted else [])

    def _report(self, context: StepContext) -> bool:
        verb, detail = ("submit", f"(daily at {self.schedule.time})") if self.is_wanted else ("cancel", "")
        context.report.add(verb, f"the Slurm job {self.schedule.job_name}", detail)
        return True


def revert_queue(record: Record) -> StepGenerator[None]:
    try:
        yield QueueNextJob(Schedule.of(record["schedule"], "the journal"), record["was_queued"])
    except Failure as failure:
        yield Notice(f"left as it is: the Slurm job of '{record['task']}': {failure.message}", attention=True)
