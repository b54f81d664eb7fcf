"""Every Ansible module that we ship, held to what ansible-playbook did with the same tasks (`make record`).

A scenario's `differences` maps the reason for each deliberate difference to what we give in place of Ansible's answer:

  tasks    by task name (or `*` for every task where Ansible gives the field), our value of each field that differs
           or only our status, where it differs and so nothing else can agree
  files    by path, our file

`$NONE` stands for a field or file that we don't have. A difference that no longer is one fails the test.
"""

import json
import re

import pytest
import yaml

from provision.agent.module import Module
from provision.playbook.catalog import find_module, module_names, short_name
from tests.support import module_scenarios
from tests.support.command import PROVISION
from tests.support.needs import need_program
from tests.support.packages import base_python

OUR_OWN = {
    *("adopt", "perms", "git_gc", "disk_usage", "area_facts", "schedule", "login_facts", "login_check"),
    *("conda_install", "conda_env", "venv", "git_unpushed", "path_facts", "tree_digests"),
    *("env_baseline", "env_bisect", "env_drift", "env_lock", "env_record", "notice"),
    *("env_snapshot", "env_diff", "env_doctor", "env_imports", "env_promote", "env_restore"),
}
PROGRAMS = {"git": "git", "git_config": "git", "getent": "getent"}


def pin(holder, name, ours, why):
    assert holder.get(name, "$NONE") != ours, f"{name} no longer differs: {why}"
    if ours == "$NONE":
        del holder[name]
    else:
        holder[name] = ours


def expected(name):
    recorded = json.loads((module_scenarios.FOLDER / f"{name}.json").read_text())
    for why, difference in yaml.safe_load(module_scenarios.parts_of(name).get("differences", "{}")).items():
        for path, ours in difference.get("files", {}).items():
            pin(recorded["files"], path, ours, why)
        for task, fields in difference.get("tasks", {}).items():
            if isinstance(fields, str):
                pin(recorded["tasks"][task], "status", fields, why)
                recorded["tasks"][task] = {"status": fields}
                continue
            for field, ours in fields.items():
                everywhere = [result for result in recorded["tasks"].values() if result.get(field, ours) != ours]
                results = everywhere if task == "*" else [recorded["tasks"][task]]
                assert results, f"{field} no longer differs: {why}"
                for result in results:
                    pin(result, field, ours, why)
    return recorded


def refused_tasks(tasks):
    """Those whose arguments were refused on the controller, with their place. No module ran, so none gave fields."""
    return {task["name"] for task in tasks if re.match(r"tasks\.yml:\d+:\d+: ", str(task["result"].get("msg")))}


def flat(outcome, refused):
    fields = {
        f"{task}: {name}": value
        for task, result in outcome["tasks"].items()
        for name, value in result.items()
        if task not in refused or name in ("status", "changed", "msg")
    }
    return {**fields, **outcome["files"]}


@pytest.mark.parametrize("name", module_scenarios.names())
def test_same_as_ansible(name, tmp_path):
    if name in PROGRAMS:
        need_program(PROGRAMS[name])
    if name == "pip":
        base_python()  # skips where no venv can be made
    with module_scenarios.staged(name, tmp_path) as stage:
        done = stage.run([*PROVISION, "run", *stage.arguments, "--json"])
        assert done.returncode == 0, done.stderr
        tasks = json.loads(done.stdout)["targets"]["one"]["tasks"]
        ours = flat(stage.outcome(tasks), ())
    theirs = flat(expected(name), refused_tasks(tasks))
    # A result of ours may have further fields.
    compared = [*theirs, *(key for key in ours if key.startswith(("home/", "fetched/")))]
    pairs = {key: (ours.get(key, "$NONE"), theirs.get(key, "$NONE")) for key in compared}
    wrong = [f"{key}: ours {mine!r}, expected {other!r}" for key, (mine, other) in pairs.items() if mine != other]
    assert not wrong, "\n".join(wrong)


def test_every_ansible_module_is_in_a_scenario():
    used = {
        short_name(key) for name in module_scenarios.names() for task in module_scenarios.tasks_of(name) for key in task
    }
    shipped = {name for name in module_names() if issubclass(find_module(name), Module)}
    assert shipped - OUR_OWN - used == set()
