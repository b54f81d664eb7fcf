"""A task that would never end: its `timeout` ends it, and so does the loss of its controller."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import PROVISION
from tests.support.faults import ENDLESS_MODULE
from tests.support.login_client import is_running, pid_in
from tests.support.needs import need_python36
from tests.support.waiting import wait_until

PATTERN = r"^(\w+\s*)+="
LINE = "a" * 50 + "\n"
SEARCHES = [
    {"lineinfile": {"path": "~/d/file", "regexp": PATTERN, "line": "x=1"}},
    {"replace": {"path": "~/d/file", "regexp": PATTERN, "replace": "x="}},
    {"blockinfile": {"path": "~/d/file", "insertafter": PATTERN, "block": "x"}, "check_mode": True},
    {"find": {"paths": "~/d", "contains": PATTERN}},
]


@pytest.fixture
def project(project):
    project.write({"home/d/file": LINE, "modules/endless.py": ENDLESS_MODULE})
    return project


def play(project, tasks):
    project.write({"play.yml": json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}])})


@pytest.mark.parametrize("python", [lambda: sys.executable, need_python36], ids=["ours", "3.6"])
def test_a_timeout_ends_it_and_the_agent_goes_on(project, python):
    endless = [*SEARCHES, {"endless": {"how": "computing"}}, {"endless": {"how": "reading"}}]
    edit = {"lineinfile": {"path": "~/d/file", "line": "after"}}
    play(project, [*({**task, "timeout": 1, "ignore_errors": True} for task in endless), edit])
    *ended, _ = project.run("--json", "-e", f"ansible_python_interpreter={python()}").only["tasks"]
    assert [task["result"]["timedout"] for task in ended] == [{"period": 1}] * len(endless)
    assert all("regular expression" in task["result"]["msg"] for task in ended[: len(SEARCHES)])
    assert os.listdir(project.home / "d") == ["file"]
    assert (project.home / "d/file").read_text() == LINE + "after\n"


def test_without_a_timeout_the_stall_limit_names_the_cause(project):
    play(project, [{"shell": "echo $PPID >~/pid"}, SEARCHES[0]])
    ran = project.run("--json", "-e", "provision_stall_timeout=3", expect=2)
    assert "regular expression" in ran.only["tasks"][1]["result"]["msg"]
    wait_until(lambda: not is_running(pid_in(project.home / "pid")))


def test_no_agent_outlives_a_killed_controller(project):
    ways = ["computing", "reading", "blocked", "deaf"]
    project.write({"inventory/hosts.ini": "\n".join([*ways, "[all:vars]", "ansible_connection=local\n"])})
    play(project, [{"endless": {"how": "{{ inventory_hostname }}"}}])
    environment = {**os.environ, "HOME": str(project.home)}
    with subprocess.Popen([*PROVISION, "run", "play.yml"], cwd=project.folder, env=environment) as controller:
        try:
            agents = [pid_in(project.home / way) for way in ways]
            children = [Path(f"/proc/{pid}/task/{pid}/children").read_text().split() for pid in agents]
        finally:
            controller.kill()
    processes = [*agents, *(int(pid) for pids in children for pid in pids)]
    try:
        wait_until(lambda: not any(map(is_running, processes)))
    finally:
        for pid in filter(is_running, processes):
            os.kill(pid, signal.SIGKILL)


def test_a_command_that_times_out_keeps_its_result_fields(project):
    project.play("- {command: sleep 60, timeout: 1}")
    result = project.run("--json", expect=2).only["tasks"][0]["result"]
    assert [result[name] for name in ("rc", "stdout", "stderr_lines", "timedout")] == [None, "", [], {"period": 1}]
