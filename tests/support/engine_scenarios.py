"""Scenarios are small projects in one file: each `=== NAME` line starts a file, and `=== flags` holds arguments.

`python -m tests.support.engine_scenarios ANSIBLE_PLAYBOOK [NAME...]` records what Ansible makes of them.
"""

import json
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

from tests.support.command import ROOT
from tests.support.files import write_files
from tests.support.scenarios import names_in, parts_of, trace

FOLDER = ROOT / "tests/engine/scenarios"
COUNTS = ("ok", "changed", "failed", "skipped", "ignored", "rescued")


def unpack(name, folder):
    """Write the scenario's files, and give the arguments that run it."""
    files = {"hosts.ini": "one\n", **parts_of(FOLDER / f"{name}.txt")}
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
        environment = {"PATH": os.environ["PATH"], "HOME": f"{folder}/home", "LC_ALL": "C.UTF-8"}
        environment.update(ANSIBLE_PYTHON_INTERPRETER="/usr/bin/python3")
        code, targets = trace([ansible_playbook, *arguments], folder, environment)
    recorded = {"exit": code, "targets": essence(targets)}
    # One task to a line.
    text = re.sub(r"\n {9,}|\n {8}(?=\])", " ", json.dumps(recorded, indent=2))
    (FOLDER / f"{name}.json").write_text(text + "\n")


def names():
    return names_in(FOLDER)


if __name__ == "__main__":
    for scenario in sys.argv[2:] or names():
        record(os.path.abspath(sys.argv[1]), scenario)
