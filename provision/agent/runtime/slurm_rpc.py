"""Answers the controller's questions about a Slurm job, in the agent on the login node and in the job's own."""

import contextlib
import os
import re
import threading
import time
from typing import List, Optional

from provision.agent.failure import Failure, explain
from provision.agent.journal.store import newest_first
from provision.agent.runtime.frames import Message
from provision.agent.runtime.link import GAVE_UP, Link
from provision.agent.runtime.loop import AgentState
from provision.agent.runtime.slurm_answers import Forecast, JobLocation, JobState, SrunSetup
from provision.agent.runtime.slurm_watchdog import SlurmWatchdog, when_silent
from provision.agent.system.typed_json import to_json
from provision.agent.tools.slurm.clients import SlurmClients, slurm_error
from provision.agent.tools.slurm.reasons import judge_reason

_SOON_SECONDS = 5
_WIND_DOWN_SECONDS = 30


class SlurmRpc:
    def __init__(self, link: Link, account: AgentState) -> None:
        self._link, self._account = link, account
        self._clients = SlurmClients(account.environment, link.heartbeat)
        self._watchdog: Optional[SlurmWatchdog] = None

    def answer(self, request: Message) -> None:
        try:
            answer = {"value": to_json(getattr(self, request["question"])(**request["arguments"]))}
        except (Failure, OSError) as error:
            answer = {"failure": error.message if isinstance(error, Failure) else explain(error)}
        self._link.send({"type": "answer", **answer})

    def find_srun(self) -> SrunSetup:
        return SrunSetup(self._clients.command("srun"), self._account.default_umask)

    def forecast(self, flags: List[str]) -> Forecast:
        """Whether Slurm would take such a job, and start it about now. Nothing is submitted."""
        ran = self._clients.run("srun", "--test-only", *flags, "true", SLURM_TIME_FORMAT="%s")
        said = os.fsdecode(ran.stderr)
        if ran.rc:
            return Forecast(refusal=slurm_error(said))
        start = re.search(r"to start at (\d+) ", said)
        return Forecast(is_free=bool(start and int(start.group(1)) < time.time() + _SOON_SECONDS))

    def start_watchdog(self, name: str, patience: float) -> None:
        self._watchdog = SlurmWatchdog(self._link, self._clients, name, patience)

    def job_state(self, name: str) -> JobState:
        rows = self._clients.queue("ATPDr", f"--user={os.getuid()}", f"--name={name}", "--states=all")
        if not rows:
            return JobState()
        number, state, partition, nodes, said = rows[0]
        return JobState(number, state, partition, *judge_reason(said, partition, nodes, self._clients))

    def release(self) -> None:
        watchdog, self._watchdog = self._watchdog, None
        if watchdog:
            watchdog.release()

    def enter_job(self, patience: float) -> JobLocation:
        """In the job. If srun and the watchdog are both killed, nothing else would end it before its time limit."""

        def leave() -> None:
            self._link.cancel()
            time.sleep(_WIND_DOWN_SECONDS)
            os._exit(GAVE_UP)

        when_silent(self._link, patience, leave, threading.Event())
        return JobLocation(os.environ.get("SLURM_JOB_ID", ""), os.environ.get("SLURMD_NODENAME", ""))

    def end_journal_part(self, changed: bool) -> str:
        """Keeps the parts of a run in the order of their changes. Returns the part's name if it can be undone."""
        journal = self._account.journal
        if journal is None or journal.folder is None:
            return ""
        part, self._account.journal = os.path.basename(journal.folder), journal.sequel()
        return part if journal.close("ok", changed) else ""

    def has_journal_part(self, part: str, run: str) -> bool:
        with contextlib.suppress(Failure, OSError):
            for stored in newest_first(self._account.state_dir):
                if os.path.basename(stored.folder) == part:
                    return stored.id == run
        return False
