"""Where a walk's workers run: here, or on every node of the job that the `slurm` keyword made."""

import os
import sys
from typing import List, NamedTuple

from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.slurm.clients import JOB_PREFIX, SlurmClients
from provision.agent.tools.walk.limits import WalkLimits, cores, folder_budget, worker_count
from provision.agent.tools.walk.spawn import local_command


class WorkerHost(NamedTuple):
    node: str  # "" for this one
    command: List[str]


def worker_hosts(limits: WalkLimits, heartbeat: Heartbeat) -> List[WorkerHost]:
    """One for each worker."""
    job = dict(os.environ)
    if not sys.executable:
        return []
    if not job.get("SLURM_JOB_NAME", "").startswith(JOB_PREFIX) or "SLURM_JOB_ID" not in job:
        return [WorkerHost("", local_command())] * worker_count(limits)
    clients, cpus = SlurmClients(job, heartbeat), job.get("SLURM_CPUS_PER_TASK", "1")
    is_alone = job.get("SLURM_JOB_NUM_NODES", "1") == "1"
    names = [] if is_alone else clients.node_names(job["SLURM_JOB_NODELIST"])
    others = [name for name in names if name != job.get("SLURMD_NODENAME")]
    # The job's CPUs are ours, so use all of them.
    wanted = worker_count(limits._replace(workers=limits.workers or min(int(cpus), cores())))
    flags = [f"--jobid={job['SLURM_JOB_ID']}", "--overlap", "--nodes=1", "--ntasks=1", f"--cpus-per-task={cpus}"]
    flags += ["--unbuffered", "--mpi=none", "--export=ALL", "--chdir=/", "--job-name=walk"]
    srun = [*clients.command("srun"), *flags, *clients.sharing()] if others else []
    on_each = [WorkerHost("", local_command())]
    on_each += [WorkerHost(name, [*srun, f"--nodelist={name}", *local_command()]) for name in others]
    return (on_each * wanted)[: folder_budget()]
