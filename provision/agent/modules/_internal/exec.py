"""The target's side of `provision exec`: a script here, or on every node of a running job."""

import base64
import os
import re
from typing import Dict, List, Tuple

from provision.agent.apply.actions import Action, StepContext
from provision.agent.failure import Failure
from provision.agent.fields import TEXT, optional, required
from provision.agent.module import Module
from provision.agent.protocol import Result
from provision.agent.steps import Steps
from provision.agent.system.process import MAX_OUTPUT_BYTES, run_process
from provision.agent.tools.slurm.clients import SlurmClients, slurm_error
from provision.agent.view import View

_STEP_WAIT_SECONDS = 60
# srun labels whole lines only, so both streams go in base64. A line that starts with = is ours.
_ON_EACH_NODE = """
echo "=node $SLURMD_NODENAME"
exec 4>&1
rc=$({ { { /bin/sh -c "$0" 3>&- 4>&-; echo $? >&3; } | base64 >&4; } 2>&1 | base64 >&2; } 3>&1)
echo "=rc $rc"
"""
_LABELLED = re.compile(rb" *(\d+): (?:=(node|rc) (\S+)|((?:[A-Za-z0-9+/=]{4})+))")
_CUT = b"bytes of output left out]"


class Exec(Module):
    """Gives `outputs`: for each node, or "" for this machine, `rc` and the two streams in base64."""

    script = required(TEXT, "What sh runs.")
    job = optional(TEXT, "A job's id, or an array's element.")

    def run(self, view: View) -> Steps:
        outputs = yield from (_RunOnNodes(self.script, self.job) if self.job else _RunHere(self.script))
        return {"outputs": outputs}


def _output(rc: object, stdout: bytes, stderr: bytes) -> Result:
    return {"rc": rc, "stdout": base64.b64encode(stdout).decode(), "stderr": base64.b64encode(stderr).decode()}


class _RunHere(Action[Dict[str, Result]]):
    def __init__(self, script: str) -> None:
        self._script = script

    def apply(self, context: StepContext) -> Dict[str, Result]:
        view, heartbeat = context.view, context.heartbeat
        folder = view.home if os.path.isdir(view.home) else "/"
        ran = run_process(
            ["/bin/sh", "-c", self._script], folder, dict(view.environment), None, heartbeat, heartbeat.show
        )
        return {"": _output(ran.rc, ran.stdout, ran.stderr)}


class _RunOnNodes(Action[Dict[str, Result]]):
    def __init__(self, script: str, job: str) -> None:
        self._script, self._job = script, job

    def apply(self, context: StepContext) -> Dict[str, Result]:
        view = context.view
        clients = SlurmClients(dict(view.environment), context.heartbeat)
        number, nodes = self._find(clients)
        flags = [f"--jobid={number}", "--overlap", f"--nodes={len(nodes)}", f"--ntasks={len(nodes)}"]
        flags += ["--ntasks-per-node=1", "--label", "--input=none", "--wait=0", "--kill-on-bad-exit=0", "--mpi=none"]
        flags += ["--export=ALL", f"--chdir={view.home}", f"--immediate={_STEP_WAIT_SECONDS}", "--job-name=provision"]
        ran = clients.run("srun", *flags, *clients.sharing(), "/bin/sh", "-c", _ON_EACH_NODE, self._script)
        (stdout, marks, _), (stderr, _, messages) = _by_task(ran.stdout), _by_task(ran.stderr)
        why = slurm_error(messages)
        if not marks:
            raise Failure(f"srun could not enter job {self._job}: {why}")
        if _CUT in ran.stdout or _CUT in ran.stderr:
            message = (
                f"some output is missing: the nodes printed over {MAX_OUTPUT_BYTES * 3 >> 22} MB; send it to files"
            )
            context.report.attention.append(message)
        outputs = {node: _output(None, b"", b"") for node in nodes}
        for task, mark in marks.items():
            if mark.get("node") in outputs:
                rc = int(mark["rc"]) if mark.get("rc", "").isdigit() else None
                outputs[mark["node"]] = _output(rc, bytes(stdout.get(task, b"")), bytes(stderr.get(task, b"")))
        if any(output["rc"] is None for output in outputs.values()):
            context.report.warnings.append(f"srun: {why}")
        return outputs

    def _find(self, clients: SlurmClients) -> Tuple[str, List[str]]:
        """srun knows an array's element only by a job id of its own."""
        clients.path("srun")
        try:
            rows = clients.queue("AiTNUur", f"--jobs={self._job}")
        except Failure as failure:
            if "Invalid job id" not in failure.message:
                raise Failure(f"squeue failed: {failure.message}") from None
            rows = []
        if not rows:
            raise Failure(f"there is no job {self._job} in the queue; `squeue --me` lists yours")
        if len(rows) > 1:
            running = sorted(row[1] for row in rows if row[2] == "RUNNING") or [rows[0][1]]
            raise Failure(f"job {self._job} has several parts; name one, such as {running[0]}")
        number, _, state, nodes, uid, owner, reason = rows[0]
        if os.getuid() not in (0, int(uid)):
            raise Failure(
                f"job {self._job} belongs to {owner}, and only its owner may run commands in it; use their target"
            )
        if state != "RUNNING":
            why = "" if reason == "None" else f" ({reason})"
            raise Failure(f"job {self._job} is not running: it is {state.lower()}{why}")
        return number, clients.node_names(nodes)


def _by_task(stream: bytes) -> Tuple[Dict[int, bytearray], Dict[int, Dict[str, str]], str]:
    """Each task's bytes and marks, and what Slurm itself said."""
    data: Dict[int, bytearray] = {}
    marks: Dict[int, Dict[str, str]] = {}
    rest = []
    for line in stream.splitlines():
        match = _LABELLED.fullmatch(line)
        if match and match.group(2):
            marks.setdefault(int(match.group(1)), {})[match.group(2).decode()] = os.fsdecode(match.group(3))
        elif match:
            data.setdefault(int(match.group(1)), bytearray()).extend(base64.b64decode(match.group(4)))
        else:
            rest.append(os.fsdecode(line))
    return data, marks, "\n".join(rest)
