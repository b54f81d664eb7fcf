"""Looking ahead saves round trips, and changes nothing else."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.harness import run, write_files
from tests.support.command import ROOT

WORKLOAD = ROOT / "benchmarks/home-setup/play.yml"

NAMES = st.sampled_from(["a", "b", "a/c", "{{ item | default('b') }}", "{{ v }}", "x{{ r.changed | default(0) }}"])
ACTIONS = st.one_of(
    st.builds(
        lambda n, s: {"file": {"path": f"~/{n}", "state": s}}, NAMES, st.sampled_from(["directory", "absent", "file"])
    ),
    st.builds(lambda n, t: {"copy": {"dest": f"~/{n}", "content": t}}, NAMES, NAMES),
    st.builds(lambda t: {"lineinfile": {"path": "~/log", "line": t, "create": True}}, NAMES),
    st.builds(lambda t: {"set_fact": {"v": t}}, NAMES),
    st.builds(lambda t: {"debug": {"msg": t}}, NAMES),
    st.sampled_from(
        [
            {"fail": {}},
            {"command": "false"},
            {"set_fact": {"r": {"changed": 7}}},
            {"debug": {"msg": "{{ nowhere }}"}},
            {"debug": {"msg": "{{ lookup('file', home ~ '/log', errors='ignore') }}"}},
            {"debug": {"msg": "{{ hostvars[inventory_hostname].r.changed | default('none') }}"}},
            {"copy": {"src": "{{ home }}/log", "dest": "~/copied"}},
        ]
    ),
)
KEYWORDS = st.lists(
    st.sampled_from(
        [
            *[("register", "r"), ("register", "r"), ("ignore_errors", True), ("ignore_errors", True)],
            *[("loop", ["a", "a/c", "b"]), ("notify", "handler"), ("delegate_to", "localhost"), ("no_log", True)],
            *[("when", "r.changed | default(true)"), ("when", "v == 'a'"), ("when", "r is not defined or r is failed")],
            *[("changed_when", False), ("changed_when", "r.changed"), ("failed_when", False), ("failed_when", True)],
            *[("failed_when", "r.changed | default(false)"), ("check_mode", True)],
        ]
    ),
    max_size=3,
).map(dict)
TASKS = st.recursive(
    st.builds(lambda action, keywords: {**action, **keywords}, ACTIONS, KEYWORDS)
    | st.sampled_from([{"meta": "flush_handlers"}, {"include_tasks": "included.yml"}]),
    lambda inner: st.fixed_dictionaries(
        {"block": st.lists(inner, min_size=1, max_size=4)},
        optional={"rescue": st.lists(inner, max_size=2), "always": st.lists(inner, max_size=2)},
    ),
    max_leaves=6,
)


def outcome(folder, look_ahead):
    homes = folder / "homes"
    tallies, _ = run(folder, look_ahead=look_ahead, extra_vars={"home": str(homes / "one")})
    tasks = [(task["name"], task["status"], task["result"].get("msg")) for task in tallies["one"].tasks]
    tree = {
        str(path.relative_to(homes)): path.is_file() and path.read_text()
        for path in homes.rglob("*")
        if ".local" not in path.parts
    }
    if homes.exists():
        homes.rename(folder / f"homes-{look_ahead}")
    return tasks, {name: text for name, text in tree.items() if "/" in name}


@settings(max_examples=60)
@given(st.lists(TASKS, min_size=4, max_size=8), st.booleans())
def test_batched_and_unbatched_runs_agree(tasks, is_rescued):
    handler = {"name": "handler", "lineinfile": {"path": "~/handled", "line": "{{ v }}", "create": True}}
    last = {"debug": {"msg": "{{ [v, r.changed | default('unset')] }}"}}
    # Rescuing each task by itself takes runs further, and leaving them bare makes longer batches.
    body = [{"block": tasks[:3], "rescue": [last]}, *tasks[3:]] if is_rescued else tasks
    play = {"hosts": "all", "gather_facts": False, "vars": {"v": "a"}, "handlers": [handler]}
    play["tasks"] = [{"block": body, "always": [last]}]
    included = [{"lineinfile": {"path": "~/log", "line": "included {{ v }}", "create": True}}]
    with tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch), {"play.yml": json.dumps([play]), "included.yml": json.dumps(included)})
        assert outcome(Path(scratch), True) == outcome(Path(scratch), False)


def play(folder, tasks, **settings):
    write_files(folder, {"play.yml": json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}])})
    return run(folder, **settings)


def touch(name, **keywords):
    return {"copy": {"dest": f"~/{name}", "content": "x"}, **keywords}


def test_the_workload_takes_three_waits(tmp_path):
    for changed in (16, 0):
        tallies, fleet = run(tmp_path, WORKLOAD)
        assert (tallies["one"].ok, tallies["one"].changed, fleet.waits("one")) == (18, changed, 3)


@pytest.mark.parametrize(
    ("tasks", "batches"),
    [
        ([touch("{{ item }}", loop=list(range(300)))], 1),
        ([touch("a", register="r"), {"set_fact": {"v": "b"}}, touch("{{ v }}"), {"debug": {}}, touch("c")], 1),
        ([touch("a", changed_when=False), touch("b", failed_when=False), touch("c", ignore_errors=True)], 1),
        ([touch("a"), {"block": [touch("b")], "rescue": [touch("c")]}, touch("d")], 2),
        ([touch("a", register="r"), touch("b"), touch("c", when="r.changed"), touch("d", when="r.changed")], 2),
        ([touch("a"), touch("b", failed_when="1 > 2"), touch("c")], 2),
    ],
)
def test_round_trips_follow_dependencies(tmp_path, tasks, batches):
    tallies, fleet = play(tmp_path, tasks)
    assert (tallies["one"].failed, fleet.waits("one")) == (0, batches + 1)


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
