"""A second agent behind srun, in a job of its own."""

from __future__ import annotations

import contextlib
import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from provision.agent.failure import Failure
from provision.agent.runtime.slurm_answers import Forecast, JobLocation, JobState, SrunSetup
from provision.agent.tools.slurm.clients import JOB_PREFIX, slurm_error
from provision.errors import AgentError, Unreachable
from provision.transport.bootstrap import Bootstrap, NoAgent, NoPython
from provision.transport.prompts import one_line
from provision.transport.relayed import RelayedPipe
from provision.transport.session import Session

T = TypeVar("T")

DEFAULT_TIME = "1:00:00"

_FIRST_LOOK_SECONDS, _LAST_LOOK_SECONDS = 0.3, 20.0
_PREFERENCE_SECONDS = 30.0  # how long we wait for a partition that seemed free before trying all
_PRINTED_TAIL_BYTES = 4096
# One task per node holds the nodes, and only the first goes on. The trap lets the agent clean up when Slurm stops it.
# Without SLURM_OVERLAP, an srun in a task would wait for ever for the resources of the agent's own step.
_PROLOGUE = '[ "$SLURM_PROCID" = 0 ] || exit 0; trap : TERM; export SLURM_OVERLAP=1; '


@dataclass(frozen=True)
class SrunOptions:
    partition: tuple[str, ...] = ()
    time: str = DEFAULT_TIME
    nodes: str = "1"
    cpus: str = ""
    mem: str = ""
    account: str = ""
    qos: str = ""
    constraint: str = ""
    hint: str = ""
    gres: str = ""
    args: tuple[str, ...] = ()

    def resource_flags(self) -> list[str]:
        values = {name: getattr(self, name) for name in ("time", "mem", "account", "qos", "constraint", "hint", "gres")}
        values |= {"cpus-per-task": self.cpus, "nodes": self.nodes}
        return [*self.args, *(f"--{flag}={value}" for flag, value in values.items() if value)]

    def flags(self) -> list[str]:
        where = [f"--partition={','.join(self.partition)}"] if self.partition else []
        return [*self.resource_flags(), *where, f"--ntasks={self.nodes}", "--ntasks-per-node=1"]


class SlurmJobError(Exception):
    """The job could not start, or has ended. The login still works."""


class _StillQueued(Exception):
    pass


class PendingTimer:
    """How long a queued job has had a reason that may be final."""

    def __init__(self) -> None:
        self._final_after: object = None
        self._since = 0.0

    def is_final(self, seen: JobState, now: float) -> bool:
        seconds = seen.final_after if seen.state == "PENDING" else None
        if seconds != self._final_after:
            self._final_after, self._since = seconds, now
        return isinstance(seconds, int) and now - self._since >= seconds


def ask_slurm(session: Session, answer_type: type[T], question: str, **arguments: Any) -> T:
    """Call the method `question` of the agent's SlurmRpc."""
    try:
        needs = "provision.agent.runtime.slurm_rpc"
        return session.ask(answer_type, "slurm", needs, question=question, arguments=arguments)
    except Failure as failure:
        raise SlurmJobError(one_line(failure.message)) from None


