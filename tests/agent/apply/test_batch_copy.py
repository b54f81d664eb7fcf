"""A copied folder's new entries are created together, with the same result as one by one and whatever the flags."""

import itertools
import subprocess

import pytest

from tests.support.needs import need_program
from tests.support.world import TEAM


@pytest.fixture
def sources(tmp_path):
    for name in ("top", "a/one", "a/deep/two", "b/three"):
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_text(name)
    (tmp_path / "tree/a/link").symlink_to("one")
    (tmp_path / "tree/empty").mkdir()
    return tmp_path


@pytest.mark.parametrize("dest", ["team/new", "team/"])
@pytest.mark.parametrize("arguments", [{}, {"mode": "u+x,o=", "directory_mode": "0750"}, {"group": TEAM}])
def test_both_ways_leave_the_same_tree_and_undo_removes_it(any_agent, world, sources, dest, arguments):
    # A path with `..` in it, below a missing folder, is the one case that is copied entry by entry.
    left = []
    for spelling, diff in (("more/../more/", False), ("more/", False), ("more/", True)):
        world.build({"team/": {"mode": "2775", "group": "team"}, "team/b/mine": "kept"})
        subprocess.run([need_program("setfacl", "acl"), "-dm", "g::rwx,u:1:r", world.path("team")], check=True)
        start = world.snapshot()
        places = (dest, f"team/{spelling}tree")
        tasks = [{"copy": {"src": "tree/", "dest": place, "local_follow": False, **arguments}} for place in places]
        replies = any_agent.run(tasks, diff=diff, sources=sources)
        left.append((world.snapshot(), sorted(change[:3] for reply in replies for change in reply.changes)))
        assert world.path(f"{dest}/a/deep/two").read_text() == "a/deep/two"
        assert not any_agent.undo(any_agent.last_run).attention
        assert world.snapshot() == start
    assert left[0] == left[1] == left[2]


@pytest.mark.parametrize("dest", ["~/t", "~/.local/share/t", "~/a//b/./t"])
def test_read_only_folders_are_copied_alike_with_any_flags(agent, world, sources, dest):
    task = {"copy": {"src": "tree/", "dest": dest, "directory_mode": "0555"}}
    changes = []
    for check, diff in itertools.product((True, False), repeat=2):
        world.build({})
        [reply] = agent.run([task], check, diff, sources=sources, state_dir="~/.local/state/provision")
        assert not reply.result["failed"], reply.result
        assert any("+a/deep/two" in change.diff for change in reply.changes) == diff
        changes.append([change[:3] for change in reply.changes])
    assert changes == [changes[0]] * 4
    assert world.path(f"{dest[2:]}/a/deep").stat().st_mode & 0o777 == 0o555


def test_a_file_that_fails_validation_stops_the_whole_new_folder(agent, world, sources):
    world.build({})
    start = world.snapshot()
    [reply] = agent.run([{"copy": {"src": "tree/", "dest": "t", "validate": "grep -qv three %s"}}], sources=sources)
    assert "failed to validate" in reply.result["msg"]
    assert world.snapshot() == start
