import json
import os

from provision.agent.failure import Failure
from provision.agent.fields import TEXT, Choice, default, required
from provision.agent.module import Module
from provision.agent.modules._shared.commands import time_fields
from provision.agent.protocol import ASYNC_FOLDER, Result
from provision.agent.steps import Absent, Steps
from provision.agent.system.program_errors import output_fields
from provision.agent.view import View


class AsyncStatus(Module):
    """Get the status of a task that was started with `async` and `poll: 0`.

    Example:
        - async_status: {jid: "{{ build.ansible_job_id }}"}
          register: job
          until: job.finished
    """

    jid = required(TEXT, "The task's `ansible_job_id`.")
    mode = default(Choice("status", "cleanup"), "status", "With `cleanup`, delete the job's result file.")

    def run(self, view: View) -> Steps:
        path = os.path.join(view.home, ASYNC_FOLDER, os.path.basename(self.jid))
        stored = view.read(path) if view.kind(path) == "file" else None
        about = {"ansible_job_id": self.jid, "results_file": path, "started": True, "finished": True}
        if stored is None:
            raise Failure("could not find job", **about, **output_fields(b"", b""))
        if self.mode == "cleanup":
            yield Absent(path)
            return {"ansible_job_id": self.jid, "erased": path, "changed": False}  # as in Ansible
        state = json.loads(stored.decode())
        if "ran" in state:
            return {**_of_command(state["ran"]), **about}
        return {**output_fields(b"", b""), **state.get("result", {}), **about, "finished": "result" in state}


def _of_command(ran: Result) -> Result:
    output = output_fields(*(os.fsencode(ran[name]).rstrip(b"\r\n") for name in ("stdout", "stderr")))
    message = ran.get("error") or ("non-zero return code" if ran["rc"] else "")
    fields = {"cmd": ran["cmd"], "rc": ran.get("rc"), **time_fields(ran["began"], ran["ended"]), **output}
    return {**fields, "changed": True, "failed": bool(message), "msg": message}
