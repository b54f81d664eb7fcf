"""Which playbooks can run with no controller. These need no root."""

import pytest
import yaml

from provision.agent.runtime import frames
from provision.engine.options import Options
from provision.engine.pool import ConnectionPool
from provision.errors import InputError
from provision.inventory.load import load_inventory
from provision.schedules.job import build_job
from provision.schedules.manage import schedule_play
from provision.schedules.recording import Unschedulable
from provision.templating.scope import Scope

FIRST = {"name": "First", "command": "true", "register": "first"}


class NoLogin:
    def open(self, endpoint):
        raise AssertionError("with no facts to gather, recording needs no target")


def steps_of(folder, *plays):
    handlers = [{"name": "restart", "command": "true"}]
    book = [{"hosts": "all", "gather_facts": False, "handlers": handlers, "tasks": tasks} for tasks in plays]
    (folder / "job.yml").write_text(yaml.safe_dump(book))
    pool = ConnectionPool(load_inventory(["node,other"]), Options(), NoLogin(), [])
    [task] = schedule_play("Add", ["node"], folder, {"name": "job", "state": "absent"}).play.body
    decoder = frames.Decoder()
    decoder.feed(build_job(pool, task, Scope([{"inventory_hostname": "node"}], [folder]), "job.yml", {})["plan"])
    return decoder.next()["steps"]


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ({"command": "echo {{ first.stdout }}"}, "`first`, the result of 'First'"),
        ({"command": "true", "when": "first is defined", "ignore_errors": True}, "the result of 'First'"),
        ({"command": "true", "loop": "{{ first.stdout_lines | default([]) }}"}, "the result of 'First'"),
        ({"debug": {"var": "first"}}, "the result of 'First'"),
        ({"command": "echo {{ hostvars.node.first }}"}, "hostvars"),
        ({"command": "echo {{ lookup('pipe', 'date') }}"}, "a lookup"),
        ({"command": "echo {{ now() }}"}, "today's date"),
        ({"command": "echo {{ ansible_date_time.date }}"}, "today's date"),
        ({"command": "true", "notify": "restart"}, "notify"),
        ({"command": "true", "register": "own", "until": "own.rc == 0"}, "until"),
        ({"command": "true", "register": "own", "failed_when": "own.rc > 1"}, "failed_when"),
        ({"command": "true", "register": "own", "changed_when": "own.rc > 1"}, "changed_when"),
        ({"command": "true", "loop": [1, 2], "loop_control": {"pause": 600}}, "pause"),
        ({"command": "true", "run_once": True}, "run_once"),
        ({"command": "true", "delegate_to": "other"}, "another login"),
        ({"command": "true", "become": True}, "sudo"),
        ({"fetch": {"src": "a", "dest": "b"}}, "to the controller"),
        ({"setup": {}}, "facts are gathered"),
        ({"pause": {"seconds": 600}}, "on the controller"),
    ],
)
def test_what_would_wait_is_refused_by_name(tmp_path, task, reason):
    with pytest.raises(Unschedulable) as refusal:
        steps_of(tmp_path, [FIRST, {"name": "Second", **task}])
    assert "job.yml:" in str(refusal.value)
    assert "the task 'Second'" in str(refusal.value)
    assert reason in str(refusal.value)


def test_a_refused_task_is_named_as_a_run_would_name_it(tmp_path):
    with pytest.raises(Unschedulable, match="the task 'Wait 5'"):
        steps_of(tmp_path, [{"name": "Wait {{ 2 + 3 }}", "pause": {"seconds": 5}}])


def test_a_result_is_unknown_in_later_plays_too(tmp_path):
    with pytest.raises(Unschedulable, match="the result of 'First'"):
        steps_of(tmp_path, [FIRST], [{"command": "echo {{ first.rc }}"}])


def test_rescue_is_refused(tmp_path):
    with pytest.raises(Unschedulable, match="'Fix': rescue"):
        steps_of(tmp_path, [{"block": [FIRST], "rescue": [{"name": "Fix", "command": "true"}]}])


def test_a_task_that_fails_already_is_named(tmp_path):
    with pytest.raises(InputError, match=r"'Broken' fails: .*missing"):
        steps_of(tmp_path, [FIRST, {"name": "Broken", "command": "echo {{ missing }}"}])
    with pytest.raises(InputError, match="nothing to schedule"):
        steps_of(tmp_path, [{"debug": {"msg": "only talk"}}])


def test_all_else_means_what_it_always_does(tmp_path):
    (tmp_path / "word").write_text("read")
    (tmp_path / "more.yml").write_text(yaml.safe_dump([{"command": "echo {{ item }}", "loop": ["{{ word }}", "b"]}]))
    first_play = [
        {"set_fact": {"word": "{{ lookup('file', 'word') }}"}},
        FIRST,
        {"command": "true", "notify": "restart", "delegate_to": "other", "when": False},
        {"block": [{"include_tasks": "more.yml"}], "always": [{"command": "echo always", "ignore_errors": True}]},
    ]
    steps = steps_of(tmp_path, first_play, [{"command": "echo {{ word }} again", "changed_when": False}])
    assert [(step["operation"]["arguments"]["cmd"], step["label"], step["ignore_errors"]) for step in steps] == [
        ("true", None, False),
        ("echo read", "read", False),
        ("echo b", "b", False),
        ("echo always", None, True),
        ("echo read again", None, False),
    ]
    assert steps[-1]["verdict"] == {"changed": False}
