"""Scenarios are small projects in one file: each `=== NAME` line starts a file, and `=== flags` holds arguments.

`python -m tests.engine.scenario ANSIBLE_PLAYBOOK [NAME...]` records what Ansible makes of them.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.engine.harness import write_files

FOLDER = Path(__file__).parent / "scenarios"
COUNTS = ("ok", "changed", "failed", "skipped", "ignored", "rescued")

_CALLBACK = """
import json, os
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "stdout", "trace"
    tasks = {}

    def note(self, result, status):
        if result.task.action.split(".")[-1] not in ("meta", "include_tasks", "include_role") or status == "failed":
            task = {"name": result.task.get_name(), "status": status, "result": result.result}
            self.tasks.setdefault(result.host.name, []).append(task)

    def v2_runner_on_ok(self, result):
        self.note(result, "changed" if result.is_changed() else "ok")

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self.note(result, "failed")

    def v2_runner_on_skipped(self, result):
        self.note(result, "skipped")

    def v2_playbook_on_stats(self, stats):
        targets = {name: stats.summarize(name) for name in stats.processed}
        for name, counts in targets.items():
            counts.update(failed=counts["failures"], tasks=self.tasks.get(name, []))
        with open(os.environ["TRACE"], "w") as file:
            json.dump(targets, file, default=str)
"""


def unpack(name, folder):
    """Write the scenario's files, and give the arguments that run it."""
    _, *parts = re.split(r"(?m)^=== (.*)\n", (FOLDER / f"{name}.txt").read_text())
    files = {"hosts.ini": "one\n", **dict(zip(parts[::2], parts[1::2], strict=True))}
    flags = shlex.split(files.pop("flags", ""))
    write_files(folder, files)
    (folder / "home").mkdir()
    return ["play.yml", "-i", "hosts.ini", "-c", "local", *flags]


def essence(targets):
    """Each target's counts, and its tasks with their statuses. Tasks named `say...` also give their message."""

    def said(result):
        return [said(item) for item in result["results"]] if "results" in result else result.get("msg")

    def line(task):
        shows = task["name"].split(" : ")[-1].startswith("say") and task["status"] == "ok"
        return [task["name"], task["status"], *([said(task["result"])] if shows else [])]

    return {
        name: {
            "counts": " ".join(f"{count}={target[count]}" for count in COUNTS),
            "tasks": [
                line(task) for task in target["tasks"] if "(include)" not in task["name"] or task["status"] == "failed"
            ],
        }
        for name, target in sorted(targets.items())
        if any(target[count] for count in COUNTS)
    }


def record(ansible_playbook, name):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        arguments = unpack(name, folder)
        write_files(folder, {"callback_plugins/trace.py": _CALLBACK})
        environment = {"PATH": os.environ["PATH"], "HOME": f"{folder}/home", "LC_ALL": "C.UTF-8", "TRACE": "trace.json"}
        environment.update(ANSIBLE_STDOUT_CALLBACK="trace", ANSIBLE_PYTHON_INTERPRETER="/usr/bin/python3")
        environment.update(
            ANSIBLE_PIPELINING="1", ANSIBLE_REMOTE_TMP=f"{folder}/tmp", ANSIBLE_ASYNC_DIR=f"{folder}/jobs"
        )
        done = subprocess.run(
            [ansible_playbook, *arguments], cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        if not (folder / "trace.json").exists():
            sys.exit(f"{name}: {done.stderr.decode()[-3000:]}")
        recorded = {"exit": done.returncode, "targets": essence(json.loads((folder / "trace.json").read_text()))}
    # One task to a line.
    text = re.sub(r"\n {9,}|\n {8}(?=\])", " ", json.dumps(recorded, indent=2))
    (FOLDER / f"{name}.json").write_text(text + "\n")


def names():
    return sorted(path.stem for path in FOLDER.glob("*.txt"))


if __name__ == "__main__":
    for scenario in sys.argv[2:] or names():
        record(os.path.abspath(sys.argv[1]), scenario)
