"""The job that one login holds for the `slurm` keyword, and which of the two agents writes the journal."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence

from provision.agent.protocol import Operation, Reply, RunEnd
from provision.agent.runtime.slurm_answers import SrunSetup
from provision.engine.placement import JobRequest
from provision.engine.routes import TargetRoute
from provision.errors import AgentError, Unreachable
from provision.transport.session import OfferedFiles, Session
from provision.transport.srun import SlurmJob, SlurmJobError, ask_slurm

_Show = Callable[[str], None]


class Allocation:
    """At most one job at a time: where a team may run only one, a second would wait for the first for ever."""

    def __init__(self, route: TargetRoute, has_changed: Callable[[], bool]) -> None:
        self._route, self._has_changed = route, has_changed
        self._job: SlurmJob | None = None
        self._held: tuple[Session, JobRequest] | None = None
        self._is_jobs_turn = False
        self.run_ends: list[RunEnd] = []  # reported at the end of the run

    def run(
        self, login: Session, request: JobRequest, operations: Sequence[Operation], offers: OfferedFiles, show: _Show
    ) -> Iterator[Reply]:
        """A problem with the job fails the current task, and later tasks get a new job."""
        while operations:
            answered = 0
            try:
                for reply in self._replies(login, request, operations, offers, show):
                    answered += 1
                    yield reply
                return
            except SlurmJobError as error:
                self._drop()
                failure = f"slurm: {error}"
            rest = operations[answered:]
            hit = [operation for operation in rest if operation.task == rest[0].task]
            yield from (Reply.failure(failure) for _ in hit)
            operations = rest[len(hit) :] if hit and not hit[0].halts else ()

    def _replies(
        self, login: Session, request: JobRequest, operations: Sequence[Operation], offers: OfferedFiles, show: _Show
    ) -> Iterator[Reply]:
        if request.is_preview:
            self.pause()
            ask_slurm(login, SrunSetup, "find_srun")
            yield from login.run(operations, offers, show)
            return
        job = self._job_for(login, request, show)
        if not self._is_jobs_turn:
            self._end_journal_part(login)
            self._is_jobs_turn = True
        with self._watching(job):
            for reply in job.session.run(operations, offers, show):
                # Slurm signals a task's command and the agent alike, and the command may be the first to die.
                if reply.result.get("failed") and job.is_ending():
                    raise Unreachable("Slurm ended it")
                yield reply

    def _job_for(self, login: Session, request: JobRequest, show: _Show) -> SlurmJob:
        if self._job and self._held == (login, request):
            return self._job
        self.release()

        def tell(message: str) -> None:
            show(message)
            request.tell(message)

        route = self._route
        self._job, self._held = SlurmJob(login, route.endpoint.python, route.silence, route.stall), (login, request)
        self._job.start(request.request, tell)
        show("")
        return self._job

    @contextlib.contextmanager
    def _watching(self, job: SlurmJob) -> Iterator[None]:
        try:
            yield
        except (Unreachable, AgentError) as error:
            stopped = "its agent was told to stop, or heard nothing from the controller; run again"
            raise SlurmJobError(job.cause_of_end(stopped if job.session.run_end else error.message)) from None

    def _end_journal_part(self, session: Session) -> str:
        """The name of the part of the journal that this agent wrote during its turn, if any."""
        part = ask_slurm(session, str, "end_journal_part", changed=self._has_changed())
        if part:
            self.run_ends.append(RunEnd(undoable=True))
        return part

    def pause(self) -> None:
        """Before the login's own agent works again. The job stays."""
        if not self._is_jobs_turn or not self._job or not self._held:
            return
        job, self._is_jobs_turn = self._job, False
        with self._warning_of_loss(job):
            part = self._end_journal_part(job.session)
            run = self._route.settings.run
            if part and not ask_slurm(self._held[0], bool, "has_journal_part", part=part, run=run):
                self._warn(
                    f"the changes of job {job.id} can't be undone, as its journal is only on {job.node}; "
                    "put the cluster's state_dir on shared storage"
                )

    def release(self) -> None:
        self.pause()
        if (job := self._job) and job.id:
            with self._warning_of_loss(job):
                job.session.finish("ok", self._has_changed(), last=True)
        self._drop()

    @contextlib.contextmanager
    def _warning_of_loss(self, job: SlurmJob) -> Iterator[None]:
        """For a job that ends between tasks."""
        try:
            with self._watching(job):
                yield
        except SlurmJobError as error:
            self._warn(f"slurm: {error}")
            self._drop()

    def _warn(self, message: str) -> None:
        self.run_ends.append(RunEnd(warnings=[message]))

    def _drop(self) -> None:
        job = self._job
        self.abandon()
        if job:
            job.release()

    def abandon(self) -> None:
        if self._job:
            self._job.abandon()
            if self._job.id and self._job.session.run_end:
                self.run_ends.append(self._job.session.run_end)
        self._job, self._held, self._is_jobs_turn = None, None, False
