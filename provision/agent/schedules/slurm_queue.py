"""A schedule's jobs in Slurm's queue, and whether they can start."""

import os
import re
import time
from typing import Dict, List, NamedTuple, Optional

from provision.agent.failure import Failure
from provision.agent.schedules.schedule import Schedule
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.slurm.clients import SlurmClients
from provision.agent.tools.slurm.reasons import judge_reason

_HELD = re.compile(r"JobHeld|launch.failed|requeued.held")


class QueuedJob(NamedTuple):
    id: str
    is_waiting: bool
    reason: str = ""
    cannot_start: bool = False


def slurm_environment(schedule: Schedule) -> Dict[str, str]:
    """Every job in a chain inherits sbatch's environment, and SBATCH_* or SQUEUE_* would change a request."""
    wanted = ("HOME", "USER", "LOGNAME", "PATH", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER")
    return {name: value for name, value in schedule.environment.items() if name in wanted}


def queued_jobs(schedule: Schedule, heartbeat: Heartbeat) -> List[QueuedJob]:
    """Those that wait, and those that have started and not yet ended."""
    ours = [f"--user={os.geteuid()}", f"--name={schedule.job_name}"]
    clients, jobs = SlurmClients(slurm_environment(schedule), heartbeat), []
    try:
        for number, state, submitted, partitions, nodes, said in clients.queue("iTVPDr", *ours):
            if state != "PENDING":
                jobs.append(QueuedJob(number, False))
                continue
            reason, final_after = judge_reason(said, partitions, nodes, clients)
            is_final = final_after is not None and _has_lasted(schedule, final_after, submitted)
            jobs.append(QueuedJob(number, True, reason, is_final or bool(_HELD.search(reason))))
    except Failure as failure:
        raise Failure(f"can't read Slurm's queue: {failure.message}") from None
    return jobs


def _has_lasted(schedule: Schedule, seconds: int, submitted: str) -> bool:
    """We check only once. A temporary reason appears when the job is submitted, or when it becomes due."""
    now, since = time.time(), int(submitted) if submitted.isdigit() else 0
    due = schedule.next_time(since)
    return now - (due if due <= now else since) >= seconds


def why_none_starts(waiting: List[QueuedJob]) -> Optional[str]:
    if not all(job.cannot_start for job in waiting):
        return None
    return f"its Slurm job can't start ({waiting[0].reason})" if waiting else "no Slurm job is queued"
