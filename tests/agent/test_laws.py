"""Holds every case in cases/MODULE.yml to the five laws.

A case has a name, and:

  before    the tree at the start (world.py describes trees)
  task      the module's arguments; `vars` and `umask` apply to it
  after     the entries that differ afterwards, with null for those that are gone. $KEPT is the result's `kept`
  error     part of the message, if the task must fail
  result    fields of the result
  warning   part of a warning; without it there must be none
  repeats   true if the task is meant to change something each time
  command   true if it runs a command, which check mode and undo can only name; `preview` is then check's result
  skips     true if check mode skips it, though it runs no command
  remains   the entries that undo leaves on purpose
  left      part of the reason, if undo asks for attention
"""

import pkgutil
import re
from pathlib import Path

import pytest
import yaml

import provision.agent.modules
from provision.source.yaml_reader import load_yaml
from tests.agent.driver import module_named
from tests.agent.world import TEAM

KEYS = {"before", "task", "vars", "umask", "after", "error", "result", "warning"}
KEYS |= {"repeats", "command", "preview", "remains", "left", "skips"}
MODULES = [found.name for found in pkgutil.iter_modules(provision.agent.modules.__path__) if found.name[0] != "_"]
CASES = {path.stem: load_yaml(path) for path in sorted((Path(__file__).parent / "cases").glob("*.yml"))}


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


@pytest.mark.parametrize(
    ("module", "case"),
    [pytest.param(module, case, id=f"{module}: {name}") for module in CASES for name, case in CASES[module].items()],
)
def test_laws(any_agent, world, module, case):
    assert set(case) <= KEYS
    if "{{ team }}" in str(case["task"]) and not TEAM:
        pytest.skip("needs an account with a second group, or root")
    agent, before = any_agent, case.get("before", {})

    def run(check=False):
        [reply] = agent.run([{module: case["task"]}], check, True, case.get("vars"), umask=case.get("umask", 0o022))
        assert "exception" not in reply.result, reply.result["exception"]
        return reply

    world.build(before)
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
        assert steady(preview) == steady(real), "check predicts the real run"

    assert real.result["failed"] == ("error" in case), real.result
    assert world.spell(case.get("error", "")) in real.result.get("msg", "")
    assert_holds(real.result, world.spell(case.get("result", {})))
    assert real.result["changed"] == case.get("result", {}).get("changed", "after" in case)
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
        assert back == remains, "undo restores the start"
    assert end == tree_of(world, before, case.get("after", {}), real.result), "the tree is as stated"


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


def steady(reply):
    """A reply without what depends on the moment, or on the filesystem's own choices."""
    result = {name: value for name, value in reply.result.items() if name not in ("stat", "ansible_facts")}
    if result.get("state") == "directory":
        result.pop("size", None)
    told = repr((result, reply.changes, reply.warnings, reply.attention))
    told = re.sub(r"random-\w{8}", "random-", told)
    return re.sub(r"\d{4}-\d\d-\d\d@[\d:]+~", "DATE~", told)


def assert_holds(result, expected):
    for name, value in expected.items():
        if isinstance(value, dict) and value:
            assert_holds(result[name], value)
        else:
            assert result.get(name) == value, name
