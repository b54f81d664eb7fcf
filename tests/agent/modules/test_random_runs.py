"""Over random trees and task lists: check predicts the real run, and undo inverts it."""

import os
import random

import pytest

from tests.support.agent_driver import comparable
from tests.support.world import TEAM

SEEDS = int(os.environ.get("PROVISION_TEST_SEEDS", "200"))
FOLDERS = ["", "", "", "a/", "a/", "b/", "a/b/", "$FAR/", "$SHARED/"]
TEXTS = ["", "x\n", "x=1\ny", "[s]\no = 1\r\n"]
FILE_MODES = ["644", "644", "600", "755", "444", "2755"]
FOLDER_MODES = ["755", "755", "700", "2775", "555"]


def random_name(dice):
    return dice.choice(FOLDERS) + dice.choice("abc")


def random_tree(dice):
    tree = {}
    for name in sorted({random_name(dice) for _ in range(dice.randrange(10))}):
        if any(name.startswith(f"{other}/") for other in tree):
            continue
        group = {"group": "team"} if TEAM and dice.random() < 0.2 else {}
        kind = dice.choice(["file", "file", "folder", "folder", "link"])
        if kind == "folder":
            tree[f"{name}/"] = {"mode": dice.choice(FOLDER_MODES), **group}
        elif kind == "file":
            tree[name] = {"text": dice.choice(TEXTS), "mode": dice.choice(FILE_MODES), **group}
        else:
            tree[name] = {"link": random_name(dice)}
    return tree


def random_task(dice):
    def maybe(**choices):
        return {name: dice.choice(values) for name, values in choices.items() if dice.random() < 0.3}

    path, other = random_name(dice), random_name(dice)
    # Each mode leaves a folder open to its owner: a preview can't see into one that it would first have to open.
    attrs = maybe(mode=["0700", "0750", "g+w", "u=rwX,go=", "a-w", "2775"], group=[TEAM], follow=[False])
    create = {"path": path, "create": True, **attrs}
    conflict = dice.choice(["fail", "keep_shared", "keep_local"])
    return dice.choice(
        [
            {"file": {"path": path, "state": "directory", **attrs}},
            {"file": {"path": path, "state": "directory", **attrs, "recurse": True}},
            {"file": {"path": path, "state": "absent"}},
            {"file": {"path": path, "state": "touch", **attrs}},
            {"file": {"path": path, **attrs}},
            {"file": {"path": path, "state": "link", "src": other, "force": dice.random() < 0.7, **attrs}},
            {"file": {"path": path, "state": "hard", "src": other, "force": dice.random() < 0.7, **attrs}},
            {"copy": {"dest": path, "content": dice.choice(TEXTS), **attrs, **maybe(force=[False], backup=[True])}},
            {"copy": {"dest": path, "src": dice.choice(["one", "tree", "tree/"]), **attrs}},
            {"copy": {"dest": path, "src": other + dice.choice(["", "/"]), "remote_src": True, **attrs}},
            {"lineinfile": {"line": "x=2", **create, **maybe(regexp=["^x"], state=["absent"])}},
            {"blockinfile": {"block": dice.choice(TEXTS), **create}},
            {"ini_file": {"section": "s", "option": "o", "value": "2", **create}},
            {"adopt": {"path": path, "to": other, "on_conflict": conflict}},
            {"adopt": {"path": path, "to": f"$FAR/{dice.choice('abc')}", "on_conflict": conflict}},
        ]
    )


def without_twins(snapshot):
    """Undo gives a replaced file its bytes back, but can't find hard links to it that the run never touched."""
    return {name: facts[:4] + facts[5:] for name, facts in snapshot.items()}


def hold_to_the_laws(agent, world, tree, tasks):
    world.build(tree)
    start, untouched = world.snapshot(), world.snapshot(stamps=True)
    preview = agent.run(tasks, check=True, diff=True)
    assert world.snapshot(stamps=True) == untouched, "check writes nothing"
    real = agent.run(tasks, diff=True)
    for task, predicted, reply in zip(tasks, preview, real, strict=True):
        assert "exception" not in reply.result, reply.result["exception"]
        assert comparable(predicted) == comparable(reply), f"check predicts {task}"
    end = world.snapshot(stamps=True)
    assert not [name for name in end if ".provision-" in name], "nothing of ours is left"
    if agent.last_run is None:
        assert world.snapshot() == start
        return
    predicted = agent.undo(agent.last_run, check=True)
    assert world.snapshot(stamps=True) == end, "a preview of undo writes nothing"
    undone = agent.undo(agent.last_run)
    assert (undone.result["failed"], undone.attention) == (False, []), undone
    assert comparable(predicted) == comparable(undone), "check predicts undo"
    back = world.snapshot()
    # A shared copy stays on purpose, since other machines may link to it, and so do the folders above it.
    stays = [text.partition(" stays")[0] for text in undone.warnings if " stays" in text]
    for name in list(back):
        path = f"{world.spell(name)}/"
        if any(path.startswith(f"{kept}/") or (kept.startswith(path) and name not in start) for kept in stays):
            del back[name]
            start.pop(name, None)
    assert without_twins(back) == without_twins(start), "undo restores the start"


def scenario(seed):
    dice = random.Random(seed)
    return random_tree(dice), [random_task(dice) for _ in range(dice.randint(1, 10))]


def adopt(path, to):
    return {"adopt": {"path": path, "to": to}}


TANGLES = {
    "two adoptions to one place": ({"a/": {}, "b/f": "x"}, [adopt("a", "$FAR/c"), adopt("b", "$FAR/c")]),
    "one adoption within another": (
        {"a/f": "x", "b/g": "y"},
        [adopt("a", "$FAR/a"), {"file": {"path": "a/in", "state": "directory"}}, adopt("b", "a/in/b")],
    ),
    "a mode set through a hard link": (
        {"f": "x", "twin": {"hard": "f"}},
        [{"file": {"path": "twin", "mode": "0600"}}, adopt("f", "$FAR/f")],
    ),
}


@pytest.mark.parametrize("name", TANGLES)
def test_adoptions_that_are_tangled_with_other_changes(agent, world, name):
    hold_to_the_laws(agent, world, *TANGLES[name])


@pytest.mark.parametrize("first", range(0, SEEDS, 50))
@pytest.mark.one_in(2)
def test_check_predicts_the_run_and_undo_inverts_it(request, world, first):
    agent = request.getfixturevalue("old_agent" if first % 200 == 50 else "agent")
    for seed in range(first, first + 50):
        try:
            hold_to_the_laws(agent, world, *scenario(seed))
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {scenario(seed)}") from error
