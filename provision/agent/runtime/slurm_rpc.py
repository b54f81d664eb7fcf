"""What the controller asks about a job: of the agent on the login node, and of the one inside the job."""

import contextlib
import os
import re
import threading
import time
from typing import Any, Dict, List, Optional

from provision.agent.failure import Failure, explain
from provision.agent.journal.store import newest_first
from provision.agent.protocol import Result
from provision.agent.runtime.link import GAVE_UP, Link
from provision.agent.runtime.loop import AgentState
from provision.agent.runtime.slurm_watchdog import SlurmWatchdog, when_silent
from provision.agent.tools.slurm.clients import Clients, complaint
from provision.agent.tools.slurm.reasons import judge_reason

_SOON_SECONDS = 5
_WIND_DOWN_SECONDS = 30


class SlurmRpc:
    def __init__(self, link: Link, account: AgentState) -> None:
        self._link, self._account = link, account
        self._clients = Clients(account.environment, link.heartbeat)
        self._keeper: Optional[SlurmWatchdog] = None

    def answer(self, question: str, arguments: Dict[str, Any]) -> Result:
        try:
            result: Result = getattr(self, question)(**arguments)
        except (Failure, OSError) as error:
            return {"failed": True, "msg": error.message if isinstance(error, Failure) else explain(error)}
        return result

    def find(self) -> Result:
        return {"srun": self._clients.command("srun"), "umask": self._account.default_umask}

    def forecast(self, flags: List[str]) -> Result:
        """Whether Slurm would take such a job, and start it about now. Nothing is submitted."""
        ran = self._clients.run("srun", "--test-only", *flags, "true", SLURM_TIME_FORMAT="%s")
        said = os.fsdecode(ran.stderr)
        if ran.rc:
            return {"refusal": complaint(said)}
        start = re.search(r"to start at (\d+) ", said)
        return {"is_free": bool(start and int(start.group(1)) < time.time() + _SOON_SECONDS)}

    def keep(self, name: str, patience: float) -> Result:
        self._keeper = SlurmWatchdog(self._link, self._clients, name, patience)
        return {}

    def look(self, name: str) -> Result:
        rows = self._clients.queue("ATPDr", f"--user={os.getuid()}", f"--name={name}", "--states=all")
        if not rows:
            return {}
        number, state, partition, nodes, said = rows[0]
        reason, final_after = judge_reason(said, partition, nodes, self._clients)
        return {"id": number, "state": state, "partition": partition, "reason": reason, "final_after": final_after}

    def release(self) -> Result:
        keeper, self._keeper = self._keeper, None
        if keeper:
            keeper.release()
        return {}

    def move_in(self, patience: float) -> Result:
        """In the job. If srun and the keeper are both killed, nothing else would end it before its time limit."""

        def leave() -> None:
            self._link.cancel()
            time.sleep(_WIND_DOWN_SECONDS)
            os._exit(GAVE_UP)

        when_silent(self._link, patience, leave, threading.Event())
        return {"id": os.environ.get("SLURM_JOB_ID", ""), "node": os.environ.get("SLURMD_NODENAME", "")}

    def hand_over(self, changed: bool) -> Result:
        """End this agent's part of the journal, so that the parts of a run lie in the order of their changes."""
        journal = self._account.journal
        if journal is None or journal.folder is None:
            return {}
        part, self._account.journal = os.path.basename(journal.folder), journal.sequel()
        return {"part": part} if journal.close("ok", changed) else {}

    def sees(self, part: str, run: str) -> Result:
        with contextlib.suppress(Failure, OSError):
            for stored in newest_first(self._account.state_dir):
                if os.path.basename(stored.folder) == part:
                    return {"is_there": stored.id == run}
        return {"is_there": False}
