"""A fault at every step of onboarding, of adoptions and of their undo.

To the agent, a cut link and a killed controller are the same: its pipe ends. test_faults.py does both for real.
By default each scene takes an even sample of its steps. PROVISION_TEST_EVERY_STEP=1 takes them all, for some minutes.
"""

import json
import math
import os

import pytest

from tests.support.faults import Replay, ping, readable, running, undoing
from tests.support.world import World

SAMPLE = 10**6 if os.environ.get("PROVISION_TEST_EVERY_STEP") else 8
FAULTS = {"killed": "kill", "cut off": "pause", "over quota": "quota"}
CONDA = {
    ".conda/envs.txt": "/envs/mine\n",
    ".conda/pkgs/a": "package",
    ".conda/pkgs/b": {"hard": ".conda/pkgs/a"},
    ".conda/pkgs/": {"mode": "555"},
    ".conda/latest": {"link": "pkgs/a"},
}


def adopt(path, to, **more):
    return {"adopt": {"path": path, "to": to, **more}}


SCENES = {
    "onboarding": (
        {".bashrc": "export MINE=1\n", ".profile": "# mine\n", ".vimrc": "set number\n", ".conda/envs.txt": "mine\n"},
        {"backups": "$FAR", "cargo": True, "pdshrc": True},
    ),
    "a folder": (CONDA, [adopt("~/.conda", "$FAR/conda")]),
    "files": (
        {"far": "1", "near": "2", "same": "3", "$FAR/same": "3", "mine": "4", "store/": {}},
        [adopt("far", "$FAR/far"), adopt("near", "$SHARED/near"), adopt("same", "$FAR/same"), adopt("mine", "store/m")],
    ),
    "conflicts": (
        {"a/f": "mine", "$FAR/a/f": "theirs", "b": "mine", "$FAR/b": "theirs"},
        [adopt("a", "$FAR/a", on_conflict="keep_local"), adopt("b", "$FAR/b", on_conflict="keep_shared")],
    ),
    "a file that displaces another": (
        {"f": "mine", "$FAR/f": "theirs"},
        [adopt("f", "$FAR/f", on_conflict="keep_local")],
    ),
    "other changes": (
        {"big": "x" * 40000, "old/sub/f": "f", "plain": "p"},
        [
            {"lineinfile": {"path": "big", "line": "more"}},
            {"file": {"path": "old", "state": "absent"}},
            {"file": {"path": "new/deep", "state": "directory", "mode": "2775"}},
            {"file": {"path": "plain", "src": "big", "state": "link", "force": True}},
        ],
    ),
}


class Scene:
    def __init__(self, replay, folder, tree, work):
        self.replay, self.world, self.tree = replay, replay.world, tree
        self.world.build(tree)
        self.start = self.world.snapshot()
        self.versions = set(readable(self.world).items())  # all that a file may hold, before and after each task
        if isinstance(work, dict):
            self.operations = replay.record(folder, "onboarding.yml", work)
        else:
            (folder / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": work}]))
            self.operations = replay.record(folder, "play.yml", {})
        self.end = self.world.snapshot()
        self.world.build(tree)
        self.names = set(readable(self.world))
        for operation in self.operations:
            replay.healthy("first", running([operation]))
            self.versions |= set(readable(self.world).items())
        self.names &= set(readable(self.world))
        assert self.world.snapshot() == self.end != self.start

    def steps(self, do, work, prepare=lambda: None):
        """Builds the world anew before each fault, and yields what the fault was at and what the agent answered."""
        self.world.build(self.tree)
        prepare()
        self.replay.faulty(do, 0, work)
        trace = self.replay.injector.trace
        assert trace
        stride = 1 if do == "kill" and self.tree is CONDA else math.ceil(len(trace) / SAMPLE)
        moves = [number for number, step in enumerate(trace, 1) if do == "kill" and step in ("rename a", "link f")]
        for number in sorted({*range(1 + stride // 2, len(trace) + 1, stride), *moves}):
            self.world.build(self.tree)
            prepare()
            yield f"step {number} of {len(trace)}: {trace[number - 1]}", self.replay.faulty(do, number, work)

    def assert_whole(self, where):
        now = readable(self.world)
        for name, data in now.items():
            assert {(name, data), (os.path.realpath(name), data)} & self.versions, f"{where}: {name}"
        # Only a folder's name may be missing for a moment.
        assert not [name for name in self.names - set(now) if os.path.dirname(name) == str(self.world.home)], where

    def rerun(self):
        """Like the roles, skips an adoption whose link is in place."""

        def is_done(operation):
            path = operation.arguments["path"].removeprefix("~/") if operation.module.endswith(":Adopt") else ""
            return self.world.path(path).is_symlink() and self.world.path(path).exists()

        operations = [operation for operation in self.operations if not is_done(operation)]
        replies = self.replay.healthy("again", running([ping(), *operations]))
        assert [reply.result for reply in replies if reply.result["failed"]] == []

    def assert_back(self, where):
        """Shared copies may stay, as other machines may link to them."""
        back = self.world.snapshot()
        assert not [name for name in back if ".provision-" in name], where
        kept = {name: facts for name, facts in back.items() if name.startswith("$HOME") or name in self.start}
        assert kept == self.start, where


@pytest.fixture(scope="module")
def replay():
    world = World()
    replay = Replay(world)
    yield replay
    replay.close()
    world.close()


@pytest.fixture(scope="module", params=SCENES)
def scene(request, replay, tmp_path_factory):
    return Scene(replay, tmp_path_factory.mktemp("scene"), *SCENES[request.param])


@pytest.mark.one_in(4)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_run(scene, fault):
    for where, replies in scene.steps(FAULTS[fault], running(scene.operations)):
        scene.assert_whole(where)
        if fault != "killed":
            assert not [name for name in scene.world.snapshot() if ".provision-" in name], where
        said = [text for reply in replies or [] for text in (*reply.warnings, reply.result.get("msg", ""))]
        assert not any("a fault in the module" in text for text in said), where
        scene.rerun()
        assert scene.world.snapshot() == scene.end, where
        if not any("cannot be undone" in text for text in said):
            scene.replay.undo_all()
            scene.assert_back(where)


@pytest.mark.parametrize("fault", ["killed", "over quota"])
@pytest.mark.parametrize("scene", list(SCENES)[1:], indirect=True)
@pytest.mark.one_in(3)
def test_its_undo(scene, fault):
    def run():
        scene.replay.healthy("first", running(scene.operations))

    for where, _ in scene.steps(FAULTS[fault], undoing("first"), run):
        scene.assert_whole(where)
        scene.replay.undo_all()
        scene.assert_back(where)
