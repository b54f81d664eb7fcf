"""`async` with `poll: 0`: a command that runs detached, and the file that holds its outcome."""

import json
import os
import subprocess
import sys
from typing import Any, Dict

from provision.agent.protocol import ASYNC_FOLDER, Result
from provision.agent.steps import Run

# Outlives the agent, so it imports nothing of ours. It gets the job on stdin, which keeps secrets out of `ps`.
_SUPERVISOR = """
import json, os, signal, subprocess, sys, tempfile, time
job = json.load(sys.stdin)
if os.fork():
    os._exit(0)
outcome, streams = {"cmd": job["cmd"], "began": time.time()}, [tempfile.TemporaryFile(dir=job["folder"]) for _ in "012"]
streams[0].write(os.fsencode(job["stdin"]))
streams[0].seek(0)
try:
    process = subprocess.Popen(job["argv"], cwd=job["cwd"], env=job["env"], start_new_session=True,
                               stdin=streams[0], stdout=streams[1], stderr=streams[2])
    outcome["rc"] = process.wait(job["seconds"])
except subprocess.TimeoutExpired:
    os.killpg(process.pid, signal.SIGKILL)
    outcome["error"] = "Timeout exceeded"
except OSError as error:
    outcome["error"] = str(error)
for name, stream in zip(("stdout", "stderr"), streams[1:]):
    stream.seek(max(0, stream.seek(0, 2) - 2 ** 24))
    outcome[name] = os.fsdecode(stream.read())
with open(os.open(job["file"] + ".new", os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
    json.dump({"ran": dict(outcome, ended=time.time())}, file)
os.rename(job["file"] + ".new", job["file"])
"""


class AsyncJob:
    def __init__(self, home: str) -> None:
        self._folder = os.path.join(home, ASYNC_FOLDER)
        self._id = f"j{int.from_bytes(os.urandom(5), 'big')}.{os.getpid()}"
        self._file = os.path.join(self._folder, self._id)
        self.is_started = False

    @property
    def receipt(self) -> Result:
        return {
            "changed": True,
            "started": True,
            "finished": False,
            "ansible_job_id": self._id,
            "results_file": self._file,
        }

    def store(self, state: Dict[str, Any]) -> None:
        os.makedirs(self._folder, 0o700, exist_ok=True)
        with open(os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump(state, file)

    def start(self, step: Run, cwd: str, environment: Dict[str, str], seconds: float) -> None:
        self.store({})
        job = {"argv": step.argv, "cwd": cwd, "env": environment, "stdin": os.fsdecode(step.stdin or b"")}
        places = {"folder": self._folder, "file": self._file, "cmd": (step.preview or {}).get("cmd", step.argv)}
        subprocess.run(
            [sys.executable, "-I", "-S", "-c", _SUPERVISOR],
            input=json.dumps({**job, **places, "seconds": seconds}).encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            check=True,
        )
        self.is_started = True
