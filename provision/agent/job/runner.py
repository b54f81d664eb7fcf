"""What job.pyz does: `job.pyz TOKEN` from its trigger, or `job.pyz --now [RUN]` by hand."""

import contextlib
import json
import os
import signal
import sys
import time
from typing import Callable, Iterator, List, Optional

from provision.agent.failure import Cancelled, Failure, explain
from provision.agent.job.log import Log
from provision.agent.job.run import ATTENTION, FAILED, INTERRUPTED, JobRun
from provision.agent.job.storage_timeout import with_timeout
from provision.agent.job.team_check import TeamCheck, check_team
from provision.agent.protocol import Reply
from provision.agent.runtime import frames
from provision.agent.runtime.frames import Message
from provision.agent.schedules.schedule import SETTINGS_FILE, Schedule, dumps
from provision.agent.schedules.slurm_chain import Chain, chain_ended
from provision.agent.schedules.status_dir import publish, replace_file
from provision.agent.schedules.summary import CHAIN_TASK, TEAM_TASK, Summary, Trouble, last_summary
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat, TimedOut
from provision.agent.system.locks import Lock
from provision.agent.system.process import run_process
from provision.agent.system.program_errors import error_line
from provision.agent.system.wire_text import to_wire

_HELPER_SECONDS = 300


def main(argv: List[str], plan: bytes, add_code: Callable[[bytes], None]) -> int:
    os.umask(0o077)
    path = os.path.join(os.path.dirname(os.path.abspath(argv[0])), SETTINGS_FILE)
    try:
        if len(argv) < 2:
            raise Failure(f"usage: python3 {argv[0]} --now")
        with open(path, "rb") as file:
            schedule = Schedule.parse(file.read(), path)
            added = os.fstat(file.fileno()).st_mtime
    except FileNotFoundError:
        return 0
    except (Failure, OSError) as error:
        sys.stderr.write(f"{error}\n")
        return FAILED
    is_by_hand = argv[1] == "--now"
    if not is_by_hand and argv[1] != schedule.token:
        return 0
    decoder = frames.Decoder()
    decoder.feed(plan)
    run = argv[2] if is_by_hand and len(argv) > 2 else f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    return _JobMain(schedule, run, is_by_hand, is_watched=len(argv) > 2).go(decoder.next() or {}, add_code, added)


