"""Looking ahead saves round trips, and changes nothing else."""

import json

import pytest

from tests.support.command import ROOT
from tests.support.engine_harness import run
from tests.support.files import write_files

WORKLOAD = ROOT / "benchmarks/home-setup/play.yml"


def play(folder, tasks, **settings):
    written = {"hosts": "all", "gather_facts": False, "tasks": tasks, "handlers": [touch("handled", name="handler")]}
    write_files(folder, {"play.yml": json.dumps([written])})
    return run(folder, **settings)


def touch(file, **keywords):
    return {"copy": {"dest": f"~/{file}", "content": "x"}, **keywords}


def test_the_workload_takes_three_waits(tmp_path):
    for changed in (16, 0):
        tallies, pool = run(tmp_path, WORKLOAD)
        assert (tallies["one"].ok, tallies["one"].changed, pool.waits("one")) == (18, changed, 3)


@pytest.mark.parametrize(
    ("tasks", "batches"),
    [
        ([touch("{{ item }}", loop=list(range(300)))], 1),
        ([touch("a", register="r"), {"set_fact": {"v": "b"}}, touch("{{ v }}"), {"debug": {}}, touch("c")], 1),
        ([touch("a", changed_when=False), touch("b", failed_when=False), touch("c", ignore_errors=True)], 1),
        ([touch("a"), {"block": [touch("b")], "rescue": [touch("c")]}, touch("d")], 2),
        ([touch("a", register="r"), touch("b"), touch("c", when="r.changed"), touch("d", when="r.changed")], 2),
        ([touch("a"), touch("b", failed_when="1 > 2"), touch("c")], 2),
        ([touch("a", notify="{{ 'handler' }}"), touch("b"), touch("c", notify="handler")], 2),
    ],
)
def test_round_trips_follow_dependencies(tmp_path, tasks, batches):
    tallies, pool = play(tmp_path, tasks)
    assert (tallies["one"].failed, pool.waits("one")) == (0, batches + 1)


def test_a_failure_drops_the_rest_of_its_batch_but_not_of_its_loop(tmp_path):
    tasks = [touch("{{ item }}", loop=["a", "missing/b", "c"]), {"set_fact": {"late": 1}}, touch("d")]
    tallies, _ = play(tmp_path, [{"block": tasks, "rescue": [{"debug": {"msg": "{{ late | default('unset') }}"}}]}])
    assert sorted(path.name for path in (tmp_path / "homes/one").glob("[a-z]")) == ["a", "c"]
    assert [task["result"]["msg"] for task in tallies["one"].tasks] == ["One or more items failed", "unset"]


def test_a_block_is_not_entered_after_an_earlier_task_of_the_batch_failed(tmp_path):
    tallies, _ = play(
        tmp_path, [touch("missing/a"), {"block": [touch("b")], "rescue": [touch("c")], "always": [touch("d")]}]
    )
    assert [task["status"] for task in tallies["one"].tasks] == ["failed"]
    assert not list((tmp_path / "homes/one").glob("[a-z]"))


OWN_MODULE = '''
import json
from provision.agent.fields import TEXT, required
from provision.agent.module import Query

class Answer(Query):
    """Gives what it is told to."""

    text = required(TEXT, "JSON.")

    def read(self, view):
        return json.loads(self.text)
'''


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (touch("a", notify="{{ 'nobody' }}"), "no handler 'nobody'"),
        ({"debug": {}, "changed_when": True, "notify": "{{ 'nobody' }}"}, "no handler 'nobody'"),
        (touch("{{ item }}", loop=["missing/a", "b"], ignore_errors="{{ item != 'b' }}"), "items failed"),
        ({"answer": {"text": '{"deep": ' + "[" * 101 + "]" * 101 + "}"}}, "nested too deeply"),
    ],
)
def test_nothing_runs_after_a_failure_that_the_controller_finds(tmp_path, task, message):
    write_files(tmp_path, {"modules/answer.py": OWN_MODULE})
    tallies, _ = play(tmp_path, [touch("before"), task, touch("after")])
    assert [task["status"] for task in tallies["one"].tasks] == ["changed", "failed"]
    assert message in tallies["one"].tasks[1]["result"]["msg"]
    assert not (tmp_path / "homes/one/after").exists()


