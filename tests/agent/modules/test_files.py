"""What the file modules promise that a single case can't state."""

import os
import random

import pytest

from provision.agent.runtime.file_transfer import PIECE_BYTES
from tests.support.needs import need_program, need_root
from tests.support.world import OTHER


@pytest.mark.parametrize(("mode", "shows_context"), [("644", True), ("600", False)])
def test_the_diff_of_a_private_file_shows_only_changed_lines(agent, world, mode, shows_context):
    world.build({"f": {"text": "token=secret\nx=1\n", "mode": mode}})
    [reply] = agent.run([{"lineinfile": {"path": "f", "regexp": "^x", "line": "x=2"}}], diff=True)
    [change] = reply.changes
    assert "-x=1\n+x=2\n" in change.diff
    assert ("secret" in change.diff) == shows_context


@pytest.mark.parametrize(
    "task", [{"copy": {"dest": "f", "content": "new"}}, {"lineinfile": {"path": "f", "line": "new"}}]
)
def test_a_file_that_fails_validation_leaves_no_trace(any_agent, world, task):
    world.build({"f": "old\n"})
    start = world.snapshot()
    [(module, arguments)] = task.items()
    [reply] = any_agent.run([{module: {**arguments, "validate": "grep -q good %s", "backup": True}}])
    assert "failed to validate" in reply.result["msg"]
    assert (reply.result["changed"], reply.result["exit_status"]) == (False, 1)
    assert world.snapshot() == start
    assert any_agent.last_run is None


def test_undo_does_not_follow_a_link_that_a_teammate_planted_since(agent, world):
    need_root()
    world.build({"t/": {"mode": "775"}, "t/d/f": "old", "private/f": "new"})
    agent.run([{"copy": {"dest": "t/d/f", "content": "new"}}])
    world.path("t/d").rename(world.path("t/moved"))
    world.path("t/d").symlink_to("../private")
    os.lchown(world.path("t/d"), OTHER, -1)
    assert "won't write through" in agent.undo(agent.last_run).attention[0]
    assert world.path("private/f").read_text() == "new"


def test_undo_leaves_and_names_a_file_that_was_edited_since(agent, world):
    world.build({"f": "old", "g": "old"})
    agent.run([{"copy": {"dest": name, "content": "new"}} for name in "fg"])
    world.path("f").write_text("mine")
    [left] = agent.undo(agent.last_run).attention
    assert str(world.path("f")) in left
    assert [world.path(name).read_text() for name in "fg"] == ["mine", "old"]


def test_undo_rejoins_hard_links_that_the_run_touched(agent, world):
    world.build({"f": "old"})
    start = world.snapshot()
    link = {"file": {"path": "h", "src": "f", "state": "hard", "mode": "600"}}
    agent.run([link, {"copy": {"dest": "f", "content": "new"}}])
    assert agent.undo(agent.last_run).attention == []
    assert world.snapshot() == start


def test_times_are_set_and_undone(any_agent, world):
    world.build({"f": {"mtime": 1000}})
    any_agent.run([{"file": {"path": "f", "modification_time": "1970-01-02", "modification_time_format": "%Y-%m-%d"}}])
    assert world.path("f").stat().st_mtime == 86400
    any_agent.undo(any_agent.last_run)
    assert world.path("f").stat().st_mtime == 1000


def test_a_preview_of_a_new_home_sees_what_earlier_tasks_would_make(any_agent, world):
    need_program("file")
    world.build({})
    tasks = [
        {"file": {"path": "~/.local/bin", "state": "directory"}},
        {"copy": {"dest": "~/.local/bin/f", "content": "some text\n"}},
        {"adopt": {"path": "~/.local/bin", "to": "$FAR/bin"}},
        {"lineinfile": {"path": "~/.local/bin/f", "line": "more"}},
        {"command": {"cmd": "false", "creates": "$FAR/bin/f"}},
        {"stat": {"path": "$FAR/bin/f"}},
    ]
    preview, real = (any_agent.run(tasks, check, state_dir="~/.local/state/provision") for check in (True, False))
    assert [reply.changes for reply in preview] == [reply.changes for reply in real]
    for replies in (preview, real):
        assert [reply.result["changed"] for reply in replies] == [True] * 4 + [False] * 2
        assert (replies[-1].result["stat"]["size"], replies[-1].result["stat"]["mimetype"]) == (15, "text/plain")


def test_a_folder_travels_in_few_round_trips_and_only_when_it_differs(agent, world, tmp_path):
    files = {f"{number}.txt": b"%d" % number for number in range(40)}
    files["~large"] = random.Random(0).randbytes(PIECE_BYTES + 1)
    (tmp_path / "d").mkdir()
    for name, data in files.items():
        (tmp_path / "d" / name).write_bytes(data)
    world.build({})

    def fetches(check=False):
        waits = agent.session.waits
        agent.run([{"copy": {"src": "d", "dest": "~"}}], check, sources=tmp_path)
        return agent.session.waits - waits - len(["batch", "finish"])

    assert [fetches(check=True), fetches(), fetches()] == [0, 3, 0]
    sent = agent.session.bytes_sent
    fetches()
    assert agent.session.bytes_sent - sent < 200 * len(files), "names and hashes only"
    assert {path.name: path.read_bytes() for path in world.path("d").iterdir()} == files


def test_each_machines_losing_copy_gets_a_name_of_its_own(agent, world):
    world.build({"one": "1", "two": "2", "twin": "2", "$FAR/rc": "shared"})
    names = ["one", "two", "twin"]
    tasks = [{"adopt": {"path": name, "to": "$FAR/rc", "on_conflict": "keep_shared"}} for name in names]
    alone = [agent.run([task], check=True)[0].result["kept"] for task in tasks]
    assert [reply.result["kept"] for reply in agent.run(tasks)] == alone
    assert [world.path(kept).read_text() for kept in alone] == ["1", "2", "2"]
    assert [world.path(name).read_text() for name in names] == ["shared"] * 3
