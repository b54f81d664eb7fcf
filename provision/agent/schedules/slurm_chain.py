"""A schedule without cron: a Slurm job that first submits its successor, for the same clock time."""

import os
import time
from typing import List, NamedTuple, Optional

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.failure import Failure, explain
from provision.agent.journal.records import Record
from provision.agent.schedules.schedule import Schedule
from provision.agent.steps import Notice, StepGenerator
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.process import run_process
from provision.agent.system.program_errors import error_line
from provision.agent.tools.slurm.clients import SlurmClients
from provision.agent.tools.slurm.reasons import judge_reason

# A node's clock may lag the controller's, and "the next 03:00" would then be today's again.
_CLOCK_SKEW_SECONDS = 600
_HELD = ("JobHeld", "launch failed")


class PendingJob(NamedTuple):
    id: str
    reason: str
    cannot_start: bool = False


class Chain:
    def __init__(self, schedule: Schedule, heartbeat: Heartbeat) -> None:
        self._schedule, self._heartbeat = schedule, heartbeat
        # Every job in the chain inherits sbatch's environment, and SBATCH_* or SQUEUE_* would change the request.
        wanted = ("HOME", "USER", "LOGNAME", "PATH", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER")
        self._environment = {name: value for name, value in schedule.environment.items() if name in wanted}

    def _call(self, program: str, words: List[str], stdin: Optional[bytes] = None) -> None:
        try:
            ran = run_process([program, *words], "/", self._environment, stdin, self._heartbeat)
        except OSError as error:
            raise Failure(f"can't run {explain(error)}; is this a Slurm cluster?") from None
        if ran.rc:
            raise Failure(f"{program} failed: {error_line(ran)}")

    def waiting(self) -> List[PendingJob]:
        ours = [f"--user={os.geteuid()}", f"--name={self._schedule.job_name}", "--states=PENDING"]
        clients, jobs = SlurmClients(self._environment, self._heartbeat), []
        try:
            for number, submitted, partitions, nodes, said in clients.queue("iVPDr", *ours):
                reason, final_after = judge_reason(said, partitions, nodes, clients)
                is_final = final_after is not None and self._has_lasted(final_after, submitted)
                jobs.append(PendingJob(number, reason, is_final or reason.startswith(_HELD)))
        except Failure as failure:
            raise Failure(f"can't read Slurm's queue: {failure.message}") from None
        return jobs

    def _has_lasted(self, seconds: int, submitted: str) -> bool:
        """We check only once. A temporary reason appears when the job is submitted, or when it becomes due."""
        now, since = time.time(), int(submitted) if submitted.isdigit() else 0
        due = self._schedule.next_time(since)
        return now - (due if due <= now else since) >= seconds

    def submit(self, begin: Optional[str] = None) -> None:
        schedule = self._schedule
        output = os.path.join(schedule.state_dir, f"{schedule.name}.slurm.out").replace("%", "%%")
        ours = [f"--job-name={schedule.job_name}", f"--begin={begin or schedule.time}", "--dependency=singleton"]
        ours += ["--nodes=1", "--ntasks=1", "--export=ALL", "--chdir=/", f"--output={output}", "--open-mode=truncate"]
        self._call("sbatch", [*schedule.slurm, *ours], os.fsencode(f"#!/bin/sh\n{schedule.command}\n"))

    def cancel(self, jobs: List[PendingJob]) -> None:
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

    def _is_right(self, waiting: List[PendingJob]) -> bool:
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