@pytest.mark.parametrize("key", ["undoable", "runs", "failure", "type"])
def test_a_module_may_return_the_keys_that_the_protocol_uses(tmp_path, key):
    write_files(tmp_path, {"modules/answer.py": OWN_MODULE})
    tallies, _ = play(tmp_path, [{"answer": {"text": json.dumps({key: True})}}, {"ping": {}}])
    assert (tallies["one"].ok, tallies["one"].unreachable, tallies["one"].undoable) == (2, False, False)
    assert tallies["one"].tasks[0]["result"][key] is True


def test_a_failure_does_not_use_up_the_handlers_that_were_queued_behind_it(tmp_path):
    body = [touch("a", notify="handler", register="r"), touch("missing/{{ r.changed }}"), {"meta": "flush_handlers"}]
    play(tmp_path, [{"block": body, "rescue": [touch("b")]}])
    assert (tmp_path / "homes/one/handled").exists()


def test_a_bad_keyword_does_not_drop_the_tasks_before_it(tmp_path):
    tallies, _ = play(tmp_path, [touch("a"), touch("b", run_once="{{ 'perhaps' }}")])
    assert "perhaps" in repr(tallies["one"])
    assert [path.name for path in (tmp_path / "homes/one").glob("[a-z]")] == ["a"]


def test_fetch_may_wait_for_a_result_that_its_keywords_use(tmp_path):
    fetch = {"fetch": {"src": "~/a", "dest": "got", "flat": True}, "environment": {"SEEN": "{{ r.changed }}"}}
    play(tmp_path, [touch("a", register="r"), fetch])
    assert (tmp_path / "got").read_text() == "x"


def test_targets_advance_independently(tmp_path):
    # `slow` can end its first task only after `quick` has done its second.
    wait = "test {{ name }} = quick || until test -e ~/../quick/done; do sleep 0.05; done"
    (tmp_path / "hosts.ini").write_text("slow name=slow\nquick name=quick\n")
    tallies, _ = play(tmp_path, [{"shell": wait, "timeout": 60}, touch("done")], inventory="hosts.ini")
    assert [tally.ok for tally in tallies.values()] == [2, 2]


@pytest.mark.parametrize("where", ["task", "template", "inventory"])
def test_targets_that_see_each_other_keep_in_step(tmp_path, where):
    sees = "{{ hostvars.slow.late.rc }}"
    write_files(
        tmp_path, {"hosts.ini": f"slow nap=0.5\nquick nap=0\n[all:vars]\nseen='{sees * (where == 'inventory')}'\n"}
    )
    write_files(tmp_path, {"templates/t.j2": sees})
    second = {
        "task": {"debug": {"msg": sees}},
        "template": {"template": {"src": "t.j2", "dest": "~/t"}},
        "inventory": {"debug": {"var": "seen + 1"}},
    }[where]
    tallies, _ = play(tmp_path, [{"command": "sleep {{ nap }}", "register": "late"}, second], inventory="hosts.ini")
    assert [tally.ok for tally in tallies.values()] == [2, 2]
    assert "NOT DEFINED" not in str(tallies["quick"].tasks)


@pytest.mark.parametrize(("settings", "keywords"), [({"forks": 2}, {}), ({}, {"throttle": 2})])
def test_no_more_targets_run_at_once_than_allowed(tmp_path, settings, keywords):
    count = f"mkdir -p {tmp_path}/busy/$$; sleep 0.2; ls {tmp_path}/busy | wc -l; rmdir {tmp_path}/busy/$$"
    tallies, _ = play(tmp_path, [{"shell": count, **keywords}], inventory="a,b,c,d,e", **settings)
    assert {int(tally.tasks[0]["result"]["stdout"]) for tally in tallies.values()} <= {1, 2}
