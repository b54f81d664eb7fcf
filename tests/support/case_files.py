"""The cases in cases/MODULE.yml. test_laws.py and test_teammates.py hold each to the laws.

A case has a name, and:

  before    the tree at the start (world.py describes trees)
  setup     a shell script that the account then runs in its home, for what a tree can't describe, such as a clone
  task      the module's arguments; `vars` and `umask` apply to it
  after     the entries that differ afterwards, with null for those that are gone. $KEPT is the result's `kept`
  writes    in place of `after`, the folders that it fills with what can't be listed
  error     part of the message, if the task must fail
  result    fields of the result. In a list of mappings, $ANY stands for a value that varies
  warning   part of a warning; without it there must be none
  repeats   true if the task is meant to change something each time
  command   true if it runs a command, which check mode and undo can only name; `preview` is then check's result
  skips     true if check mode skips it, though it runs no command
  remains   the entries that undo leaves on purpose
  left      part of the reason, if undo asks for attention
  own       the entries that a program of the case's own writes, at a path that the task doesn't name
"""

import pkgutil

import pytest

import provision.agent.modules
from provision.source.yaml_reader import load_yaml
from tests.support.command import ROOT
from tests.support.world import TEAM

KEYS = {"before", "setup", "task", "vars", "umask", "after", "writes", "error", "result", "warning"}
KEYS |= {"repeats", "command", "preview", "remains", "left", "skips", "own"}
MODULES = [found.name for found in pkgutil.iter_modules(provision.agent.modules.__path__) if found.name[0] != "_"]
CASES = {path.stem: load_yaml(path) for path in sorted((ROOT / "tests/agent/modules/cases").glob("*.yml"))}


def for_cases(is_wanted=lambda module, case: True):
    named = ((module, name, case) for module in CASES for name, case in CASES[module].items())
    chosen = [pytest.param(module, case, id=f"{module}: {name}") for module, name, case in named]
    return pytest.mark.parametrize(("module", "case"), [one for one in chosen if is_wanted(*one.values)])


def changes_the_tree(case):
    return "after" in case or "writes" in case


def prepare(world, case):
    if "{{ team }}" in str(case["task"]) and not TEAM:
        pytest.skip("needs an account with a second group, or root")
    world.build(case.get("before", {}))
    if "setup" in case:
        world.shell(case["setup"])


def run_case(agent, module, case, check=False, diff=True):
    [reply] = agent.run([{module: case["task"]}], check, diff, case.get("vars"), umask=case.get("umask", 0o022))
    assert "exception" not in reply.result, reply.result["exception"]
    return reply
