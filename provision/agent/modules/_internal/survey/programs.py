"""What the account can use of Slurm, cron, conda and Python. No conda or Python is run, since those write caches."""

import os
import re
from typing import Dict, List, Tuple

from provision.agent.apply.actions import ReadContext
from provision.agent.failure import Failure
from provision.agent.modules._internal.survey.facts import Partition, Python
from provision.agent.schedules.requirements import cron_is_running
from provision.agent.team import interpreter
from provision.agent.team.manifest import Interpreter
from provision.agent.tools.conda.locations import find_tool
from provision.agent.tools.cron.crontab import Crontab
from provision.agent.tools.cron.scrontab import Scrontab
from provision.agent.tools.slurm.clients import SlurmClients, slurm_error
from provision.agent.view import View

_CONDA_FOLDERS = ("miniforge3", "miniconda3", "mambaforge", "anaconda3", "Backups/miniconda3")


def _printed(context: ReadContext, program: str, *arguments: str) -> str:
    ran = SlurmClients(context.view.environment, context.heartbeat).run(program, *arguments)
    if ran.rc:
        raise Failure(slurm_error(os.fsdecode(ran.stderr or ran.stdout)))
    return os.fsdecode(ran.stdout)


def partitions(context: ReadContext) -> List[Partition]:
    """Those that are up. sinfo leaves out the ones that are hidden from the account."""
    found: Dict[str, Partition] = {}
    printed = _printed(context, "sinfo", "--noheader", "--format=%P|%a|%l|%G")
    for name, star, limit, resources in re.findall(r"^([^|\s]+?)(\*?)\|up\|([^|\s]*)\|(\S*)$", printed, re.M):
        has_gpus = "gpu" in resources or (name in found and found[name].has_gpus)
        found[name] = Partition(name, bool(star), has_gpus, limit)
    return list(found.values())


def accounts(context: ReadContext, login: str) -> Tuple[List[str], str]:
    """All of them, and the default one. One database may serve several clusters."""
    query = ["--noheader", "--parsable2", "show", "user", f"name={login}", "withassoc"]
    try:
        printed = _printed(context, "sacctmgr", *query, "format=Cluster,Account,DefaultAccount")
    except Failure as failure:
        if "accounting_storage" in failure.message:  # the site keeps no accounts
            return [], ""
        raise
    rows = re.findall(r"^([^|\n]*)\|([^|\n]+)\|([^|\n]*)$", printed, re.M)
    if len({cluster for cluster, _, _ in rows}) > 1:
        here = re.findall(r"^ClusterName\s*= (\S+)", _printed(context, "scontrol", "show", "config"), re.M)
        rows = [row for row in rows if row[0] in here]
    return sorted({account for _, account, _ in rows}), rows[0][2] if rows else ""


def require_cron(context: ReadContext) -> None:
    Crontab(lambda table: table).current(context)
    if cron_is_running() is False:
        raise Failure("crontab works, but no cron daemon is running")


def require_scrontab(context: ReadContext) -> None:
    Scrontab(lambda table: table).current(context)


def conda(view: View) -> Tuple[str, str]:
    """The program, and its installation if a shell can activate that."""
    usual = (view.which(os.path.join(view.home, folder, "bin/conda")) for folder in _CONDA_FOLDERS)
    program = view.which("conda") or find_tool(view) or next(filter(None, usual), "")
    for path in (program, view.resolve(program)) if program else ():
        prefix = os.path.dirname(os.path.dirname(path))
        if view.entry(os.path.join(prefix, "etc/profile.d/conda.sh")):
            return program, prefix
    return program, ""


def team_pythons(view: View, oldest_minor: int) -> List[Python]:
    """Judged by name and permissions. `publish` checks further, once it knows the team."""
    found = []
    for path in interpreter.candidates(view, oldest_minor):
        named = re.fullmatch(r"python3\.(\d+)", os.path.basename(path))
        python = Interpreter(path, places=interpreter.with_parents([path]), prefix=os.path.dirname(path))
        python = python._replace(owners=[entry.uid for _, entry in interpreter.entries_of(view, python)])
        is_fit = not interpreter.why_replaceable(view, python) and not interpreter.why_closed(view, python, -1)
        if named and int(named.group(1)) >= oldest_minor and is_fit:
            found.append(Python(path, f"3.{named.group(1)}"))
    return found