class _JobMain:
    def __init__(self, schedule: Schedule, run: str, is_by_hand: bool, is_watched: bool) -> None:
        """If `is_watched`, a controller reads our output. A trigger gets none, or cron would mail it."""
        self._schedule, self._run, self._is_by_hand, self._is_watched = schedule, run, is_by_hand, is_watched
        self._heartbeat, self._log = Heartbeat(self._show), Log(schedule.logs)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *ignored: setattr(self._heartbeat, "cancelled", True))

    def _show(self, line: str) -> None:
        if self._is_by_hand:
            with contextlib.suppress(OSError):
                sys.stdout.buffer.write(os.fsencode(line + "\n"))
                sys.stdout.flush()

    def _report_step(self, step: Message) -> None:
        self._show(json.dumps(to_wire(step)) if self._is_watched else f"{step['status']}: {step['name']}")

    def go(self, plan: Message, add_code: Callable[[bytes], None], added: float) -> int:
        schedule = self._schedule
        with contextlib.suppress(OSError):
            os.makedirs(schedule.logs, 0o700, exist_ok=True)
        job_run = JobRun(schedule, self._run, self._is_by_hand, self._log, self._heartbeat, self._report_step)
        # First, so that the next run is queued whatever happens to this one.
        broken_chain = self._extend_chain()
        try:
            with self._lock() as is_alone:
                team = check_team(schedule, plan, self._heartbeat) if is_alone else None
                if team:
                    self._log.write(TEAM_TASK, team.output)
                if not is_alone:
                    job_run.note("Start", ATTENTION, "the last run is still going, so this one did nothing")
                    if broken_chain:
                        job_run.note(CHAIN_TASK, FAILED, broken_chain)
                elif not (team and team.has_updated):
                    self._work(job_run, plan, add_code, added, broken_chain, team)
            if team and team.has_updated:
                self._start_again()
        except Cancelled:
            return INTERRUPTED
        if job_run.exit in (FAILED, INTERRUPTED) and not (self._is_by_hand and job_run.exit == INTERRUPTED):
            self._run_on_failure(job_run)
        return job_run.exit

    def _start_again(self) -> None:
        """An update may have replaced this job, or removed it."""
        self._report_step({"name": TEAM_TASK, "status": "changed", "reply": Reply({"changed": True})._asdict()})
        path = os.path.join(self._schedule.folder, SETTINGS_FILE)
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            schedule = Schedule.parse(file.read(), path)
            os.execv(schedule.python, [*schedule.argv, *(sys.argv[1:] if self._is_by_hand else [schedule.token])])

    def _work(
        self,
        job_run: JobRun,
        plan: Message,
        add_code: Callable[[bytes], None],
        added: float,
        broken_chain: Optional[str],
        team: Optional[TeamCheck],
    ) -> None:
        schedule, started, last = self._schedule, time.time(), last_summary(self._schedule)
        since = max(added, last.since if last else 0) if self._is_by_hand else started
        via = "cron" if schedule.via == "cron" else "sbatch"  # a summary's readers know Slurm by this one name
        about = (schedule.name, schedule.playbook, schedule.target, schedule.at, via, os.uname().nodename)
        ended_before = self._ended_chain()
        known = [Trouble(CHAIN_TASK, "failed", message) for message in (broken_chain, ended_before) if message]
        summary = Summary(*about, since, self._run, started, None, None, known, last.areas if last else [])
        self._log.write(f"run {self._run} starts on {os.uname().nodename}" + ", by hand" * self._is_by_hand, [])
        self._save_summary(summary)
        with contextlib.suppress(OSError):
            with_timeout(lambda: publish(schedule, summary))
        if team and team.failure:
            job_run.note(TEAM_TASK, FAILED, team.failure)
        if team and team.held_back:
            job_run.note(TEAM_TASK, ATTENTION, f"this job holds back its changes, as {team.held_back}")
            for step in plan["steps"]:
                step["operation"]["check"] = True
        job_run.work(plan, add_code)
        self._heartbeat.cancelled = False
        broken_chain = broken_chain and self._extend_chain()
        if broken_chain:
            job_run.note(CHAIN_TASK, FAILED, broken_chain)
        troubles = job_run.troubles + (known if ended_before else [])
        summary = summary._replace(ended=time.time(), exit=job_run.exit, troubles=troubles)
        summary = summary._replace(areas=job_run.areas, limits=job_run.limits)
        try:
            if Disk(self._heartbeat).fresh_entry(schedule.folder):  # another machine may have removed it meanwhile
                with_timeout(lambda: publish(schedule, summary))
        except OSError as error:
            job_run.note("Publish the summary", ATTENTION, f"can't write in {schedule.status_dir}: {error.strerror}")
        self._save_summary(summary._replace(exit=job_run.exit))
        self._log.write(f"run {self._run} ends with exit {job_run.exit}", [])

    def _save_summary(self, summary: Summary) -> None:
        with contextlib.suppress(OSError):
            replace_file(self._schedule.last_file, dumps(summary.record()), 0o600)

    def _extend_chain(self) -> Optional[str]:
        """Submit the next run to Slurm. Returns what to tell the user, if that fails."""
        if self._is_by_hand or self._schedule.via != "sbatch":
            return None
        heartbeat = Heartbeat()
        heartbeat.allow(_HELPER_SECONDS)
        try:
            Chain(self._schedule, heartbeat).extend()
        except (Failure, TimedOut) as failure:
            return chain_ended(self._schedule, failure.message)
        return None

    def _ended_chain(self) -> Optional[str]:
        """A run by hand replaces the last summary, which must go on saying why no job is queued."""
        if self._is_by_hand and self._schedule.via == "sbatch":
            heartbeat = Heartbeat()
            heartbeat.allow(_HELPER_SECONDS)
            with contextlib.suppress(Failure, TimedOut):
                return Chain(self._schedule, heartbeat).why_ended()
        return None

    @contextlib.contextmanager
    def _lock(self) -> Iterator[bool]:
        with contextlib.ExitStack() as held:
            lock, is_alone = Lock(self._schedule.last_file, self._heartbeat), True
            self._heartbeat.allow(0.5)
            try:
                lock.acquire()
                held.callback(lock.release)
            except (Failure, TimedOut):
                is_alone = False
            except OSError as error:
                self._log.write(f"going on without the lock: {explain(error)}", [])
            self._heartbeat.allow(0)
            yield is_alone

    def _run_on_failure(self, job_run: JobRun) -> None:
        schedule, heartbeat = self._schedule, Heartbeat()
        if not schedule.on_failure:
            return
        about = {"PROVISION_SCHEDULE": schedule.name, "PROVISION_TARGET": schedule.target}
        environment = {**schedule.environment, **about, "PROVISION_LOG": self._log.path}
        text = "".join(f"{item.task}: {item.message}\n" for item in job_run.troubles if item.kind == "failed")
        heartbeat.allow(_HELPER_SECONDS)
        os.umask(schedule.umask)
        try:
            argv = ["/bin/sh", "-c", schedule.on_failure]
            ran = run_process(argv, environment["HOME"], environment, os.fsencode(text), heartbeat)
            outcome = f"failed: {error_line(ran)}" if ran.rc else "was called"
        except (Failure, OSError, TimedOut) as error:
            outcome = f"failed: {error}"
        os.umask(0o077)
        self._log.write(f"the on_failure command {outcome}", [])
