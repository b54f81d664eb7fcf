"""Slurm's commands, run so that the account's own variables can't change what they mean."""

import os
import re
from typing import Dict, List, NamedTuple, Optional

from provision.agent.failure import Failure
from provision.agent.steps import Ran
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.process import run_process

JOB_PREFIX = "provision-"

_CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
_CONFLICTING_PREFIXES = (
    "SQUEUE_",
    "SCANCEL_",
    "SINFO_",
    "SLURM_LABELIO",
    "SLURM_STDINMODE",
    "SLURM_STDOUTMODE",
    "SLURM_STDERRMODE",
)


def conflicting_variables(environment: Dict[str, str]) -> List[str]:
    """Inside a job, srun would take that job's variables for flags."""
    is_in_job = "SLURM_JOB_ID" in environment or "SLURM_JOBID" in environment
    prefixes = (*_CONFLICTING_PREFIXES, "SLURM_", "SRUN_") if is_in_job else _CONFLICTING_PREFIXES
    return sorted(name for name in environment if name.startswith(prefixes) and name not in _CLUSTER_VARIABLES)


def slurm_error(stderr: str) -> str:
    """What a Slurm command said, on one line and without its prefixes."""
    lines = (
        re.sub(r"^((srun|squeue|slurmstepd[^:]*|error|allocation failure): )+", "", line) for line in stderr.split("\n")
    )
    return "; ".join(dict.fromkeys(line.strip() for line in lines if line.strip()))[-500:] or "it printed nothing"


class Partition(NamedTuple):
    least: int  # nodes that one job may have
    most: int
    unavailable: int  # nodes that are down or drained


class SlurmClients:
    def __init__(self, environment: Dict[str, str], heartbeat: Heartbeat) -> None:
        self.unset = conflicting_variables(environment)
        self.environment = {name: value for name, value in environment.items() if name not in self.unset}
        self._heartbeat = heartbeat

    def path(self, program: str) -> str:
        """Found without running it: a client with no configuration asks DNS for a controller."""
        for folder in filter(os.path.isabs, os.get_exec_path(self.environment)):
            if os.access(os.path.join(folder, program), os.X_OK):
                return os.path.join(folder, program)
        raise Failure(
            f"there is no Slurm on {os.uname().nodename} ({program} is not on PATH); "
            "if only login shells have it, set `login_env: true` for the cluster"
        )

    def command(self, program: str) -> List[str]:
        """For callers that start it themselves, with the account's variables."""
        return ["/usr/bin/env", *(word for name in self.unset for word in ("-u", name)), self.path(program)]

    def run(self, program: str, *arguments: str, stdin: Optional[bytes] = None, **variables: str) -> Ran:
        argv, environment = [self.path(program), *arguments], {**self.environment, **variables}
        return run_process(argv, "/", environment, stdin, self._heartbeat)

    def _output(self, program: str, *arguments: str) -> str:
        """A site's wrapper around the program may add lines of its own."""
        ran = self.run(program, *arguments, SLURM_TIME_FORMAT="%s")
        if ran.rc:
            raise Failure(slurm_error(os.fsdecode(ran.stderr)))
        return os.fsdecode(ran.stdout)

    def queue(self, fields: str, *filters: str) -> List[List[str]]:
        """A row per job; `fields` are the letters of squeue's format. Times are in seconds since 1970."""
        layout = "--format=job=" + "|".join("%" + field for field in fields)
        printed = self._output("squeue", "--noheader", "--all", layout, *filters)
        rows = (line.split("|", len(fields) - 1) for line in re.findall(r"^job=(.*)", printed, re.M))
        return [row for row in rows if len(row) == len(fields)]

    def partitions(self, names: str) -> List[Partition]:
        printed = self._output("sinfo", "--noheader", f"--partition={names}", "--format=%R|%s|%F")
        found = []
        for least, most, other, total in re.findall(r"^\S+\|(\d+)(?:-(\w+))?\|\d+/\d+/(\d+)/(\d+)$", printed, re.M):
            limit = most or least  # or "infinite"
            found.append(Partition(int(least), min(int(total), int(limit if limit.isdigit() else total)), int(other)))
        return found

    def node_names(self, folded: str) -> List[str]:
        ran = self.run("scontrol", "show", "hostnames", folded)
        if ran.rc:
            raise Failure(f"scontrol can't list the nodes {folded}: {slurm_error(os.fsdecode(ran.stderr))}")
        return re.findall(r"^\w[\w.-]*$", os.fsdecode(ran.stdout), re.M)

    def release(self, program: str) -> Optional[int]:
        """Its year, such as 22 for Slurm 22.05."""
        version = re.search(rb"^slurm\S* (\d+)\.\d+", self.run(program, "--version").stdout, re.M)
        return int(version.group(1)) if version else None

    def sharing(self) -> List[str]:
        """Before 22.05, --overlap shares only CPUs, and a step would wait for the GPUs and memory of a busy job."""
        return ["--gres=none", "--mem=0"] if (self.release("srun") or 22) < 22 else []
