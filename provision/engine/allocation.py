"""The job that one login holds for the `slurm` keyword, and the turns that the two agents take at the journal."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence

from provision.agent.protocol import Operation
from provision.engine.placement import Booking
from provision.engine.routes import Route
from provision.errors import AgentError, Unreachable
from provision.transport.session import Offers, Reply, Session
from provision.transport.srun import NoJob, SlurmJob, SlurmRpcClient


class Allocation:
    """At most one job at a time: where a team may run only one, a second would wait for the first for ever."""

    def __init__(self, route: Route, vet: Callable[[Reply], Reply], has_changed: Callable[[], bool]) -> None:
        self._route, self._vet, self._has_changed = route, vet, has_changed
        self._job: SlurmJob | None = None
        self._held: tuple[Session, Booking] | None = None
        self._is_jobs_turn = False
        self.last_words: list[Reply] = []  # for the end of the run

    def run(
        self,
        login: Session,
        booking: Booking,
        operations: Sequence[Operation],
        offers: Offers,
        show: Callable[[str], None],
    ) -> Iterator[Reply]:
        """Trouble with the job fails the task at hand, and whatever may run after that gets a new job."""
        while operations:
            answered = 0
            try:
                for reply in self._replies(login, booking, operations, offers, show):
                    answered += 1
                    yield reply
                return
            except NoJob as error:
                self._drop()
                failure = {"changed": False, "failed": True, "msg": f"slurm: {error}"}
            rest = operations[answered:]
            hit = [operation for operation in rest if operation.task == rest[0].task]
            yield from (Reply(dict(failure)) for _ in hit)
            operations = rest[len(hit) :] if hit and not hit[0].halts else ()

    def _replies(
        self,
        login: Session,
        booking: Booking,
        operations: Sequence[Operation],
        offers: Offers,
        show: Callable[[str], None],
    ) -> Iterator[Reply]:
        desk = SlurmRpcClient(login, self._vet)
        if booking.is_preview:
            self.pause()
            desk.ask("find")
            yield from map(self._vet, login.run(operations, offers, show))
            return
        job = self._job_for(desk, booking, show)
        if not self._is_jobs_turn:
            self._hand_over(desk)
            self._is_jobs_turn = True
        with self._watching(job):
            for reply in map(self._unless_last, job.session.run(operations, offers, show)):
                # Slurm signals a task's command and the agent alike, and the command may be the first to die.
                if reply.result.get("failed") and job.is_ending():
                    raise Unreachable("Slurm ended it")
                yield reply

    def _job_for(self, desk: SlurmRpcClient, booking: Booking, show: Callable[[str], None]) -> SlurmJob:
        if self._job and self._held == (desk.session, booking):
            return self._job
        self.release()

        def tell(message: str) -> None:
            show(message)
            booking.tell(message)

        route = self._route
        self._job, self._held = (
            SlurmJob(desk, route.endpoint.python, route.silence, route.stall),
            (desk.session, booking),
        )
        self._job.start(booking.request, tell)
        show("")
        return self._job

    @contextlib.contextmanager
    def _watching(self, job: SlurmJob) -> Iterator[None]:
        try:
            yield
        except (Unreachable, AgentError) as error:
            raise NoJob(job.cause_of_end(error.message)) from None

    def _unless_last(self, reply: Reply) -> Reply:
        if "undoable" in reply.result:
            self.last_words.append(reply)
            raise Unreachable("its agent was told to stop, or heard nothing from the controller; run again")
        return reply

    def _hand_over(self, desk: SlurmRpcClient) -> str | None:
        """Gives the part of the journal that this agent wrote during its turn."""
        part = desk.ask("hand_over", changed=self._has_changed()).get("part")
        if part:
            self.last_words.append(Reply({"undoable": True}))
        return str(part) if part else None

    def pause(self) -> None:
        """Before the login's own agent works again. The job stays."""
        if not self._is_jobs_turn or not self._job or not self._held:
            return
        job, self._is_jobs_turn = self._job, False
        with self._warning_of_loss(job):
            part = self._hand_over(SlurmRpcClient(job.session, self._unless_last))
            run = self._route.settings.run
            if part and not SlurmRpcClient(self._held[0], self._vet).ask("sees", part=part, run=run).get("is_there"):
                self._warn(
                    f"undo can't take back what job {job.id} changed, as its journal is on {job.node} alone; "
                    "put the cluster's state_dir on shared storage"
                )

    def release(self) -> None:
        self.pause()
        if (job := self._job) and job.id:
            with self._warning_of_loss(job):
                self.last_words.append(job.session.call("finish", outcome="ok", changed=self._has_changed(), last=True))
        self._drop()

    @contextlib.contextmanager
    def _warning_of_loss(self, job: SlurmJob) -> Iterator[None]:
        """For a job that ends between tasks."""
        try:
            with self._watching(job):
                yield
        except NoJob as error:
            self._warn(f"slurm: {error}")
            self._drop()

    def _warn(self, message: str) -> None:
        self.last_words.append(Reply({}, warnings=[message]))

    def _drop(self) -> None:
        job = self._job
        self.abandon()
        if job:
            job.release()

    def abandon(self) -> None:
        if self._job:
            self._job.abandon()
        self._job, self._held, self._is_jobs_turn = None, None, False
