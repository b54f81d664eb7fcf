"""Holds every case to the five laws about previews, reruns and undo. case_files.py describes a case."""

import re
from unittest import mock

import pytest
import yaml

from tests.support.agent_driver import comparable, module_named
from tests.support.case_files import CASES, KEYS, MODULES, changes_the_tree, for_cases, prepare, run_case
from tests.support.needs import find_python36

# Two runs of each case cover both Pythons, and both with and without --diff.
WAYS = [pytest.param("agent", True, id="current, diff"), pytest.param("old_agent", False, id="3.6")]
if not find_python36():
    WAYS.append(pytest.param("agent", False, id="current"))


@pytest.mark.parametrize("module", MODULES)
def test_every_module_has_cases(module):
    assert CASES.get(module)


@pytest.mark.parametrize("module", MODULES)
def test_every_module_has_valid_examples_and_help(module):
    found = module_named(module)
    tasks = yaml.safe_load(found.__doc__.partition("Example:\n")[2])
    examples = [task for task in tasks if module in task]
    assert examples
    for task in examples:
        given = {found.free_form: task[module]} if isinstance(task[module], str) else task[module] or {}
        found.parse({**given, **task.get("args", {})})
    assert all(field.help.endswith(".") for field in found.fields.values())


@pytest.mark.parametrize(("agent_name", "diff"), WAYS)
@for_cases()
def test_laws(request, world, module, case, agent_name, diff):
    assert set(case) <= KEYS
    agent, before = request.getfixturevalue(agent_name), case.get("before", {})

    def run(check=False):
        return run_case(agent, module, case, check, diff)

    def listed(tree):
        tops = [world.path(name) for name in case.get("writes", [])]
        return {name: facts for name, facts in tree.items() if not any(map(world.path(name).is_relative_to, tops))}

    prepare(world, case)
    start, untouched = world.snapshot(), world.snapshot(stamps=True)
    preview = run(check=True)
    assert world.snapshot(stamps=True) == untouched, "check writes nothing"
    assert not world.state.exists()

    real = run()
    first_run, end = agent.last_run, world.snapshot()
    if case.get("command"):
        assert [change.verb for change in preview.changes] == ["run"]
        assert_holds(preview.result, world.spell(case.get("preview", {"failed": False})))
    elif case.get("skips"):
        assert (preview.result.get("skipped"), preview.changes) == (True, [])
    else:
        assert comparable(preview) == comparable(real), "check predicts the real run"

    assert real.result["failed"] == ("error" in case), real.result
    assert world.spell(case.get("error", "")) in real.result.get("msg", "")
    assert_holds(real.result, world.spell(case.get("result", {})))
    assert real.result["changed"] == case.get("result", {}).get("changed", changes_the_tree(case))
    assert [case["warning"] in text for text in real.warnings] == [True] if "warning" in case else not real.warnings

    if not case.get("repeats"):
        settled, again = world.snapshot(stamps=True), run()
        assert not again.result["changed"], "a second run changes nothing"
        assert again.result["failed"] == real.result["failed"]
        assert world.snapshot() == end
        assert "error" in case or world.snapshot(stamps=True) == settled

    undone = agent.undo(first_run) if first_run else None
    back = world.snapshot()
    if case.get("command"):
        assert "error" in case or "not reverted" in undone.attention[0]
    else:
        assert not undone or (undone.result["failed"], len(undone.attention)) == (False, "left" in case)
        assert "left" not in case or case["left"] in undone.attention[0]
        remains = tree_of(world, before, case["remains"], real.result) if "remains" in case else start
        assert listed(back) == listed(remains), "undo restores the start"
    stated = start if "setup" in case else tree_of(world, before, case.get("after", {}), real.result)
    assert listed(end) == listed(stated), "the tree is as stated"
    assert "writes" not in case or end != start


def tree_of(world, before, changes, result):
    named = {"$KEPT": result.get("kept"), "$BACKUP": result.get("backup_file") or result.get("backup")}
    named["$PATH"] = result.get("path")
    tree = dict(before)
    for name, entry in changes.items():
        if entry is None:
            tree = {old: value for old, value in tree.items() if not f"{old}/".startswith(name.rstrip("/") + "/")}
        else:
            tree[re.sub(r"\$KEPT|\$BACKUP|\$PATH", lambda match: named[match.group()], name)] = entry
    world.build(tree)
    return world.snapshot()


def assert_holds(result, expected):
    for name, value in expected.items():
        if isinstance(value, dict) and value:
            assert_holds(result[name], value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            wanted = [{key: mock.ANY if field == "$ANY" else field for key, field in one.items()} for one in value]
            assert result[name] == wanted, name
        else:
            assert result.get(name) == value, name