class SlurmJob:
    """One job and its agent. Call `release` whatever happens, and before the login ends."""

    session: Session

    def __init__(self, login: Session, python: str | None, silence: float, stall: float) -> None:
        self._login, self._python, self._silence, self._stall = login, python, silence, stall
        self._patience = 2 * silence
        self._name, self._limit = "", ""
        self._pipe: RelayedPipe | None = None
        self._kept_alive: list[Session] = []
        self._is_over = threading.Event()
        self.id = self.node = ""

    def start(self, request: SrunOptions, tell: Callable[[str], None]) -> None:
        """Waits for as long as the queue takes. `tell` gets the job's id and its reason, whenever that changes."""
        (srun, umask), self._limit = ask_slurm(self._login, SrunSetup, "find_srun"), request.time
        threading.Thread(target=self._beat, daemon=True).start()
        starter = Bootstrap(self._python)
        *preferred, last = self._choices(request)
        printed = b""
        for choice in preferred:
            try:
                printed = self._queue(srun, choice, starter, tell, time.monotonic() + _PREFERENCE_SECONDS)
            except _StillQueued:
                self._cancel()
        printed = printed or self._queue(srun, last, starter, tell, None)
        assert self._pipe
        try:
            starter.start(self._pipe, printed=printed)
            # The login's variables come with the job, as they do with sbatch.
            settings = self._login.settings._replace(login_env=False, umask=umask)
            self.session = Session(self._pipe, settings, self._silence, self._stall)
            self.id, self.node = ask_slurm(self.session, JobLocation, "enter_job", patience=self._patience)
        except NoPython as error:
            raise SlurmJobError(f"on the compute node: {error.message}") from None
        except (NoAgent, Unreachable, AgentError) as error:
            said = slurm_error(self._pipe.stderr()) if self._pipe.stderr() else error.message
            raise SlurmJobError(f"the job started, but its agent did not: {said}") from None
        self._kept_alive = [self._login, self.session]

    def _choices(self, request: SrunOptions) -> list[SrunOptions]:
        """Given a list, Slurm ignores its order, and rejects it if one name is unknown."""
        if len(request.partition) < 2:
            return [request]
        alone = {name: replace(request, partition=(name,)) for name in request.partition}
        forecasts = {name: ask_slurm(self._login, Forecast, "forecast", flags=alone[name].flags()) for name in alone}
        possible = tuple(name for name in alone if forecasts[name].refusal is None)
        if not possible:
            refusals = "; ".join(f"{name}: {forecast.refusal}" for name, forecast in forecasts.items())
            raise SlurmJobError(f"no partition can run this job ({refusals}); compare it with `sinfo`")
        free = [alone[name] for name in possible if forecasts[name].is_free and len(possible) > 1]
        return [*free[:1], replace(request, partition=possible)]

    def _queue(
        self,
        srun: Sequence[str],
        request: SrunOptions,
        starter: Bootstrap,
        tell: Callable[[str], None],
        until: float | None,
    ) -> bytes:
        """Submit the job, and return what it has printed by the time that it runs."""
        self._name, outer = JOB_PREFIX + os.urandom(4).hex(), self._login
        ask_slurm(self._login, type(None), "start_watchdog", name=self._name, patience=self._patience)
        self._kept_alive = [outer]
        ours = [f"--job-name={self._name}", "--unbuffered", "--input=0", "--wait=0", "--export=ALL", "--chdir=/"]
        shell, dash_c, script, first_stage = starter.argv
        argv = [*srun, "--mpi=none", *request.flags(), *ours, shell, dash_c, _PROLOGUE + script, first_stage]
        self._pipe = pipe = RelayedPipe(outer, argv, outer.greeting().login_env)
        pause, told, pending, printed = _FIRST_LOOK_SECONDS, "", PendingTimer(), b""
        next_look = time.monotonic() + pause
        # A site's wrapper around srun may print before there is a job.
        while not starter.has_begun(printed):
            data = pipe.receive(max(0.0, next_look - time.monotonic()))
            if data == b"":
                said = slurm_error(printed.decode("utf-8", "replace") + "\n" + pipe.stderr())
                raise SlurmJobError(f"srun could not start a job: {pipe.failure or said}")
            printed = printed[-_PRINTED_TAIL_BYTES:] + (data or b"")
            if time.monotonic() < next_look or starter.has_begun(printed):
                continue
            pause, seen = min(pause * 1.5, _LAST_LOOK_SECONDS), self._state()
            next_look = time.monotonic() + pause
            state, reason = seen.state, seen.reason
            is_final = pending.is_final(seen, time.monotonic())
            if state == "PENDING" and until is not None and (time.monotonic() > until or is_final):
                raise _StillQueued()
            if is_final:
                raise SlurmJobError(
                    f"a job with {' '.join(request.resource_flags())} can never start in {seen.partition} ({reason}); "
                    "change the request, or compare it with `sinfo`"
                )
            if state == "CONFIGURING" or (state == "PENDING" and (reason != "None" or pause > 2)):
                why = (
                    "its nodes are starting" if state == "CONFIGURING" else reason.replace("None", "not yet scheduled")
                )
                if told != (told := f"job {seen.id} waits in {seen.partition}: {why}"):
                    tell(told)
        return printed

    def _state(self) -> JobState:
        try:
            return ask_slurm(self._login, JobState, "job_state", name=self._name)
        except SlurmJobError:  # a busy Slurm may not answer squeue, and still start the job
            return JobState()

    def _beat(self) -> None:
        while not self._is_over.wait(self._patience / 6):
            for session in self._kept_alive:
                with contextlib.suppress(Unreachable, ValueError):  # whoever reads from it will find out
                    session.post({"type": "alive"})
                    session.flush()

    def is_ending(self) -> bool:
        return self._state().state not in ("", "RUNNING")

    def cause_of_end(self, fallback: str) -> str:
        """Why the agent has gone. Raises Unreachable if it is the login that has."""
        if self._pipe:
            self._pipe.close()
        said, state = self._pipe.stderr() if self._pipe else "", self._state().state
        if state == "TIMEOUT" or "DUE TO TIME LIMIT" in said:
            return f"job {self.id} reached its time limit of {self._limit}; raise `time`"
        if state == "OUT_OF_MEMORY" or re.search("oom.kill|Out Of Memory", said):
            return f"job {self.id} ran out of memory; raise `mem`"
        if state in ("NODE_FAIL", "PREEMPTED", "CANCELLED") or "CANCELLED" in said:
            what = {"NODE_FAIL": "lost its node", "PREEMPTED": "was preempted"}.get(state, "was cancelled")
            return f"job {self.id} {what}; run again"
        return f"job {self.id} on {self.node} ended early: {slurm_error(said) if said.strip() else fallback}"

    def _cancel(self) -> None:
        ask_slurm(self._login, type(None), "release")
        if self._pipe:
            self._pipe.close()

    def release(self) -> None:
        """Returns once the job is out of the queue."""
        self.abandon()
        if self._pipe and self.id:
            self._pipe.close()
        self._cancel()

    def abandon(self) -> None:
        """Stop sending `alive`. The job's watchdog and its agent then end it, even if the login is gone."""
        self._is_over.set()
